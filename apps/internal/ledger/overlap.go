package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// ReasonAlreadyQueued is the reason of people who were still waiting in an earlier run of the campaign.
const ReasonAlreadyQueued = "already_queued"

// waitsForHourSQL holds for a pending batch that has been kept for an hour on its people's clocks.
const waitsForHourSQL = `(reason IN ('quiet_hours', 'local_time')) IS TRUE`

// A cron goes on beside a run that has only such batches left. A digest does not, since whoever it skipped would never get its pages.
const blockingRunSQL = `
	SELECT coalesce(min(r.id), 0) FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id
	WHERE c.id = $1 AND r.finished_at IS NULL AND r.state <> 'cancelled' AND (c.cron IS NULL OR c.source IS NOT NULL OR r.state <> 'sending' OR EXISTS (
		SELECT FROM drumbeat.batches WHERE run_id = r.id
			AND (state IN ('waiting', 'queued', 'sending') AND NOT ` + waitsForHourSQL + ` OR state = 'unknown' AND due_at IS NOT NULL)))`

// blockingRun returns the run that keeps a campaign from starting another, or 0.
func blockingRun(ctx context.Context, db postgres.Querier, campaignID int64) (id int64, err error) {
	err = db.QueryRow(ctx, blockingRunSQL, campaignID).Scan(&id)
	return id, err
}

// overlapsFromSQL is runs.overlaps_from for a new run of a campaign, c. A step is sent for each time that someone was reached, unless it has once_per.
const overlapsFromSQL = `(SELECT min(scheduled_for) FROM drumbeat.runs
	WHERE campaign_id = c.id AND finished_at IS NULL AND state <> 'cancelled' AND (c.follows IS NULL OR c.once_per IS NOT NULL))`

// Whoever has had the earlier run's message since this one started was waiting for it then. Unless there is a once_per, $5,
// those are left out whose hour had come by then, or a daily wave that ran over would lose the next day's message.
const queuedBesideOwnSQL = `
	JOIN drumbeat.runs r ON r.campaign_id = own.campaign_id AND r.scheduled_for >= own.overlaps_from AND r.id < own.id, LATERAL (
		SELECT user_ids, skipped_ids FROM drumbeat.batches WHERE run_id = r.id AND ` + aroundKeysSQL + `
			AND (state IN ('waiting', 'queued', 'sending') OR state IN ('sent', 'unknown') AND closed_at > own.started_at)
			AND ($5 OR not_before = 'epoch' OR not_before >= date_trunc('minute', own.scheduled_for)) OFFSET 0) b,
		unnest(drumbeat.without(b.user_ids, b.skipped_ids)) member
	WHERE coalesce(r.finished_at, 'infinity') > own.started_at AND member = ANY ($3)`

const (
	queuedEarlierSQL = `SELECT member FROM drumbeat.runs own` + queuedBesideOwnSQL + ` AND own.id = $4`
	// This is for a run of the campaign $4 that would start at $6.
	queuedNowSQL = `SELECT member FROM (SELECT c.id, (SELECT max(id) + 1 FROM drumbeat.runs), $6::timestamptz, $6, ` + overlapsFromSQL + `
		FROM drumbeat.campaigns c WHERE c.id = $4) own (campaign_id, id, scheduled_for, started_at, overlaps_from)` + queuedBesideOwnSQL
)

// QueuedEarlier returns those of userIDs whom an earlier run had pending when the given one started. The run 0 is one that would start now.
func (l Batches) QueuedEarlier(ctx context.Context, d campaign.Definition, runID int64, userIDs []string) ([]string, error) {
	if !d.Overlapping || len(userIDs) == 0 {
		return nil, nil
	}
	sql, args := queuedEarlierSQL, []any{runID, d.OncePer != ""}
	if runID == 0 {
		// It would wait for a run that blocks it, and find nobody pending then.
		if blocking, err := blockingRun(ctx, l.pool, d.CampaignID); err != nil || blocking != 0 {
			return nil, wrap(err, "cannot check for a run in progress")
		}
		sql, args = queuedNowSQL, []any{d.CampaignID, d.OncePer != "", l.now()}
	}
	queued, err := l.findPeople(ctx, sql, userIDs, args...)
	return queued, wrap(err, "cannot check who is already queued")
}

// A wave that is over an hour past comes again the next day. The revision makes senders read that.
const passMissedWavesSQL = `
	UPDATE drumbeat.runs SET local_from = greatest(local_from, scheduled_for, $2::timestamptz - interval '1 hour'), revision = revision + 1
	WHERE id = $1 AND definition ? 'local_time'`

// passMissedWaves is for a run whose people have been kept from their local time, and are now let go.
func (l Runs) passMissedWaves(ctx context.Context, tx pgx.Tx, run Run) error {
	return exec(ctx, tx, passMissedWavesSQL, run.ID, l.now())
}
