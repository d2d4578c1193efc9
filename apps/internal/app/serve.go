package app

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/queue"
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

	tick, refill, idleCheck bell
	deliveries              map[outbox.Destination]bell
	running                 sync.WaitGroup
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
	if err := a.Settings.RequireProvider("email"); err != nil {
		return err
	}
	if err := a.awaitSchema(ctx); ctx.Err() != nil {
		return nil //nolint:nilerr // being told to stop is no failure, however early
	} else if err != nil {
		return err
	}
	if err := a.Ledger.CheckDeployment(ctx); errors.Is(err, ledger.ErrOtherDeployment) {
		return err // any other error is the tick's to outlast
	}
	s := &server{App: a, queues: a.MemoryQueues(), tick: newBell(), refill: newBell(), idleCheck: newBell()}
	platform := s.queues.Platform()
	var err error
	if s.steps, err = a.Steps(ctx, platform); err != nil {
		return err
	}
	stopProfile, err := startProfile()
	if err != nil {
		return err
	}
	s.Log.Info("serving", "step", "start", "pace", a.Pace, "concurrency", a.Settings.Concurrency)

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
	forgotten := false
	s.repeat(ctx, "scheduler", every, s.tick, func(ctx context.Context) error {
		if !forgotten {
			// Whatever the last process had queued went with it.
			if err := s.Ledger.ForgetQueues(ctx, EmailLane); err != nil {
				return err
			}
			forgotten = true
		}
		defer s.refill.ring()
		defer s.deliver(s.steps.Courier.Destinations())
		return s.steps.Scheduler.Tick(ctx)
	})
	s.repeat(ctx, "extractor", every, s.refill, func(ctx context.Context) error {
		_, err := s.steps.Releaser.Release(ctx)
		return err
	})
	s.repeat(ctx, "settler", every, nil, s.steps.Settler.SettleDue)
}

func (s *server) startWorkers(ctx context.Context) {
	for range snapshotWorkers {
		s.consume(ctx, "extractor", s.queues.Extract, s.steps.Extractor.Handle, s.tickOrRefill(s.queues.Extract))
	}
	afterBatch := s.tickOrRefill(s.queues.Email)
	for range s.Settings.Concurrency {
		s.consume(ctx, "sender", s.queues.Email, s.steps.Sender.Handle, func() {
			s.deliver(s.Ledger.Events)
			afterBatch()
		})
	}
	s.consume(ctx, "notifier", s.queues.DeadLetters, s.steps.Notifier.Handle, s.tick.ring)
}

// tickOrRefill keeps the lane fed, and closes a run as soon as it may be over.
func (s *server) tickOrRefill(drained *queue.Memory) func() {
	return func() {
		if s.queues.Email.Len() < 2*s.Settings.Concurrency+1 {
			s.refill.ring()
		}
		if drained.Len() == 0 {
			s.tick.ring()
		}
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
	if s.queues.Email.Len()+s.queues.Extract.Len() > 0 {
		errs = append(errs, s.Ledger.ForgetQueues(ctx, EmailLane))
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
