package report

import (
	"context"
	"fmt"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// RunFacts is what a run's page shows beside its status.
type RunFacts struct {
	// CampaignNow is its campaign's present name, and is empty if that has been deleted.
	CampaignNow string
	// SecondsEach is the slower of its own pace and its lane's, as they are now, or 0 when both are off.
	SecondsEach           float64
	Pruned, OtherAudience bool
	// The brake's limits are the campaign's.
	MaxBouncePercent, MaxComplaintPercent, MaxUndeliveredPercent *float64
	Pauses                                                       ledger.Pauses
	// ResumeTerms stands for what a resume would lift and send.
	ResumeTerms string
	// LaterRun is the latest run of its campaign after it that has mailed anyone or still may, or 0.
	LaterRun int64
	// SendsThrough is the accounts that it may use, in order of preference.
	SendsThrough []string
	OnUnknown    string
	// Revision counts the times that a resume has given it new content.
	Revision int64
}

// Facts returns a run's RunFacts.
func (r Runs) Facts(ctx context.Context, runID int64) (f RunFacts, err error) {
	err = r.pool.QueryRow(ctx, `
		SELECT coalesce(c.name, ''), greatest(r.seconds_each, l.seconds_each), r.pruned, coalesce(c.id IS NOT NULL AND `+clause.OtherAudience+`, false),
			c.max_bounce_percent, c.max_complaint_percent, c.max_undelivered_percent,
			`+clause.Pauses+`, CASE WHEN r.state = 'paused' THEN `+clause.ResumeTerms+` ELSE '' END, `+clause.LaterRun+`,
			drumbeat.accounts_of_run(r.campaign_id, r.passed_over), coalesce(c.on_unknown, 'hold'), r.revision
		FROM drumbeat.runs r LEFT JOIN drumbeat.lanes l ON l.name = r.lane LEFT JOIN drumbeat.campaigns c ON c.id = r.campaign_id WHERE r.id = $1`, runID).
		Scan(&f.CampaignNow, &f.SecondsEach, &f.Pruned, &f.OtherAudience, &f.MaxBouncePercent, &f.MaxComplaintPercent, &f.MaxUndeliveredPercent,
			&f.Pauses, &f.ResumeTerms, &f.LaterRun, &f.SendsThrough, &f.OnUnknown, &f.Revision)
	return f, err
}

// Codes returns the commonest status codes of a run's undelivered messages.
func (r Runs) Codes(ctx context.Context, runID int64) (tally.Codes, error) {
	return collect[tally.Code](ctx, r.pool, clause.Codes, runID)
}

// AllCodes is Codes with the rare ones too.
func (r Runs) AllCodes(ctx context.Context, runID int64) (tally.Codes, error) {
	return collect[tally.Code](ctx, r.pool, clause.AllCodes, runID)
}

// Period is how many were sent to in one stretch of time.
type Period struct {
	Began time.Time
	Sent  int64
}

// SentOverTime returns the periods of one length, counted from origin, in which a run sent anything, oldest first.
func (r Runs) SentOverTime(ctx context.Context, runID int64, origin time.Time, length time.Duration) ([]Period, error) {
	return postgres.Collect[Period](r.pool.Query(ctx, `
		SELECT date_bin($3::interval, called_at, $2::timestamptz), sum(size) FROM drumbeat.batches
		WHERE run_id = $1 AND state = 'sent' AND called_at IS NOT NULL GROUP BY 1 ORDER BY 1`, runID, origin, length))
}

// Exception is a batch that failed, or whose outcome is unknown.
type Exception struct {
	Outcome, Reason string
	People          int64
	At              *time.Time
	// UserIDs has the first few.
	UserIDs []string
}

// Exceptions returns a stretch of a run's, latest first.
func (r Runs) Exceptions(ctx context.Context, runID int64, offset, limit int) ([]Exception, error) {
	return postgres.Collect[Exception](r.pool.Query(ctx, `
		SELECT state, coalesce(reason, ''), size, coalesce(closed_at, called_at), (drumbeat.without(user_ids, skipped_ids))[1:3]
		FROM drumbeat.batches WHERE id = ANY (ARRAY(
			SELECT id FROM drumbeat.batches WHERE run_id = $1 AND state IN ('failed', 'unknown') AND size > 0
			ORDER BY coalesce(closed_at, called_at) DESC, id DESC OFFSET $2 LIMIT $3))
		ORDER BY 4 DESC, id DESC`, runID, offset, limit))
}

// Digest returns the pages of a run's digest. For a paused run, they are what a resume would send.
func (r Runs) Digest(ctx context.Context, runID int64) (pages []message.Page, err error) {
	err = r.pool.QueryRow(ctx, `SELECT CASE WHEN state = 'paused' THEN `+clause.Digest+` ELSE definition END -> 'digest'
		FROM drumbeat.runs r WHERE id = $1`, runID).Scan(&pages)
	return pages, err
}

// From returns a run's from_address, or "" if it has none or there is no such run.
func (r Runs) From(ctx context.Context, runID int64) (from string, err error) {
	err = r.pool.QueryRow(ctx, `SELECT coalesce((SELECT definition ->> 'from_address' FROM drumbeat.runs WHERE id = $1), '')`, runID).Scan(&from)
	return from, err
}

// Step is an entry in a run's timeline.
type Step struct {
	Name         string
	Began, Ended time.Time
	Detail       string
}

const timelineSQL = `
	SELECT step, began_at, ended_at, detail FROM (
		SELECT 'started' AS step, started_at AS began_at, started_at AS ended_at, '' AS detail, -1::bigint AS place
		FROM drumbeat.runs WHERE id = $1 AND started_at IS NOT NULL
		UNION ALL
		SELECT step, began_at, ended_at, detail, id FROM drumbeat.timeline WHERE run_id = $1
		UNION ALL
		-- An account that is probing stays held past the time that its hold named.
		SELECT t.step, t.began_at, e.ended_at, t.detail, t.id
		FROM drumbeat.runs r JOIN drumbeat.lanes l ON l.name = r.lane JOIN drumbeat.timeline t ON t.run_id IS NULL AND t.lane = r.lane,
			LATERAL (SELECT CASE WHEN (l.accounts -> t.account ->> 'probing')::boolean
				AND t.ended_at = (SELECT max(ended_at) FROM drumbeat.timeline WHERE run_id IS NULL AND lane = l.name AND account = t.account)
				THEN $2::timestamptz ELSE t.ended_at END AS ended_at) e
		WHERE r.id = $1 AND e.ended_at > r.started_at AND t.began_at <= coalesce(r.finished_at, $2)
			AND (t.account = '' OR drumbeat.account_name(t.account) = ANY (drumbeat.accounts_of_run(r.campaign_id, '{}')))
		UNION ALL
		SELECT 'sending', min(called_at), max(closed_at), 'accepted calls: ' || count(*), 1e18::bigint
		FROM drumbeat.batches WHERE run_id = $1 AND state = 'sent' AND called_at IS NOT NULL HAVING count(*) > 0
	) steps ORDER BY began_at, place`

// Timeline returns a run's steps, holds and unsuccessful attempts, oldest first.
func (r Runs) Timeline(ctx context.Context, runID int64) ([]Step, error) {
	now := r.clock.Now()
	steps, err := collect[Step](ctx, r.pool, timelineSQL, runID, now)
	if err != nil {
		return nil, fmt.Errorf("read the timeline of run %d: %w", runID, err)
	}
	// A pause lasts until the next step that ends one.
	pauseEnds := now
	for i := len(steps) - 1; i >= 0; i-- {
		switch steps[i].Name {
		case "paused":
			steps[i].Ended, pauseEnds = pauseEnds, steps[i].Began
		case "resumed", "cancelled", "expired":
			pauseEnds = steps[i].Began
		}
	}
	return steps, nil
}
