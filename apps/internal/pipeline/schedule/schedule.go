// Package schedule is the tick: it starts runs and steps that are due, sweeps up lost work, applies the
// brake, ends tests, closes runs that are over, and asks for snapshots and readings of goals.
package schedule

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

const (
	// Lateness is how late a start may be before it is missed.
	Lateness = time.Hour
	// After a long stop only the latest missed starts get a row, and none older than lookBack.
	missedKept = 100
	lookBack   = 366 * 24 * time.Hour
)

// Scheduler ticks. Ticks may be late, repeated or concurrent.
type Scheduler struct {
	Ledger *ledger.Ledger
	// Off says why, for each lane that has no sender.
	Off     map[string]error
	Extract queue.Publisher
	// Crawl is the crawler's part of the tick, which runs await before they may send.
	Crawl func(context.Context) error
	Log   *slog.Logger
}

// Tick makes sure that the ledger can be trusted. Then it does each chore, even if an earlier one fails.
func (s *Scheduler) Tick(ctx context.Context) error {
	if err := s.Ledger.Heartbeat(ctx); err != nil {
		return err
	}
	// Steps come before the sweep, so that one which was deleted and inserted again has its runs back before they would be paused.
	// Finishing comes before starting, so that a run which is over makes no overlap.
	return errors.Join(s.Ledger.TrimWaits(ctx), s.Ledger.Sequences.Advance(ctx), s.eachBusyLane(ctx, s.Ledger.Lanes.Sweep),
		s.Ledger.Runs.GuardReputation(ctx), s.Ledger.Experiments.EndTests(ctx),
		s.finish(ctx), s.Ledger.Runs.StartDue(ctx, occurrences),
		s.eachBusyLane(ctx, s.pauseIfOff), s.Crawl(ctx),
		s.askExtractor(ctx, s.Ledger.Runs.DueSnapshots), s.askExtractor(ctx, s.Ledger.Plans.Due), s.askExtractor(ctx, s.Ledger.Experiments.DueGoals),
		s.Ledger.DeadLetters.Summarise(ctx), s.Ledger.Prune(ctx))
}

func (s *Scheduler) eachBusyLane(ctx context.Context, do func(context.Context, string) error) error {
	lanes, err := s.Ledger.Lanes.Busy(ctx)
	errs := []error{err}
	for _, lane := range lanes {
		errs = append(errs, do(ctx, lane))
	}
	return errors.Join(errs...)
}

func (s *Scheduler) pauseIfOff(ctx context.Context, lane string) error {
	if why := s.Off[lane]; why != nil {
		return s.Ledger.Runs.PauseLane(ctx, lane, fmt.Sprintf("nothing sends %s here: %v", lane, why))
	}
	return nil
}

func (s *Scheduler) finish(ctx context.Context) error {
	finished, err := s.Ledger.Runs.Finish(ctx)
	for _, run := range finished {
		state := ledger.RunDone
		if run.Cancelled {
			state = ledger.RunCancelled
		}
		s.Log.Info("run finished", "run", run.ID, "state", state,
			"sent", run.Sent, "skipped", run.Skipped, "failed", run.Failed, "unknown", run.Unknown)
	}
	return err
}

// askExtractor hands over the long reads, for which the extractor has the time, the memory and the disk.
func (s *Scheduler) askExtractor(ctx context.Context, due func(context.Context) ([]ledger.Ticket, error)) error {
	tickets, err := due(ctx)
	if err != nil || len(tickets) == 0 {
		return err
	}
	var messages []queue.Message
	for _, ticket := range tickets {
		messages = append(messages, queue.Message{Body: ticket.Body()})
	}
	if err := s.Extract.Publish(ctx, messages); err != nil {
		return fmt.Errorf("queue work for the extractor: %w", err)
	}
	return nil
}

func occurrences(s ledger.Schedule, now time.Time) (o ledger.Occurrences) {
	add := func(at time.Time) {
		switch {
		case at.After(now):
			o.Next = &at
		case now.Sub(at) > Lateness:
			o.Late = append(o.Late[max(len(o.Late)+1-missedKept, 0):], at)
		default:
			o.Due = append(o.Due, at)
		}
	}
	switch {
	case !s.Enabled:
	case s.SendAt != nil:
		add(*s.SendAt)
	case s.Cron != nil:
		cron, err := campaign.ParseCron(*s.Cron, s.Timezone)
		if err != nil {
			return ledger.Occurrences{Fault: err}
		}
		at := s.Since
		if oldest := now.Add(-lookBack); at.Before(oldest) {
			at = oldest
		}
		for o.Next == nil {
			at = cron.Next(at)
			if at.IsZero() || s.ExpiresAt != nil && !at.Before(*s.ExpiresAt) {
				break
			}
			add(at)
		}
	}
	return o
}
