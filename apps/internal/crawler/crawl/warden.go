package crawl

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
)

// Shift is how long a worker in the background goes on starting requests. On AWS the next tick then wakes another.
const Shift = time.Minute

// A run waits this long for its source or its links, and then goes by what has been found.
const runPatience = 10 * time.Minute

// Warden is the crawler's part of the tick. It sets the crawler's work, lets runs go on when theirs is done, and fetches nothing.
type Warden struct {
	*Crawler
	Ledger *ledger.Ledger
	// Wake starts a worker. It is nil where one looks for work by itself.
	Wake func(context.Context) error
	// Off says why no worker will come, or is nil.
	Off error
}

// Tick does each chore, even if an earlier one fails.
func (w *Warden) Tick(ctx context.Context) error {
	waits, err := w.Ledger.Runs.CrawlWaits(ctx)
	if err != nil {
		return fmt.Errorf("find the runs that need the crawler: %w", err)
	}
	if used, err := w.Frontier.InUse(ctx); err != nil || !used && len(waits) == 0 {
		return err
	}
	errs := []error{w.Frontier.FollowSources(ctx)}
	var checks []string
	for _, wait := range waits {
		switch {
		case !wait.ForSource && !wait.CheckLinks:
			err = wait.RecordLinkCheck(ctx, ledger.LinkCheck{})
		case w.Off != nil:
			err = wait.PauseForNoCrawler(ctx, "it needs the crawler, and "+w.Off.Error())
		case wait.ForSource:
			err = w.tendDigest(ctx, wait)
		default:
			checks = append(checks, checkKey(wait))
			err = w.tendCheck(ctx, wait)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("run %d: %w", wait.ID, err))
		}
	}
	return errors.Join(append(errs, w.Frontier.Prune(ctx, checks), w.wake(ctx))...)
}

func (w *Warden) wake(ctx context.Context) error {
	if w.Wake == nil {
		return nil
	}
	due, err := w.pagesDue(ctx)
	if err == nil && due {
		err = w.Wake(ctx)
	}
	if err != nil {
		return fmt.Errorf("wake the crawler: %w", err)
	}
	return nil
}

func (w *Warden) pagesDue(ctx context.Context) (bool, error) {
	host, at, err := w.Frontier.Next(ctx, frontier.Background)
	return host != "" && at.Before(w.now().Add(Shift)), err
}

// Busy reports whether a round of a source or a check is due, or can go on within a Shift. Ordinary revisits, which may never end, do not count.
func (w *Warden) Busy(ctx context.Context) (bool, error) {
	if used, err := w.Frontier.InUse(ctx); err != nil || !used {
		return false, err
	}
	if due, underWay, err := w.Frontier.RoundsDue(ctx); due || !underWay || err != nil {
		return due, err
	}
	return w.pagesDue(ctx)
}

func (w *Warden) tendDigest(ctx context.Context, wait ledger.CrawlWait) error {
	if wait.Since == nil {
		if err := w.Frontier.Refresh(ctx, wait.Source); err != nil {
			return err
		}
		return wait.Begin(ctx)
	}
	busy, doubt, err := w.Frontier.Refreshing(ctx, wait.Source)
	switch {
	case err != nil || busy && w.now().Sub(*wait.Since) < runPatience:
		return err
	case busy:
		doubt = "the crawl has not finished"
	case doubt != "":
		doubt = "the source cannot be read: " + doubt
	}
	return wait.TakeDigest(ctx, doubt)
}

// checkKey differs for each check of a run, so that none is judged by another's pages.
func checkKey(wait ledger.CrawlWait) string {
	return fmt.Sprintf("run %d %d %d", wait.ID, wait.Revision, wait.LinksCheckedAt.UnixMicro())
}

func (w *Warden) tendCheck(ctx context.Context, wait ledger.CrawlWait) error {
	crawl, err := w.Frontier.Find(ctx, checkKey(wait))
	begun := err == nil
	if begun {
		if over, err := w.checkIsOver(ctx, crawl); err != nil || !over {
			return err
		}
	} else if !errors.Is(err, frontier.ErrNoCrawl) {
		return err
	}
	definition, err := w.Ledger.Runs.Definition(ctx, wait.ID)
	if err != nil {
		return err
	}
	findings, err := w.findLinks(definition.Content)
	if err != nil {
		// The snapshot or the sender stops the run, and says why.
		return wait.RecordLinkCheck(ctx, ledger.LinkCheck{})
	}
	if plan := findings.plan(checkKey(wait)); !begun && len(plan.Starts) > 0 {
		plan.Background = true
		if _, err := w.Frontier.Open(ctx, plan); err != nil {
			return err
		}
		return wait.Begin(ctx)
	}
	if err := w.judge(ctx, crawl, findings); err != nil {
		return err
	}
	check := ledger.LinkCheck{Summary: findings.Summary()}
	for _, f := range findings {
		if f.Verdict == Broken {
			check.Broken = append(check.Broken, fmt.Sprintf("%.200s (%s)", f.Shown(), f.Reason))
		} else if f.Reason == notReached {
			check.NotReached++
		}
	}
	return wait.RecordLinkCheck(ctx, check)
}

// checkIsOver is false for as long as no worker comes, so that a run is never let go for want of a crawler.
func (w *Warden) checkIsOver(ctx context.Context, crawl frontier.Crawl) (bool, error) {
	if crawl.Finished || crawl.Worked && w.now().Sub(crawl.BeganAt) > runPatience {
		return true, nil
	}
	_, at, err := w.Frontier.Next(ctx, crawl.ID)
	return at.Sub(w.now()) > checkPatience, err
}
