package ledger

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/sheet"
)

// Outcomes lists what can have happened to a person.
var Outcomes = []string{"sent", "skipped", "failed", "unknown", "pending"}

// RunStatus is a run's rows of the views run_status and run_delivery.
type RunStatus struct {
	RunID        int64      `json:"run_id"`
	Campaign     string     `json:"campaign"`
	ScheduledFor time.Time  `json:"scheduled_for"`
	State        RunState   `json:"state"`
	Audience     int64      `json:"audience"`
	Sent         int64      `json:"sent"`
	Skipped      int64      `json:"skipped"`
	Failed       int64      `json:"failed"`
	Unknown      int64      `json:"unknown"`
	Pending      int64      `json:"pending"`
	StartedAt    *time.Time `json:"started_at"`
	FinishedAt   *time.Time `json:"finished_at"`
	ETA          *time.Time `json:"eta"`
	Detail       *string    `json:"detail"`
	Delivery
}

const statusSQL = `
	SELECT run_id, campaign, scheduled_for, state, audience, sent, skipped, failed, unknown, pending,
		started_at, finished_at, eta, detail, ` + deliveryColumns + `
	FROM drumbeat.run_status JOIN drumbeat.run_delivery USING (run_id) `

// Statuses returns the unfinished runs and the latest finished ones, newest
// first, of one campaign or, when campaign is empty, of all.
func (l *Ledger) Statuses(ctx context.Context, campaign string, finished int) ([]RunStatus, error) {
	const wanted = `($1 = '' OR ` + ofCampaignSQL + `)`
	statuses, err := survey[RunStatus](ctx, l, statusSQL+`WHERE run_id = ANY (ARRAY(
			SELECT id FROM drumbeat.runs r WHERE finished_at IS NULL AND `+wanted+`
			UNION ALL
			(SELECT id FROM drumbeat.runs r WHERE finished_at IS NOT NULL AND `+wanted+` ORDER BY id DESC LIMIT $2)))
		ORDER BY run_id DESC`, campaign, finished)
	if err == nil && len(statuses) == 0 && campaign != "" {
		err = l.requireCampaign(ctx, campaign)
	}
	return statuses, err
}

// Status returns one run's status.
func (l *Ledger) Status(ctx context.Context, runID int64) (status RunStatus, err error) {
	err = l.inRead(ctx, func(tx pgx.Tx) (err error) {
		status, err = readStatus(ctx, tx, statusSQL+`WHERE run_id = $1`, runID)
		return err
	})
	return status, err
}

func readStatus(ctx context.Context, db postgres.Querier, sql string, runID int64) (RunStatus, error) {
	rows, _ := db.Query(ctx, sql, runID)
	status, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[RunStatus])
	if err != nil {
		return status, fmt.Errorf("read the status of run %d: %w", runID, err)
	}
	return status, nil
}

// Upcoming is a campaign that has a start to come, or has never run.
type Upcoming struct {
	Campaign string
	Enabled  bool
	Draft    bool
	// At is nil until a tick has read the schedule.
	At *time.Time
}

// Upcoming lists such campaigns, soonest first: one of them or, when campaign is empty, up to limit.
func (l *Ledger) Upcoming(ctx context.Context, campaign string, limit int) ([]Upcoming, error) {
	return collect[Upcoming](l.Pool.Query(ctx, `
		SELECT c.name, c.enabled, c.send_at IS NULL AND c.cron IS NULL, coalesce(c.send_at, nullif(s.due_at, 'epoch'))
		FROM drumbeat.campaigns c JOIN drumbeat.schedules s ON s.campaign_id = c.id
		WHERE ($1 = '' OR c.name = $1) AND (c.cron IS NOT NULL AND s.due_at IS NOT NULL OR NOT EXISTS (
			SELECT FROM drumbeat.runs WHERE campaign_id = c.id AND (c.send_at IS NULL OR scheduled_for = c.send_at)))
		ORDER BY 4, 1 LIMIT $2`, campaign, limit))
}

// Ahead counts the people in other campaigns' runs who would go before, or share the lane with, a run of this one.
func (l *Ledger) Ahead(ctx context.Context, campaignID int64) (people int64, err error) {
	err = l.Pool.QueryRow(ctx, `
		SELECT coalesce(sum(t.pending), 0)
		FROM drumbeat.campaigns own, drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id, drumbeat.tally(r.id) t
		WHERE own.id = $1 AND r.finished_at IS NULL AND r.state = 'sending' AND r.lane = own.channel AND c.id <> own.id AND c.priority >= own.priority`,
		campaignID).Scan(&people)
	return people, err
}

// OpenDeadLetters counts the dead letters that wait for a person.
func (l *Ledger) OpenDeadLetters(ctx context.Context) (n int64, err error) {
	err = l.Pool.QueryRow(ctx, `SELECT count(*) FROM drumbeat.dead_letters WHERE closed_at IS NULL`).Scan(&n)
	return n, err
}

// Outcome is what happened to one person in one run.
type Outcome struct {
	UserID, Outcome, Reason string
	At                      *time.Time
}

// EachOutcome streams a run's people with one outcome or, when outcome is empty, all of them.
func (l *Ledger) EachOutcome(ctx context.Context, runID int64, outcome string, do func(Outcome) error) error {
	return l.inRead(ctx, func(tx pgx.Tx) error {
		var o Outcome
		rows, _ := tx.Query(ctx, `SELECT user_id, outcome, reason, at FROM drumbeat.outcomes($1) WHERE $2 IN ('', outcome)`, runID, outcome)
		_, err := pgx.ForEachRow(rows, []any{&o.UserID, &o.Outcome, &o.Reason, &o.At}, func() error { return do(o) })
		return err
	})
}

// WriteOutcomes is EachOutcome as CSV.
func (l *Ledger) WriteOutcomes(ctx context.Context, w io.Writer, run Run, outcome string) error {
	if err := l.RequireIDs(ctx, run); err != nil {
		return err
	}
	out := sheet.NewWriter(w)
	if err := out.Write("user_id", "outcome", "reason", "at"); err != nil {
		return err
	}
	err := l.EachOutcome(ctx, run.ID, outcome, func(o Outcome) error {
		at := ""
		if o.At != nil {
			at = o.At.UTC().Format(time.RFC3339)
		}
		return out.Write(o.UserID, o.Outcome, o.Reason, at)
	})
	return errors.Join(err, out.Flush())
}
