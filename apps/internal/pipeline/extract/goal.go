package extract

import (
	"context"
	"log/slog"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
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
	if err == nil {
		log.Info("conversions counted", "took", e.Now().Sub(began))
		return reading.Commit(ctx)
	}
	ctx, cancel, stopping := forCleanUp(ctx)
	defer cancel()
	return giveUp(ctx, log, "goal_sql", reading, err, stopping)
}
