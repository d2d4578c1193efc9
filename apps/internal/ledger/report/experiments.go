package report

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/experiment"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Experiment is the results of a run or, for a step, the sum of its latest runs.
type Experiment struct {
	experiment.Groups
	Runs int
	// Measures has those that are counted, beginning with the one that a winner is chosen by.
	Measures []experiment.Measure
	// Undecided means that a variant can still be chosen. Verdict is how its test ended, or is empty.
	Undecided bool
	Verdict   string
	// GoalReadAt is when goal_sql was last read. If that failed, GoalError says why, and the conversions are older.
	GoalReadAt *time.Time
	GoalError  string
}

const experimentSQL = `
	SELECT CASE WHEN c.follows IS NULL THEN ARRAY[r.id] ELSE ARRAY(
			SELECT id FROM drumbeat.runs JOIN drumbeat.experiments ON run_id = id WHERE campaign_id = c.id ORDER BY scheduled_for DESC LIMIT 5000) END,
		` + clause.Measure + `, c.goal_sql IS NOT NULL OR x.converted <> '{}', (c.track_clicks OR c.id IS NULL) IS TRUE,
		(c.track_opens OR c.id IS NULL) IS TRUE, x.undecided AND r.state <> 'cancelled', coalesce(x.verdict, ''), x.goal_read_at, coalesce(x.goal_error, '')
	FROM drumbeat.experiments x JOIN drumbeat.runs r ON r.id = x.run_id LEFT JOIN drumbeat.campaigns c ON c.id = r.campaign_id WHERE x.run_id = $1`

// Of returns nil for a run that has no variants, holdout or goal.
func (r Experiments) Of(ctx context.Context, runID int64) (*Experiment, error) {
	var (
		e                      Experiment
		runIDs                 []int64
		by                     experiment.Measure
		hasGoal, clicks, opens bool
	)
	err := r.pool.QueryRow(ctx, experimentSQL, runID).Scan(&runIDs, &by, &hasGoal, &clicks, &opens, &e.Undecided, &e.Verdict, &e.GoalReadAt, &e.GoalError)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	e.Runs, e.Measures = len(runIDs), []experiment.Measure{by}
	for i, m := range []experiment.Measure{experiment.ByGoal, experiment.ByClicks, experiment.ByOpens} {
		if m != by && []bool{hasGoal, clicks, opens}[i] {
			e.Measures = append(e.Measures, m)
		}
	}
	e.Groups, err = collect[experiment.Group](ctx, r.pool, clause.Groups, runIDs)
	return &e, err
}

// BatchPart is those of a batch's people who are still its members, or those whom it has skipped.
type BatchPart struct {
	// BatchID is 0 for the skipped.
	BatchID          int64
	Variant, Outcome string
	At               *time.Time
	UserIDs          []string
	// Reasons has one for them all, or one each.
	Reasons []string
}

const batchPartsSQL = `
	SELECT part.* FROM drumbeat.batches b, LATERAL (
		SELECT id, CASE WHEN state <> 'skipped' OR reason = 'holdout' THEN variant ELSE '' END, drumbeat.outcome_of(state) AS outcome, closed_at,
			drumbeat.without(user_ids, skipped_ids), ARRAY[coalesce(reason, 'waiting')] WHERE size > 0
		UNION ALL SELECT 0, '', 'skipped', skipped_at, skipped_ids, skipped_reasons WHERE skipped > 0) part
	WHERE b.run_id = $1 AND $2 IN ('', outcome)`

// EachPart is Runs.EachOutcome a batch at a time. Those who count in no variant have none.
func (r Experiments) EachPart(ctx context.Context, runID int64, outcome string, do func(BatchPart) error) error {
	ctx = postgres.Allow(ctx, postgres.Bulk)
	return inRead(ctx, r.pool, func(tx pgx.Tx) error {
		var p BatchPart
		rows, _ := tx.Query(ctx, batchPartsSQL, runID, outcome)
		_, err := pgx.ForEachRow(rows, []any{&p.BatchID, &p.Variant, &p.Outcome, &p.At, &p.UserIDs, &p.Reasons}, func() error { return do(p) })
		return err
	})
}
