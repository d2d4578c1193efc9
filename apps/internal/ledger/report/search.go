package report

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// RunSearch chooses runs. A field that is zero leaves none out.
type RunSearch struct {
	// Text is a part of the campaign's name or of the subject, in any letter case, or a run's ID.
	Text string
	// Campaign is a whole name.
	Campaign, Channel string
	// State is one of a run's, or one of those below.
	State string
	// From and Before bound the time for which a run was scheduled.
	From, Before *time.Time
}

// The states that a search has beside those of a run.
const (
	Unfinished = "unfinished"
	// Troubled runs have failed, were missed, or have ended with people who failed or are unknown.
	Troubled = "troubled"
	// Undecided runs have ended with people who are unknown, and whom nobody has chosen to leave.
	Undecided = "undecided"
	// Mailed runs have sent to someone, or are in progress and have their audience.
	Mailed = "mailed"
)

var searchRunsSQL = `
	SELECT coalesce(array_agg(id), '{}'), bool_and(finished_at IS NOT NULL) IS NOT FALSE FROM (SELECT id, finished_at FROM drumbeat.runs r
	WHERE ($1 = '' OR ` + ofCampaignSQL + `) AND $3 IN ('', lane) AND scheduled_for >= coalesce($5::timestamptz, '-infinity') AND scheduled_for < coalesce($6::timestamptz, 'infinity')
		AND CASE $4::text WHEN '' THEN true
			WHEN '` + Unfinished + `' THEN finished_at IS NULL
			WHEN '` + Mailed + `' THEN sent > 0 OR finished_at IS NULL AND audience > 0
			WHEN '` + Troubled + `' THEN state IN ('failed', 'missed') OR finished_at IS NOT NULL AND failed + unknown > 0
			WHEN '` + Undecided + `' THEN finished_at IS NOT NULL AND unknown > 0 AND NOT pruned
				AND (SELECT true FROM drumbeat.batches b WHERE b.run_id = r.id AND ` + clause.Undecided + ` LIMIT 1)
			ELSE state = $4 END
		AND ($2 = '' OR id::text = ltrim($2, '#') OR strpos(lower(campaign), lower($2)) > 0
			OR campaign_id IN (SELECT id FROM drumbeat.campaigns c WHERE strpos(lower(concat_ws(E'\n', c.name, c.subject)), lower($2)) > 0))
	ORDER BY id DESC OFFSET $7 LIMIT $8) found`

// Search returns a stretch of the runs that match, newest first.
func (r Runs) Search(ctx context.Context, s RunSearch, offset, limit int) ([]RunStatus, error) {
	var found []RunStatus
	err := inRead(ctx, r.pool, func(tx pgx.Tx) error {
		var ids []int64
		var allFinished bool
		err := tx.QueryRow(ctx, searchRunsSQL, s.Campaign, s.Text, s.Channel, s.State, s.From, s.Before, offset, limit).Scan(&ids, &allFinished)
		if err != nil || len(ids) == 0 {
			return err
		}
		// Unless it is told, the view adds up the batches of every run in progress.
		condition := `run_id = ANY ($1)`
		if allFinished {
			condition += ` AND finished_at IS NOT NULL`
		}
		found, err = postgres.Collect[RunStatus](tx.Query(ctx, statusSQL+`WHERE `+condition+` ORDER BY run_id DESC`, ids))
		return err
	})
	return found, err
}

// CampaignSearch chooses campaigns. A field that is empty leaves none out.
type CampaignSearch struct {
	// Text is a part of the name, the subject or the topic, in any letter case.
	Text, Channel string
	// State is one of CampaignStates.
	State string
}

// CampaignStates are what a campaign can be doing, of which it is the first that fits.
var CampaignStates = []string{"running", "paused", "disabled", "expired", "step", "recurring", "scheduled", "ended", "draft"}

// CampaignRow is a campaign in a list.
type CampaignRow struct {
	Name, Channel, Topic, Subject, State string
	// Next is nil unless it is known when it will start.
	Next *time.Time
	// LastRunID is 0 if it has never run.
	LastRunID int64
	LastRunAt *time.Time
}

const searchCampaignsSQL = `
	SELECT c.name, c.channel, c.topic, coalesce(c.subject, ''), now.state,
		CASE WHEN now.state IN ('scheduled', 'recurring') THEN coalesce(c.send_at, nullif(s.due_at, 'epoch')) END, coalesce(last.id, 0), last.scheduled_for
	FROM drumbeat.campaigns c JOIN drumbeat.schedules s ON s.campaign_id = c.id
	LEFT JOIN LATERAL (SELECT id, scheduled_for FROM drumbeat.runs WHERE campaign_id = c.id ORDER BY scheduled_for DESC LIMIT 1) last ON true,
	LATERAL (SELECT CASE
		WHEN c.id IN (SELECT campaign_id FROM drumbeat.runs WHERE finished_at IS NULL AND state <> 'paused') THEN 'running'
		WHEN c.id IN (SELECT campaign_id FROM drumbeat.runs WHERE finished_at IS NULL) THEN 'paused'
		WHEN NOT c.enabled THEN 'disabled'
		WHEN c.expires_at <= $4 THEN 'expired'
		WHEN c.follows IS NOT NULL THEN 'step'
		WHEN c.cron IS NOT NULL THEN 'recurring'
		WHEN c.send_at IS NOT NULL AND s.due_at IS NOT NULL AND c.send_at IS DISTINCT FROM last.scheduled_for THEN 'scheduled'
		WHEN last.id IS NOT NULL THEN 'ended'
		ELSE 'draft' END AS state) now
	WHERE strpos(lower(concat_ws(E'\n', c.name, c.subject, c.topic)), lower($1)) > 0 AND $2 IN ('', c.channel) AND $3 IN ('', now.state)
	ORDER BY greatest(c.created_at, last.scheduled_for) DESC, c.id DESC OFFSET $5 LIMIT $6`

// Search returns a stretch of the campaigns that match. The one that was last made or run comes first.
func (r Campaigns) Search(ctx context.Context, s CampaignSearch, offset, limit int) ([]CampaignRow, error) {
	return collect[CampaignRow](ctx, r.pool, searchCampaignsSQL, s.Text, s.Channel, s.State, r.clock.Now(), offset, limit)
}

// Scheduled returns a stretch of the campaigns that will start by themselves at a known time, soonest first.
func (r Campaigns) Scheduled(ctx context.Context, offset, limit int) ([]Upcoming, error) {
	return postgres.Collect[Upcoming](r.pool.Query(ctx, `
		SELECT c.name, true, false, at FROM drumbeat.campaigns c JOIN drumbeat.schedules s ON s.campaign_id = c.id,
			LATERAL (SELECT coalesce(c.send_at, nullif(s.due_at, 'epoch')) AS at) start
		WHERE c.enabled AND s.due_at IS NOT NULL AND at > $1 AND (at >= c.expires_at) IS NOT TRUE ORDER BY at, c.name OFFSET $2 LIMIT $3`, r.clock.Now(), offset, limit))
}
