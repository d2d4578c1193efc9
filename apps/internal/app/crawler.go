package app

import (
	"context"
	"fmt"
	"strings"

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
		Frontier: &frontier.Frontier{Pool: a.Ledger.Pool, Clock: a.Ledger.Clock},
		Client: fetch.NewClient(fetch.Options{
			Allow: a.crawlAllowed, UserAgent: fmt.Sprintf("%s/1.0 (+%s)", crawl.Token, s.Contact), Timeout: s.Timeout, Resolver: resolver, Now: a.now,
		}),
		Delay: s.Delay, Timeout: s.Timeout, Concurrency: s.Concurrency, Log: a.logFor("crawler"),
	}
	if a.Ledger.HasLinks {
		c.OwnLinks = a.Settings.PublicURL + consent.LinkPath
	}
	return c
}

func (a *App) warden(p Platform) *crawl.Warden {
	w := &crawl.Warden{Crawler: a.Crawler, Ledger: a.Ledger, Off: p.NoCrawler}
	if p.Crawl != nil {
		w.Wake = func(ctx context.Context) error {
			return p.Crawl.Publish(ctx, []queue.Message{{Body: ledger.Ticket{Crawl: true}.Body()}})
		}
	}
	return w
}

func (a *App) checkSources(ctx context.Context) (Grade, string, error) {
	sources, troubles, err := a.Crawler.Frontier.Troubles(ctx)
	switch {
	case len(troubles) > 0:
		return Notable, "these cannot be read, so their digests get nothing new:\n" + strings.Join(troubles, "\n"), err
	case sources > 0:
		return Good, ledger.Counted(sources, "source") + ", and none is known to fail", err
	}
	return Good, "", err
}
