package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// The batches say whom a campaign has reached, but a search of them grows with every run. So the tick copies sent
// batches, which never change their state, into drumbeat.reached. A look-up reads the copy and the batches that are not
// in it, and is right however far the copying has got.

// ReasonOncePer is the reason of people whom the campaign has reached within its once_per.
const ReasonOncePer = "once_per"

// hadTurnSQL holds for a batch whose people count as reached. Someone who is unknown may have the message, and someone
// who is held out would otherwise be counted in every run.
const hadTurnSQL = `(state IN ('sent', 'unknown') OR reason = 'holdout')`

// unindexedSQL holds for such a batch that has not been copied.
const unindexedSQL = hadTurnSQL + ` AND reach_index_id IS NULL AND called_at IS NOT NULL`

// aroundKeysSQL holds for a batch whose bounds have one of the sorted keys $1, of which $2 is the last. Only such an array is opened.
const aroundKeysSQL = `high_id >= ($1::text[])[1] AND low_id <= $2 AND (low_id = ANY ($1) OR width_bucket(high_id, $1) > width_bucket(low_id, $1))`

// The LIMIT and the OFFSET keep the planner to a probe for each person and for each run.
const reachedSQL = `
	SELECT asked FROM drumbeat.reach_indexes i, unnest($3::text[]) asked, LATERAL (
		SELECT called_at FROM drumbeat.reached WHERE index_id = i.id AND user_id = asked LIMIT 1) last
	WHERE (i.campaign_id = $4 OR i.campaign = $5) AND last.called_at > $7::timestamptz - $8::text::interval
	UNION ALL
	SELECT member FROM drumbeat.runs r, LATERAL (
		SELECT user_ids, skipped_ids FROM drumbeat.batches
		WHERE run_id = r.id AND ` + unindexedSQL + ` AND ` + aroundKeysSQL + `
			AND called_at > $7::timestamptz - $8::text::interval OFFSET 0) b,
		unnest(drumbeat.without(b.user_ids, b.skipped_ids)) member
	WHERE (r.campaign_id = $4 OR r.campaign = $5) AND r.id <> $6 AND NOT r.indexed
		AND coalesce(r.finished_at, 'infinity') > $7::timestamptz - $8::text::interval AND member = ANY ($3)`

// The planner overrates these statements, and would spend longer compiling them than they take to run.
const noJITSQL = `SELECT set_config('jit', 'off', true)`

// Reached returns those of userIDs whom the campaign has reached within its once_per. They are pending in the given run.
func (l Batches) Reached(ctx context.Context, d campaign.Definition, runID int64, userIDs []string) (reached []string, err error) {
	if d.OncePer == "" || len(userIDs) == 0 {
		return nil, nil
	}
	reached, err = l.findPeople(ctx, reachedSQL, userIDs, d.CampaignID, d.Campaign, runID, l.now(), d.OncePer)
	return reached, wrap(err, "cannot check once_per")
}

// findPeople runs a query that has aroundKeysSQL, the user IDs in $3, and then the further arguments.
func (l Batches) findPeople(ctx context.Context, sql string, userIDs []string, further ...any) (found []string, err error) {
	keys := make([]string, len(userIDs))
	for i, id := range userIDs {
		keys[i] = sortKey(id)
	}
	slices.Sort(keys)
	var lookUp pgx.Batch
	lookUp.Queue(noJITSQL)
	lookUp.Queue(sql, append([]any{keys, keys[len(keys)-1], userIDs}, further...)...).Query(func(rows pgx.Rows) (err error) {
		found, err = postgres.Column[string](rows, nil)
		return err
	})
	err = l.pool.SendBatch(ctx, &lookUp).Close()
	return found, err
}

// worthIndexingSQL is the finished runs, r, that a run under way at $1, or the next to start, will look back on.
const worthIndexingSQL = `
	drumbeat.campaigns c JOIN drumbeat.schedules s ON s.campaign_id = c.id AND c.once_per IS NOT NULL, LATERAL (
		SELECT CASE WHEN s.due_at < $1 OR EXISTS (SELECT FROM drumbeat.runs WHERE campaign_id = c.id AND finished_at IS NULL)
			THEN $1 ELSE s.due_at END - c.once_per AS since OFFSET 0) next, LATERAL (
		SELECT id, campaign_id, campaign, failed, unknown FROM drumbeat.runs
		WHERE (campaign_id = c.id OR campaign = c.name) AND NOT indexed
			AND coalesce(finished_at, 'infinity') > next.since AND finished_at IS NOT NULL OFFSET 0) r`

const indexBatchesSQL = `
	WITH picked AS (
		SELECT b.id, r.campaign_id, r.campaign FROM ` + worthIndexingSQL + `, LATERAL (
			SELECT id FROM drumbeat.batches WHERE run_id = r.id AND state <> 'unknown' AND ` + unindexedSQL + ` FOR NO KEY UPDATE SKIP LOCKED) b
		LIMIT $2
	), added AS (
		INSERT INTO drumbeat.reach_indexes (campaign_id, campaign)
		SELECT campaign_id, campaign FROM picked EXCEPT SELECT campaign_id, campaign FROM drumbeat.reach_indexes
		RETURNING *
	), indexed AS (
		UPDATE drumbeat.batches b SET reach_index_id = (
			SELECT min(id) FROM (TABLE drumbeat.reach_indexes UNION ALL TABLE added) i
			WHERE i.campaign = p.campaign AND i.campaign_id IS NOT DISTINCT FROM p.campaign_id)
		FROM picked p WHERE b.id = p.id RETURNING reach_index_id, called_at, user_ids, skipped_ids
	), copied AS (
		INSERT INTO drumbeat.reached AS old (index_id, user_id, called_at)
		SELECT reach_index_id, member, max(called_at) FROM indexed, unnest(drumbeat.without(user_ids, skipped_ids)) member GROUP BY 1, 2
		ON CONFLICT (index_id, user_id) DO UPDATE SET called_at = excluded.called_at WHERE old.called_at < excluded.called_at)
	SELECT count(*) = $2 FROM picked`

// A run that has failed or unknown people can be redriven, and so may yet reach more.
const markIndexedSQL = `
	WITH marked AS (
		UPDATE drumbeat.runs SET indexed = true WHERE id = ANY (ARRAY(
			SELECT r.id FROM ` + worthIndexingSQL + `
			WHERE r.failed + r.unknown = 0 AND (SELECT true FROM drumbeat.batches WHERE run_id = r.id AND ` + unindexedSQL + ` LIMIT 1) IS NULL
			LIMIT $2))
		RETURNING id)
	SELECT count(*) = $2 FROM marked`

// indexReached is the upkeep of drumbeat.reached.
func indexReached(now time.Time) []upkeep {
	return []upkeep{statement(indexBatchesSQL, now, batchesAtOnce), statement(markIndexedSQL, now, rowsAtOnce)}
}
