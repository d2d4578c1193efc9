package report

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Find returns the run with this ID.
func (r Runs) Find(ctx context.Context, id int64) (ledger.Run, error) {
	run := ledger.Run{ID: id}
	err := r.pool.QueryRow(ctx, `SELECT campaign, lane FROM drumbeat.runs WHERE id = $1`, id).Scan(&run.Campaign, &run.Lane)
	if errors.Is(err, pgx.ErrNoRows) {
		return run, ledger.NotFound(fmt.Sprintf("there is no run %d; to list them, run: drumbeat status", id))
	}
	return run, err
}

// ofCampaignSQL matches the runs, r, of the campaign named $1.
var ofCampaignSQL = clause.OfCampaign("$1")

// Current returns the campaign's unfinished run, or else the latest that had an audience.
func (r Runs) Current(ctx context.Context, campaign string) (run ledger.Run, err error) {
	err = r.pool.QueryRow(ctx, `SELECT id, campaign, lane FROM drumbeat.runs r WHERE `+ofCampaignSQL+`
		ORDER BY finished_at IS NULL DESC, audience IS NOT NULL DESC, id DESC LIMIT 1`, campaign).Scan(&run.ID, &run.Campaign, &run.Lane)
	if !errors.Is(err, pgx.ErrNoRows) {
		return run, err
	}
	if err := Campaigns(r).require(ctx, campaign); err != nil {
		return run, err
	}
	if err := Campaigns(r).StillToStart(ctx, campaign); err != nil {
		return run, fmt.Errorf("campaign %q has not run yet. %w", campaign, err)
	}
	return run, fmt.Errorf("campaign %q has not run yet, and has no start to come", campaign)
}

// Unfinished returns a campaign's runs that are in progress, oldest first. A cron or a step may have several.
func (r Runs) Unfinished(ctx context.Context, campaign string) ([]ledger.Run, error) {
	return collect[ledger.Run](ctx, r.pool, `SELECT id, campaign, lane FROM drumbeat.runs r
		WHERE finished_at IS NULL AND state <> 'cancelled' AND `+ofCampaignSQL+` ORDER BY id`, campaign)
}

// RunStatus is a run's rows of the views run_status and run_delivery.
type RunStatus struct {
	RunID        int64           `json:"run_id"`
	Campaign     string          `json:"campaign"`
	ScheduledFor time.Time       `json:"scheduled_for"`
	State        ledger.RunState `json:"state"`
	Audience     int64           `json:"audience"`
	Sent         int64           `json:"sent"`
	Skipped      int64           `json:"skipped"`
	Failed       int64           `json:"failed"`
	Unknown      int64           `json:"unknown"`
	Pending      int64           `json:"pending"`
	StartedAt    *time.Time      `json:"started_at"`
	FinishedAt   *time.Time      `json:"finished_at"`
	ETA          *time.Time      `json:"eta"`
	Detail       *string         `json:"detail"`
	tally.Delivery
}

const statusSQL = `
	SELECT run_id, campaign, scheduled_for, state, audience, sent, skipped, failed, unknown, pending,
		started_at, finished_at, eta, detail, ` + clause.DeliveryColumns + `
	FROM drumbeat.run_status JOIN drumbeat.run_delivery USING (run_id) `

// Statuses returns the unfinished runs and those that finished last, newest
// first, of one campaign or, when campaign is empty, of all.
func (r Runs) Statuses(ctx context.Context, campaign string, finished int) ([]RunStatus, error) {
	wanted := `($1 = '' OR ` + ofCampaignSQL + `)`
	statuses, err := collect[RunStatus](ctx, r.pool, statusSQL+`WHERE run_id = ANY (ARRAY(
			SELECT id FROM drumbeat.runs r WHERE finished_at IS NULL AND `+wanted+`
			UNION ALL
			(SELECT id FROM drumbeat.runs r WHERE finished_at IS NOT NULL AND `+wanted+` ORDER BY finished_at DESC, id DESC LIMIT $2)))
		ORDER BY run_id DESC`, campaign, finished)
	if err == nil && len(statuses) == 0 && campaign != "" {
		err = Campaigns(r).require(ctx, campaign)
	}
	return statuses, err
}

// Status returns one run's status. Its error wraps pgx.ErrNoRows if there is no such run.
func (r Runs) Status(ctx context.Context, runID int64) (RunStatus, error) {
	found, err := collect[RunStatus](ctx, r.pool, statusSQL+`WHERE run_id = $1`, runID)
	if err == nil && len(found) == 0 {
		err = pgx.ErrNoRows
	}
	if err != nil {
		return RunStatus{}, fmt.Errorf("read the status of run %d: %w", runID, err)
	}
	return found[0], nil
}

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
	ctx = postgres.Allow(ctx, postgres.Bulk)
	return inRead(ctx, r.pool, func(tx pgx.Tx) error {
		var o Outcome
		rows, _ := tx.Query(ctx, `SELECT user_id, outcome, reason, at FROM drumbeat.outcomes($1) WHERE $2 IN ('', outcome)`, runID, outcome)
		_, err := pgx.ForEachRow(rows, []any{&o.UserID, &o.Outcome, &o.Reason, &o.At}, func() error { return do(o) })
		return err
	})
}
