package app

import (
	"context"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

func (a *App) newCrawler(resolver crawl.Resolver) *crawl.Crawler {
	s := a.Settings.Crawl
	options := crawl.Options{
		Pool: a.Pool, Clock: a.Clock, Log: a.LogFor("crawler"), Resolver: resolver, Allow: a.Rules.crawlAllowed,
		Contact: s.Contact, Delay: s.Delay, Timeout: s.Timeout, Concurrency: s.Concurrency,
	}
	if a.Settings.PublicURL != "" {
		options.OwnLinks = a.Settings.PublicURL + consent.LinkPath
	}
	return crawl.New(options)
}

func (a *App) crawlScheduler(l *ledger.Ledger, p Platform) *crawl.Scheduler {
	s := &crawl.Scheduler{Crawler: a.Crawler, Ledger: l, Off: p.NoCrawler}
	if q := p.Queues[CrawlQueue]; q != nil {
		s.Wake = func(ctx context.Context) error {
			return q.Publish(ctx, []queue.Message{{Body: ledger.Ticket{Crawl: true}.Body()}})
		}
	}
	return s
}
