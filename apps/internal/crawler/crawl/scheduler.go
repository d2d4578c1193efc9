package crawl

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
)

// WorkPeriod is how long a worker in the background goes on starting requests. On AWS the next tick then wakes another.
const WorkPeriod = time.Minute

// A run waits this long for its source or its links, and then goes by what has been found.
const longestRunWait = 10 * time.Minute

// Scheduler is the crawler's part of the tick. It sets the crawler's work, lets runs go on when theirs is done, and fetches nothing.
type Scheduler struct {
	*Crawler
	Ledger *ledger.Ledger
	// Wake starts a worker. It is nil where one looks for work by itself.
	Wake func(context.Context) error
	// Off says why no worker will come, or is nil.
	Off error

	pruning clock.OnceAMinute
}

// Tick does each chore, even if an earlier one fails.
func (s *Scheduler) Tick(ctx context.Context) error {
	return errors.Join(s.setWork(ctx), s.prune(ctx))
}

// prune does nothing if this process has done so in the same minute.
func (s *Scheduler) prune(ctx context.Context) error {
	if !s.pruning.Due(s.now()) {
		return nil
	}
	return s.frontier.Prune(ctx)
}

func (s *Scheduler) setWork(ctx context.Context) error {
	waits, err := s.Ledger.Runs.CrawlWaits(ctx)
	if err != nil {
		return fmt.Errorf("find the runs that need the crawler: %w", err)
	}
	plans, err := s.Ledger.Plans.Unchecked(ctx)
	if err != nil {
		return err
	}
	if used, err := s.frontier.InUse(ctx); err != nil || !used && len(waits)+len(plans) == 0 {
		return err
	}
	errs := []error{s.frontier.SyncSources(ctx)}
	var checks []string
	for _, wait := range waits {
		switch {
		case !wait.ForSource && !wait.CheckLinks:
			err = wait.RecordLinkCheck(ctx, ledger.LinkCheck{})
		case s.Off != nil:
			err = wait.PauseForNoCrawler(ctx, "it needs the crawler, and "+s.Off.Error())
		case wait.ForSource:
			err = s.advanceDigest(ctx, wait)
		default:
			checks = append(checks, checkKey(wait))
			err = s.advanceCheck(ctx, wait)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("run %d: %w", wait.ID, err))
		}
	}
	for _, id := range plans {
		checks, errs = append(checks, planKey(id)), append(errs, s.advancePlan(ctx, id))
	}
	return errors.Join(append(errs, s.frontier.DropChecks(ctx, checks), s.wake(ctx))...)
}

func (s *Scheduler) wake(ctx context.Context) error {
	if s.Wake == nil {
		return nil
	}
	due, err := s.pagesDue(ctx, WorkPeriod)
	if err == nil && due {
		err = s.Wake(ctx)
	}
	if err != nil {
		return fmt.Errorf("wake the crawler: %w", err)
	}
	return nil
}

// Busy reports whether a round of a source or a check is due, or can go on within a WorkPeriod. Ordinary revisits, which may never end, do not count.
func (s *Scheduler) Busy(ctx context.Context) (bool, error) {
	if due, underWay, err := s.frontier.RoundsDue(ctx); due || !underWay || err != nil {
		return due, err
	}
	return s.pagesDue(ctx, WorkPeriod)
}

func (s *Scheduler) advanceDigest(ctx context.Context, wait ledger.CrawlWait) error {
	if wait.Since == nil {
		if err := s.frontier.Refresh(ctx, wait.Source); err != nil {
			return err
		}
		return wait.Begin(ctx)
	}
	busy, doubt, err := s.frontier.Refreshing(ctx, wait.Source)
	switch {
	case err != nil || busy && s.now().Sub(*wait.Since) < longestRunWait:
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

// checkStep is how far a check in the background has come.
type checkStep int

const (
	checkGoesOn checkStep = iota
	checkBegun
	// checkImpossible is for content that has a fault.
	checkImpossible
	checkOver
)

// advance opens the crawl of a check, or judges its links once that is over. Only for these does it read the content.
func (s *Scheduler) advance(ctx context.Context, key string, read func() (campaign.Definition, error)) (checkStep, Findings, error) {
	crawl, err := s.frontier.Find(ctx, key)
	begun := err == nil
	if begun {
		if over, err := s.checkIsOver(ctx, crawl); err != nil || !over {
			return checkGoesOn, nil, err
		}
	} else if !errors.Is(err, frontier.ErrNoCrawl) {
		return checkGoesOn, nil, err
	}
	definition, err := read()
	if err != nil {
		return checkGoesOn, nil, err
	}
	findings, err := s.findLinks(definition.Content)
	if err != nil {
		return checkImpossible, nil, nil //nolint:nilerr // whatever renders it says why
	}
	if plan := findings.plan(key); !begun && len(plan.Starts) > 0 {
		plan.Background = true
		_, err := s.frontier.Open(ctx, plan)
		return checkBegun, nil, err
	}
	return checkOver, findings, s.judge(ctx, crawl, findings)
}

func (s *Scheduler) advanceCheck(ctx context.Context, wait ledger.CrawlWait) error {
	step, findings, err := s.advance(ctx, checkKey(wait), func() (campaign.Definition, error) { return s.Ledger.Runs.Definition(ctx, wait.ID) })
	switch {
	case err != nil || step == checkGoesOn:
		return err
	case step == checkBegun:
		return wait.Begin(ctx)
	case step == checkImpossible:
		// The snapshot or the sender stops the run, and says why.
		return wait.RecordLinkCheck(ctx, ledger.LinkCheck{})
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
func (s *Scheduler) checkIsOver(ctx context.Context, crawl frontier.Crawl) (bool, error) {
	if crawl.Finished || crawl.Worked && s.now().Sub(crawl.BeganAt) > longestRunWait {
		return true, nil
	}
	_, at, err := s.frontier.Next(ctx, crawl.ID)
	return at.Sub(s.now()) > longestCheckWait, err
}
