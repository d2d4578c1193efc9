package app

import (
	"context"
	"fmt"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

func (a *App) newCrawler(resolver fetch.Resolver) *crawl.Crawler {
	s := a.Settings.Crawl
	c := &crawl.Crawler{
		Frontier: &frontier.Frontier{Pool: a.Pool, Clock: a.Clock},
		Client: fetch.NewClient(fetch.Options{
			Allow: a.Rules.crawlAllowed, UserAgent: fmt.Sprintf("%s/1.0 (+%s)", crawl.Token, s.Contact), Timeout: s.Timeout, Resolver: resolver, Now: a.Clock.Now,
		}),
		Delay: s.Delay, Timeout: s.Timeout, Concurrency: s.Concurrency, Log: a.LogFor("crawler"),
	}
	if a.Settings.PublicURL != "" {
		c.OwnLinks = a.Settings.PublicURL + consent.LinkPath
	}
	return c
}

func (a *App) warden(l *ledger.Ledger, p Platform) *crawl.Warden {
	w := &crawl.Warden{Crawler: a.Crawler, Ledger: l, Off: p.NoCrawler}
	if q := p.Queues[CrawlQueue]; q != nil {
		w.Wake = func(ctx context.Context) error {
			return q.Publish(ctx, []queue.Message{{Body: ledger.Ticket{Crawl: true}.Body()}})
		}
	}
	return w
}
