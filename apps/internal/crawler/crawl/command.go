package crawl

import (
	"context"
	"fmt"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
)

const (
	// A command waits this long for a host, and then leaves its crawl for later.
	commandPatience = 10 * time.Minute
	reportEvery     = 200 * time.Millisecond
	reportedAtOnce  = 1000
)

// Watcher follows a crawl. It gets each page that has been closed, once and in order, whichever worker fetched it.
type Watcher func(crawl frontier.Crawl, closed []frontier.Page) error

// Crawl works until a round of the plan's crawl has ended. That is the round which was
// left unfinished, if there is one, and otherwise a new one. With afresh, all earlier ones are forgotten.
func (c *Crawler) Crawl(ctx context.Context, plan frontier.Plan, afresh bool, watch Watcher) error {
	plan.Purpose, plan.Key = frontier.ForPages, plan.OwnKey()
	if afresh {
		if err := c.Frontier.Drop(ctx, plan.Key); err != nil {
			return err
		}
	}
	crawl, err := c.Frontier.Open(ctx, plan)
	if err == nil {
		err = c.Frontier.Again(ctx, crawl.ID)
	}
	if err == nil {
		err = c.workWatched(ctx, crawl.ID, commandPatience, watch)
	}
	if err != nil {
		return err
	}
	host, at, err := c.Frontier.Next(ctx, crawl.ID)
	if err == nil && host != "" {
		err = fmt.Errorf("%s asks to be left alone until %s; run the same command then, and the crawl goes on", host, words.Moment(at))
	}
	return err
}

func (c *Crawler) workWatched(ctx context.Context, crawlID int64, patience time.Duration, watch Watcher) error {
	var place int64
	var reportedAt time.Time
	report := func(ctx context.Context) error {
		crawl, err := c.Frontier.Crawl(ctx, crawlID)
		for more := true; more && err == nil; {
			var closed []frontier.Page
			if closed, err = c.Frontier.Visited(ctx, crawlID, place, reportedAtOnce); err == nil {
				err = watch(crawl, closed)
			}
			if more = len(closed) == reportedAtOnce; len(closed) > 0 {
				place = closed[len(closed)-1].Place
			}
		}
		reportedAt = c.now()
		return err
	}
	err := c.work(ctx, job{crawlID: crawlID, patience: patience, between: func(ctx context.Context) error {
		if c.now().Sub(reportedAt) < reportEvery {
			return nil
		}
		return report(ctx)
	}})
	if err != nil {
		return err
	}
	return report(ctx)
}
