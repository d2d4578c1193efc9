package report

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
)

// Reasons counts a run's outcomes by reason, largest first, and those who are kept waiting by a rule.
func (r Runs) Reasons(ctx context.Context, runID int64) ([]tally.Reason, error) {
	return collect[tally.Reason](ctx, r.pool, clause.Reasons, runID, true)
}

// ReasonsButSkips leaves out the skipped, who are the only ones that must be counted one by one.
func (r Runs) ReasonsButSkips(ctx context.Context, runID int64) ([]tally.Reason, error) {
	return collect[tally.Reason](ctx, r.pool, clause.Reasons, runID, false)
}

// RequireIDs refuses a run whose user IDs have been pruned.
func (r Runs) RequireIDs(ctx context.Context, run ledger.Run) error {
	var pruned bool
	if err := r.pool.QueryRow(ctx, `SELECT pruned FROM drumbeat.runs WHERE id = $1`, run.ID).Scan(&pruned); err != nil || !pruned {
		return err
	}
	return ledger.PrunedError(run)
}

// Outcome is what happened to one person in one run.
type Outcome struct {
	UserID, Outcome, Reason string
	At                      *time.Time
}

// EachOutcome streams a run's people with one outcome or, when outcome is empty, all of them.
func (r Runs) EachOutcome(ctx context.Context, runID int64, outcome string, do func(Outcome) error) error {
	return inRead(ctx, r.pool, func(tx pgx.Tx) error {
		var o Outcome
		rows, _ := tx.Query(ctx, `SELECT user_id, outcome, reason, at FROM drumbeat.outcomes($1) WHERE $2 IN ('', outcome)`, runID, outcome)
		_, err := pgx.ForEachRow(rows, []any{&o.UserID, &o.Outcome, &o.Reason, &o.At}, func() error { return do(o) })
		return err
	})
}
