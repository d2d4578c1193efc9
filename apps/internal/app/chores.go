package app

import (
	"context"
	"errors"
	"sync"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

// ChoreKind is a kind of work that is done on every tick.
type ChoreKind int

// The kinds of chore.
const (
	// Schedule starts, sweeps and finishes runs.
	Schedule ChoreKind = iota
	// Release fills a lane's window.
	Release
	// Requeue queues single messages again.
	Requeue
	// Watch looks for work that is due and does not move.
	Watch
	// Count reads the provider's totals of deliveries.
	Count
	// Settle settles unknown calls: all by their delivery events, and a channel's by its provider's log.
	Settle
	// Crawl fetches pages, where no queue wakes the crawler.
	Crawl
	// Deliver empties the outbox to one destination.
	Deliver
)

// ChoreOrder is the order of a tick. What feeds the senders comes before what may be slow, and the outbox last, since all may add to it.
var ChoreOrder = []ChoreKind{Schedule, Release, Requeue, Watch, Count, Settle, Crawl, Deliver}

// Chore is one piece of a tick's work. It may be late, repeated, or done by several processes at once.
type Chore struct {
	// Step labels its log lines. For is its channel or destination, if its kind has one for each.
	Step, For string
	Do        func(context.Context) error
}

// Consumer handles one queue.
type Consumer struct {
	// Step labels its log lines.
	Step, Queue string
	// Workers is how many messages serve handles at once. On AWS, Terraform sets that.
	Workers int
	Handle  queue.Handler
}

func (s *Steps) addChore(kind ChoreKind, chore Chore) { s.Chores[kind] = append(s.Chores[kind], chore) }

// fillTables lists the work of the handlers that have been built.
func (a *App) fillTables(s *Steps, p Platform) {
	s.Chores = map[ChoreKind][]Chore{
		Schedule: {{Step: "scheduler", Do: s.Scheduler.Tick}},
		Requeue:  {{Step: SinglesLane, Do: s.Requeuer.Requeue}},
		Settle:   {{Step: "settler", Do: a.Ledger.CallEvents.SettleAll}},
		Watch:    {{Step: "watchdog", Do: a.watchdog(p).Watch}},
	}
	if p.CrawlsInProcess {
		s.addChore(Crawl, Chore{Step: "crawler", Do: func(ctx context.Context) error { return a.Crawler.Work(ctx, crawl.WorkPeriod) }})
	}
	if a.Providers.Totals(channel.Email) != nil && s.Lanes[channel.Email] != nil {
		s.addChore(Count, Chore{"counter", channel.Email, a.counter().CountDue})
	}
	for _, to := range s.Relay.Destinations() {
		s.addChore(Deliver, Chore{"outbox", string(to), func(ctx context.Context) error { return s.Relay.Flush(ctx, to) }})
	}
	s.Consumers = []Consumer{
		{"extractor", ExtractQueue, snapshotWorkers, a.planner(p).Before(s.Extractor.Handle)},
		{"extractor", RetryQueue, 1, s.Retrier.Handle},
		{"notifier", DeadLetterQueue, 1, s.Notifier.Handle},
	}
	for _, ch := range channel.Names {
		lane := s.Lanes[ch]
		if lane == nil {
			continue
		}
		s.addChore(Settle, Chore{"settler", ch, lane.Settler.SettleDue})
		if lane.Releaser != nil {
			s.addChore(Release, Chore{"extractor", ch, lane.Releaser.Release})
		}
		if lane.Sender != nil {
			s.Consumers = append(s.Consumers,
				Consumer{SinglesLane, SinglesQueue(ch), a.Settings.InstantConcurrency, lane.Singles.Handle},
				Consumer{"sender", ch, a.Settings.Lanes[ch].Concurrency, lane.Sender.Handle})
		}
	}
}

// Do does the chores of a kind at once, so that a slow one holds up no other.
func (s *Steps) Do(ctx context.Context, kind ChoreKind) error {
	return AtOnce(s.Chores[kind], func(chore Chore) error { return chore.Do(ctx) })
}

// AtOnce does something for every item concurrently, and joins the errors.
func AtOnce[T any](items []T, do func(T) error) error {
	errs := make([]error, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { errs[i] = do(item) })
	}
	running.Wait()
	return errors.Join(errs...)
}

// Handler returns a queue's handler, or nil.
func (s *Steps) Handler(queueName string) queue.Handler {
	for _, c := range s.Consumers {
		if c.Queue == queueName {
			return c.Handle
		}
	}
	return nil
}
