package serve

import (
	"context"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
)

const admitEvery = 250 * time.Millisecond

type choreKey struct {
	kind app.ChoreKind
	of   string
}

// startChores gives each chore a loop of its own. A tick's order is kept by waking each when the one before has made work for it.
func (s *server) startChores(ctx context.Context, every time.Duration) {
	s.signals = map[choreKey]signal{}
	for kind, chores := range s.steps.Chores {
		for _, chore := range chores {
			s.signals[choreKey{kind, chore.For}] = newSignal()
		}
	}
	for _, kind := range app.ChoreOrder {
		for _, chore := range s.steps.Chores[kind] {
			do := chore.Do
			if kind == app.Schedule {
				do = s.afterForgettingQueues(do)
			}
			s.repeat(ctx, chore.Step, cadence{every, s.signals[choreKey{kind, chore.For}], &s.rest}, func(ctx context.Context) error {
				defer s.afterChore(kind)
				return do(ctx)
			})
		}
	}
	// An application that has called drumbeat.notify cannot wake this process, since LISTEN does not pass a transaction pooler.
	s.repeat(ctx, app.SinglesLane, cadence{every: admitEvery, rest: &s.rest}, s.steps.Requeuer.Admit)
	s.repeat(ctx, "lookout", cadence{every: askEvery}, s.lookForWork)
}

// afterForgettingQueues first offers again whatever the last process had queued, which went with it.
func (s *server) afterForgettingQueues(do func(context.Context) error) func(context.Context) error {
	left := s.Channels()
	return func(ctx context.Context) error {
		for ; len(left) > 0; left = left[1:] {
			if err := s.Ledger.Lanes.ForgetQueues(ctx, left[0]); err != nil {
				return err
			}
		}
		return do(ctx)
	}
}

func (s *server) afterChore(kind app.ChoreKind) {
	switch kind {
	case app.Schedule:
		s.wakeAll(app.Release)
		s.wakeAll(app.Deliver)
	case app.Deliver:
		if !s.hasBatches() {
			s.idleCheck.send()
		}
	}
}

func (s *server) wakeAll(kind app.ChoreKind) {
	for _, chore := range s.steps.Chores[kind] {
		s.signals[choreKey{kind, chore.For}].send()
	}
}

func (s *server) startConsumers(ctx context.Context) {
	for _, c := range s.steps.Consumers {
		for range c.Workers {
			s.consume(ctx, c.Step, s.queues[c.Queue], c.Handle, func() { s.afterMessage(c) })
		}
	}
}

// afterMessage keeps the lanes fed, and closes a run as soon as it may be over.
func (s *server) afterMessage(c app.Consumer) {
	queued := s.queues[c.Queue].Len()
	switch {
	case c.Queue == app.ExtractQueue:
		s.wakeAll(app.Release)
	case s.steps.Lanes[c.Queue] != nil:
		for _, to := range s.EventDestinations() {
			s.signals[choreKey{app.Deliver, string(to)}].send()
		}
		if queued <= 2*c.Workers {
			s.signals[choreKey{app.Release, c.Queue}].send()
		}
	case c.Queue != app.DeadLetterQueue:
		return // no chore waits for a single message
	}
	if queued == 0 {
		s.wakeAll(app.Schedule)
	}
}
