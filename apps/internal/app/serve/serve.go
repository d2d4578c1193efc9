// Package serve runs all of Drumbeat in one process, on queues in memory. Several may run on one database.
package serve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/gateway"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// On its way out, the process gives what it has left in the outbox this long.
const leaveTimeout = 2 * time.Second

// startProfile does nothing unless the build has the tag profile.
var startProfile = func() (stop func(), err error) { return func() {}, nil }

type server struct {
	*app.App
	steps  *app.Steps
	queues app.MemoryQueues
	// signals has one for each chore.
	signals   map[choreKey]signal
	idleCheck signal
	rest      rest
	running   sync.WaitGroup
}

// Options are the flags of drumbeat serve.
type Options struct {
	// UntilIdle ends it once there is nothing left to do.
	UntilIdle bool
	// Listen is the gateway's address, or empty for none.
	Listen string
}

// Run serves until ctx ends, and then finishes the calls in flight. Once started, it outlasts any error but the loss of its port.
func Run(ctx context.Context, a *app.App, o Options) error {
	ctx = postgres.Allow(ctx, postgres.Usual) // unlike other commands, it tries again
	for _, channel := range a.Channels() {
		if err := a.Providers.CheckChannel(ctx, channel); err != nil {
			return err
		}
	}
	err := awaitSchema(ctx, a)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // being told to stop is no failure, however early
	} else if err != nil {
		return err
	}
	if err := a.Ledger.CheckDeployment(ctx); errors.Is(err, ledger.ErrOtherDeployment) {
		return err // any other error is the tick's to outlast
	}
	s := &server{App: a, queues: a.MemoryQueues(), idleCheck: newSignal()}
	platform := a.InProcess(s.queues)
	s.steps, err = a.Steps(ctx, platform)
	if err != nil {
		return err
	}
	stopProfile, err := startProfile()
	if err != nil {
		return err
	}
	defer stopProfile()
	for _, channel := range a.Channels() {
		s.Log.Info("serving", "step", "start", "channel", channel, "pace", a.Rules.Paces[channel], "concurrency", a.Settings.Lanes[channel].Concurrency)
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if o.Listen != "" {
		if err := s.listen(ctx, o.Listen, stop); err != nil {
			return err
		}
	}
	s.startChores(ctx, platform.Tick)
	s.startConsumers(ctx)
	if o.UntilIdle {
		s.repeat(ctx, "idle check", cadence{every: platform.Tick, early: s.idleCheck}, func(ctx context.Context) error {
			idle, err := a.Idle(ctx, s.steps, s.queues[app.DeadLetterQueue])
			if idle {
				stop(nil)
			}
			return err
		})
	}
	<-ctx.Done()
	s.Log.Info("stopping", "step", "stop")
	s.running.Wait()
	s.leave(ctx)
	if cause := context.Cause(ctx); errors.Is(cause, errGatewayStopped) {
		return cause
	}
	return nil
}

// leave hands this process's queued work to any other at once.
func (s *server) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	var errs []error
	for _, channel := range s.Channels() {
		if s.queues[channel].Len()+s.queues[app.ExtractQueue].Len() > 0 {
			errs = append(errs, s.Ledger.Lanes.ForgetQueues(ctx, channel))
		}
	}
	for _, to := range append(s.EventDestinations(), outbox.ToSlack) {
		errs = append(errs, s.steps.Relay.FlushIfHealthy(ctx, to))
	}
	if err := errors.Join(errs...); err != nil {
		s.Log.Warn("left some chores to the next start", "step", "stop", "error", err)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	s.Log.Info("stopped", "step", "stop", "allocations", memory.Mallocs, "allocated_bytes", memory.TotalAlloc)
}

// On its way out, the process gives the requests that it has begun this long.
const drainTimeout = 10 * time.Second

// listen serves the gateway until ctx ends. If it cannot go on, it calls fail.
func (s *server) listen(ctx context.Context, address string, fail context.CancelCauseFunc) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("--listen: %w; give a free port, as in 127.0.0.1:8080", err)
	}
	log := s.LogFor("gateway")
	log.Info("listening", "address", listener.Addr().String())
	httpServer := gateway.Server(s.Gateway(s.InProcess(s.queues)), log)
	s.running.Go(func() {
		if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			fail(fmt.Errorf("%w: %w", errGatewayStopped, err))
		}
	})
	s.running.Go(func() {
		<-ctx.Done()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		if err := httpServer.Shutdown(ctx); err != nil {
			_ = httpServer.Close() // whoever is cut off gets no 200, and so tries again
		}
	})
	return nil
}

var errGatewayStopped = errors.New("the gateway stopped")
