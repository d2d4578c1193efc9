package lambda

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
)

const (
	// A function with other work gives the outbox this long, and the notifier's next tick does the rest.
	outboxTry = 2 * time.Second
	// A tick's deliveries, but for result files, end before the next tick's begin.
	outboxTime = 50 * time.Second
	// Outlasts Slack's limit of a post a second, and the outbox's first two waits.
	outboxPause = 2 * time.Second
)

// tryOutbox delivers what it can within limit. It leaves result files to the notifier.
func (s *site) tryOutbox(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := app.AtOnce(s.steps.Courier.Destinations(), func(to outbox.Destination) error {
		if to == outbox.ToResults {
			return nil
		}
		return s.steps.Courier.FlushIfHealthy(ctx, to)
	})
	if err != nil {
		s.log.Warn("left the outbox to the next tick", "error", err)
	}
}

// emptyOutbox is the notifier's tick.
func (s *site) emptyOutbox(ctx context.Context) error {
	if err := s.checkSchema(ctx); err != nil {
		return err
	}
	return app.AtOnce(s.steps.Courier.Destinations(), func(to outbox.Destination) error {
		if to == outbox.ToResults {
			return s.steps.Courier.Flush(ctx, to)
		}
		ctx, cancel := context.WithTimeout(ctx, outboxTime)
		defer cancel()
		return unlessOutOfTime(ctx, s.flushWhileItShrinks(ctx, to))
	})
}

// flushWhileItShrinks waits out a rate limit, which would otherwise let through one entry a tick.
func (s *site) flushWhileItShrinks(ctx context.Context, to outbox.Destination) error {
	courier := &outbox.Courier{Pool: s.Pool, Routes: map[outbox.Destination]outbox.Route{to: {}}}
	for before := math.MaxInt; ; {
		if err := s.steps.Courier.Flush(ctx, to); err != nil {
			return err
		}
		left, err := courier.Waiting(ctx)
		if err != nil || left == 0 || left >= before {
			return err
		}
		before = left
		if err := s.Clock.Sleep(ctx, outboxPause); err != nil {
			return err
		}
	}
}

// unlessOutOfTime drops the error of a chore that the next tick takes up where it stopped.
func unlessOutOfTime(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil
	}
	return err
}
