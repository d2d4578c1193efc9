package app

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
)

const (
	snapshotWorkers = 4
	// On its way out, the process gives what it has left in the outbox this long.
	farewellTimeout = 2 * time.Second
)

// server runs every step in one process.
type server struct {
	*App
	steps  *Steps
	queues MemoryQueues

	tick, idleCheck bell
	refills         map[string]bell
	deliveries      map[outbox.Destination]bell
	running         sync.WaitGroup
}

// ServeOptions are the flags of drumbeat serve.
type ServeOptions struct {
	// UntilIdle ends it once there is nothing left to do.
	UntilIdle bool
	// Listen is the gateway's address, or empty for none.
	Listen string
}

// Serve runs until ctx ends, and then finishes the calls in flight. Once started, it outlasts any error but the loss of its port.
func (a *App) Serve(ctx context.Context, o ServeOptions) error {
	for _, channel := range a.Channels() {
		if _, err := a.Provider(ctx, channel); err != nil {
			return err
		}
	}
	if err := a.awaitSchema(ctx); ctx.Err() != nil {
		return nil //nolint:nilerr // being told to stop is no failure, however early
	} else if err != nil {
		return err
	}
	if err := a.Ledger.CheckDeployment(ctx); errors.Is(err, ledger.ErrOtherDeployment) {
		return err // any other error is the tick's to outlast
	}
	s := &server{App: a, queues: a.MemoryQueues(), tick: newBell(), idleCheck: newBell()}
	platform := s.queues.Platform()
	var err error
	if s.steps, err = a.Steps(ctx, platform); err != nil {
		return err
	}
	stopProfile, err := startProfile()
	if err != nil {
		return err
	}
	for _, channel := range a.Channels() {
		s.Log.Info("serving", "step", "start", "channel", channel, "pace", a.Paces[channel], "concurrency", a.Settings.Lanes[channel].Concurrency)
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if o.Listen != "" {
		if err := s.listen(ctx, o.Listen, stop); err != nil {
			return err
		}
	}
	s.startChores(ctx, platform.Tick)
	s.startWorkers(ctx)
	if o.UntilIdle {
		s.repeat(ctx, "idle check", platform.Tick, s.idleCheck, func(ctx context.Context) error { return s.whenIdle(ctx, func() { stop(nil) }) })
	}
	<-ctx.Done()
	s.Log.Info("stopping", "step", "stop")
	s.running.Wait()
	s.leave(ctx)
	if cause := context.Cause(ctx); errors.Is(cause, errGatewayStopped) {
		return cause
	}
	return stopProfile()
}

func (s *server) startChores(ctx context.Context, every time.Duration) {
	s.deliveries = map[outbox.Destination]bell{}
	for _, to := range s.steps.Courier.Destinations() {
		delivery := newBell()
		s.deliveries[to] = delivery
		s.repeat(ctx, "outbox", every, delivery, func(ctx context.Context) error {
			defer s.idleCheck.ring()
			return s.steps.Courier.Flush(ctx, to)
		})
	}
	s.refills = map[string]bell{}
	for channel, lane := range s.steps.Lanes {
		s.refills[channel] = newBell()
		s.repeat(ctx, "settler", every, nil, lane.Settler.SettleDue)
	}
	forgotten := false
	s.repeat(ctx, "scheduler", every, s.tick, func(ctx context.Context) error {
		if !forgotten {
			// Whatever the last process had queued went with it.
			if err := s.steps.EachLane(func(channel string, _ *Lane) error { return s.Ledger.ForgetQueues(ctx, channel) }); err != nil {
				return err
			}
			forgotten = true
		}
		defer s.refillAll()
		defer s.deliver(s.steps.Courier.Destinations())
		return s.steps.Scheduler.Tick(ctx)
	})
	for channel, lane := range s.steps.Lanes {
		s.repeat(ctx, "extractor", every, s.refills[channel], func(ctx context.Context) error {
			_, err := lane.Releaser.Release(ctx)
			return err
		})
	}
	s.repeat(ctx, InstantLane, every, nil, s.steps.Requeuer.Requeue)
	s.repeat(ctx, "crawler", every, nil, func(ctx context.Context) error { return s.Crawler.Work(ctx, crawl.Shift) })
}

func (s *server) startWorkers(ctx context.Context) {
	for range snapshotWorkers {
		s.consume(ctx, "extractor", s.queues.Extract, s.steps.Extractor.Handle, func() {
			if s.refillAll(); s.queues.Extract.Len() == 0 {
				s.tick.ring()
			}
		})
	}
	for channel, lane := range s.steps.Lanes {
		for range s.Settings.Lanes[channel].Concurrency {
			s.consume(ctx, "sender", s.queues.Lanes[channel], lane.Sender.Handle, func() { s.afterBatch(channel) })
		}
		for range s.Settings.InstantConcurrency {
			s.consume(ctx, InstantLane, s.queues.Instant[channel], lane.Instant.Handle, func() {})
		}
	}
	s.consume(ctx, "notifier", s.queues.DeadLetters, s.steps.Notifier.Handle, s.tick.ring)
}

// afterBatch keeps the lane fed, and closes a run as soon as it may be over.
func (s *server) afterBatch(channel string) {
	s.deliver(s.Ledger.Events)
	queued := s.queues.Lanes[channel].Len()
	if queued <= 2*s.Settings.Lanes[channel].Concurrency {
		s.refills[channel].ring()
	}
	if queued == 0 {
		s.tick.ring()
	}
}

func (s *server) refillAll() {
	for _, refill := range s.refills {
		refill.ring()
	}
}

func (s *server) deliver(destinations []outbox.Destination) {
	for _, to := range destinations {
		s.deliveries[to].ring()
	}
}

// whenIdle looks in the order in which work flows, so that none slips between two looks.
func (s *server) whenIdle(ctx context.Context, do func()) error {
	if busy, err := s.Ledger.Busy(ctx); busy || err != nil || s.queues.DeadLetters.Len() > 0 {
		return err
	}
	if busy, err := s.steps.Warden.Busy(ctx); busy || err != nil {
		return err
	}
	if open, err := s.Ledger.NotificationsOpen(ctx); open || err != nil {
		return err
	}
	waiting, err := s.steps.Courier.Waiting(ctx)
	if err == nil && waiting == 0 {
		do()
	}
	return err
}

// leave hands this process's queued work to any other at once.
func (s *server) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
	defer cancel()
	var errs []error
	for channel, q := range s.queues.Lanes {
		if q.Len()+s.queues.Extract.Len() > 0 {
			errs = append(errs, s.Ledger.ForgetQueues(ctx, channel))
		}
	}
	for _, to := range append(s.Ledger.Events, outbox.ToSlack) {
		errs = append(errs, s.steps.Courier.FlushIfHealthy(ctx, to))
	}
	if err := errors.Join(errs...); err != nil {
		s.Log.Warn("left some chores to the next start", "step", "stop", "error", err)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	s.Log.Info("stopped", "step", "stop", "allocations", memory.Mallocs, "allocated_bytes", memory.TotalAlloc)
}
