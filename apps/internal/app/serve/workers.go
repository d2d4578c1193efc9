package serve

import (
	"context"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

const (
	// A delayed message is noticed within this time of becoming visible.
	pollEvery = 50 * time.Millisecond
	// After an error, work is tried again this often.
	errorWait = 250 * time.Millisecond
	// A ping that takes longer is given up for another, on a new connection.
	pingTimeout = 5 * time.Second
	// Each statement and request of a chore has its own deadline. This one bounds their sum, and fits the longest chore.
	choreTimeout = app.ResultsTimeout + time.Minute
	// An error that stays the same is logged this often.
	repeatErrorEvery = time.Minute
	// A database that is restarting when serve starts has this long to come back.
	restartGrace = time.Minute
)

// signal wakes a chore early. Those sent while it is busy count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// cadence says when a chore is done again.
type cadence struct {
	every time.Duration
	early signal
	// rest is nil for a chore that goes on while serve rests.
	rest *rest
}

// await returns when a chore that began at a time is to be done again, or ctx has ended.
func (c cadence) await(ctx context.Context, ticks <-chan time.Time, began time.Time) {
	for {
		select {
		case <-ctx.Done():
		case <-c.early:
		case <-ticks:
			if c.rest != nil && c.rest.skips(time.Since(began)) {
				continue
			}
		}
		return
	}
}

// repeat does a chore now and then by its cadence, until ctx ends.
func (s *server) repeat(ctx context.Context, step string, c cadence, chore func(context.Context) error) {
	s.running.Go(func() {
		ticker := time.NewTicker(c.every)
		defer ticker.Stop()
		log := s.LogFor(step)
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
				log.Error("failed, and will be tried again", "error", postgres.Explain(err))
			}
			c.await(ctx, ticker.C, began)
		}
	})
}

// consume handles one message at a time, as a Lambda would, and calls after when each has been dealt with.
func (s *server) consume(ctx context.Context, step string, q *queue.Memory, handle queue.Handler, after func()) {
	handle = s.outlastingOutages(step, handle)
	s.running.Go(func() {
		for ctx.Err() == nil {
			changed := q.Ready()
			if delivery, ok, _ := q.Receive(ctx); ok { // it fails only once ctx has ended
				if err := queue.Process(ctx, q, delivery, handle); err == nil {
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

// outlastingOutages keeps a message in hand while the database is down, silent or read-only, so that an
// outage counts as one receive, and the work goes on the moment that it ends.
func (s *server) outlastingOutages(step string, handle queue.Handler) queue.Handler {
	return func(ctx context.Context, delivery queue.Delivery) error {
		err := handle(ctx, delivery)
		if _, planned := queue.RetryDelay(err); err == nil || planned || ctx.Err() != nil {
			return err
		}
		ticket, _ := ledger.ParseTicket(delivery.Body) // only to label the log line
		s.LogFor(step).Error("failed, and will be tried again", "run", ticket.RunID, "batch", ticket.BatchID, "error", postgres.Explain(err))
		// After a restart, every idle connection is dead too.
		s.Pool.Reset()
		s.awaitPrimary(ctx)
		return queue.RetryAfter(0, err)
	}
}

// awaitPrimary returns when the ledger takes writes, or ctx has ended.
func (s *server) awaitPrimary(ctx context.Context) {
	for s.Clock.Sleep(ctx, errorWait) == nil {
		pingCtx, cancel := context.WithTimeout(ctx, pingTimeout)
		err := postgres.PingPrimary(pingCtx, s.Pool)
		cancel()
		if err == nil {
			return
		}
	}
}

// awaitSchema waits for a server that says that it is starting. Any other failure is likelier a bad setting.
func awaitSchema(ctx context.Context, a *app.App) error {
	for giveUp := a.Clock.Now().Add(restartGrace); ; {
		err := a.Schema.Check(ctx)
		if postgres.Code(err) != postgres.CannotConnectNow || a.Clock.Now().After(giveUp) {
			return err
		}
		if sleepErr := a.Clock.Sleep(ctx, errorWait); sleepErr != nil {
			return err
		}
	}
}
