package extract

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
)

// readGoal counts a campaign's conversions afresh.
func (e *Extractor) readGoal(ctx context.Context, log *slog.Logger, ticket ledger.Ticket) error {
	reading, err := e.Ledger.Experiments.BeginReading(ctx, ticket)
	if err != nil {
		return ledger.UnlessStale(err)
	}
	began := e.Now()
	err = e.whileRenewing(ctx, func(time.Duration) error { return reading.Renew(ctx) },
		func(ctx context.Context) error { return e.Audience.Conversions(ctx, reading.Goal, reading.Add) })
	stopping := errors.Is(ctx.Err(), context.Canceled)
	cleanUp, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	switch {
	case err == nil:
		log.Info("conversions counted", "took", e.Now().Sub(began))
		return reading.Commit(ctx)
	case errors.Is(err, ledger.ErrStale) || stopping:
		return reading.Abandon(cleanUp)
	case audience.IsFault(err):
		log.Warn("goal_sql failed", "error", err)
		return reading.Fail(cleanUp, err.Error())
	}
	log.Warn("goal_sql cut off", "error", err)
	return reading.Retry(cleanUp, err.Error())
}
