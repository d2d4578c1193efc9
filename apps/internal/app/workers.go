package app

import (
	"context"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

const (
	// A delayed message is noticed within this time of becoming visible.
	pollEvery = 50 * time.Millisecond
	// After an error, work is tried again this often.
	errorWait = 250 * time.Millisecond
	// A chore that hangs, as on a dead connection, is cut off and begun again.
	choreTimeout = resultsTimeout + time.Minute
	// An error that stays the same is logged this often.
	repeatErrorEvery = time.Minute
	// A database that is restarting when serve starts has this long to come back.
	restartGrace = time.Minute
)

// bell wakes a chore early. Rings that come while it is busy count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// repeat does a chore now, at each interval and at each ring, until ctx ends.
func (s *server) repeat(ctx context.Context, step string, interval time.Duration, early bell, chore func(context.Context) error) {
	s.running.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		log := s.logFor(step)
		var lastError string
		var loggedAt time.Time
		for ctx.Err() == nil {
			choreCtx, cancel := context.WithTimeout(ctx, choreTimeout)
			began := time.Now()
			err := chore(choreCtx)
			cancel()
			if err == nil {
				log.Debug("chore done", "took", time.Since(began))
			} else if ctx.Err() == nil && (err.Error() != lastError || time.Since(loggedAt) > repeatErrorEvery) {
				lastError, loggedAt = err.Error(), time.Now()
				log.Error("failed, and will be tried again", "error", err)
			}
			select {
			case <-ctx.Done():
			case <-ticker.C:
			case <-early:
			}
		}
	})
}

// consume handles one message at a time, as a Lambda would, and calls after when each has been dealt with.
func (s *server) consume(ctx context.Context, step string, q *queue.Memory, handle queue.Handler, after func()) {
	handle = s.patiently(step, handle)
	s.running.Go(func() {
		for ctx.Err() == nil {
			changed := q.Ready()
			if delivery, ok, _ := q.Receive(ctx); ok { // it fails only once ctx has ended
				if queue.Process(ctx, q, delivery, handle) == nil {
					after()
				}
				continue
			}
			var poll <-chan time.Time
			if q.Len() > 0 {
				poll = time.After(pollEvery)
			}
			select {
			case <-ctx.Done():
			case <-changed:
			case <-poll:
			}
		}
	})
}

// patiently keeps a message in hand while the database is down, so that an
// outage uses up one receipt, and the work goes on the moment that it ends.
func (s *server) patiently(step string, handle queue.Handler) queue.Handler {
	return func(ctx context.Context, delivery queue.Delivery) error {
		err := handle(ctx, delivery)
		if _, planned := queue.RetryDelay(err); err == nil || planned || ctx.Err() != nil {
			return err
		}
		ticket, _ := ledger.ParseTicket(delivery.Body) // only to label the log line
		s.logFor(step).Error("failed, and will be tried again", "run", ticket.RunID, "batch", ticket.BatchID, "error", err)
		// After a restart, every idle connection is dead too.
		s.Ledger.Pool.Reset()
		for s.Ledger.Clock.Sleep(ctx, errorWait) == nil {
			if s.Ledger.Pool.Ping(ctx) == nil {
				break
			}
		}
		return queue.RetryAfter(0, err)
	}
}

// awaitSchema waits for a server that says that it is starting. Any other failure is likelier a bad setting.
func (a *App) awaitSchema(ctx context.Context) error {
	for giveUp := a.now().Add(restartGrace); ; {
		err := a.Ledger.CheckSchema(ctx)
		if postgres.Code(err) != postgres.CannotConnectNow || a.now().After(giveUp) || a.Ledger.Clock.Sleep(ctx, errorWait) != nil {
			return err
		}
	}
}
