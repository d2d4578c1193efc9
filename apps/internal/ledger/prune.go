package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
)

// A few at a time, so that no tick is long.
const prunableSQL = `
	SELECT r.id FROM drumbeat.runs r
	WHERE r.audience IS NOT NULL AND NOT r.pruned AND r.finished_at < $1
		AND NOT EXISTS (SELECT FROM drumbeat.campaigns c WHERE c.id = r.campaign_id AND r.finished_at > $2::timestamptz - c.once_per)
		AND NOT EXISTS (SELECT FROM drumbeat.campaigns c WHERE c.name = r.campaign AND r.finished_at > $2::timestamptz - c.once_per)
		AND NOT EXISTS (SELECT FROM drumbeat.runs u WHERE u.finished_at IS NULL AND u.campaign_id = r.campaign_id
			AND r.finished_at > $2::timestamptz - (u.definition ->> 'once_per')::interval)
		AND NOT EXISTS (SELECT FROM drumbeat.outbox WHERE destination = 'results' AND payload = r.id::text)
	ORDER BY r.finished_at LIMIT 10`

// A run's batches become one empty row for each outcome and reason.
const pruneSQL = `
	WITH run AS (
		UPDATE drumbeat.runs SET pruned = true WHERE id = $1 AND NOT pruned AND finished_at < $2 RETURNING id
	), gone AS (
		DELETE FROM drumbeat.batches WHERE run_id = (SELECT id FROM run) RETURNING state, reason, size, skipped_reasons
	), marks AS (
		DELETE FROM drumbeat.fates WHERE run_id = (SELECT id FROM run)
	), steps AS (
		DELETE FROM drumbeat.timeline WHERE run_id = (SELECT id FROM run) OR run_id IS NULL AND ended_at < $2
	), letters AS (
		DELETE FROM drumbeat.dead_letters WHERE closed_at < $2
	), incidents AS (
		DELETE FROM drumbeat.incidents WHERE seen_at < $2::timestamptz - interval '1 day')
	INSERT INTO drumbeat.batches (run_id, state, reason, size, user_ids, low_id, high_id)
	SELECT $1, state, reason, sum(size), '{}', '', '' FROM (
		SELECT state, reason, size FROM gone WHERE size > 0
		UNION ALL
		SELECT 'skipped', unnest(skipped_reasons), 1 FROM gone) people
	GROUP BY state, reason`

// Single messages too go some at a time.
const pruneSinglesSQL = `
	DELETE FROM drumbeat.notifications WHERE id = ANY (ARRAY(
		SELECT id FROM drumbeat.notifications WHERE created_at < $1 AND due_at IS NULL ORDER BY created_at LIMIT 50000))`

// Prune deletes the user IDs of runs that ended longer ago than the retention, unless once_per needs them.
func (l *Ledger) Prune(ctx context.Context) error {
	now := l.now()
	// Webhooks' signatures are kept an hour longer than they are accepted, for clocks that differ.
	err := exec(ctx, l.pool, `DELETE FROM drumbeat.signatures WHERE made_at < $1`, now.Add(-SignatureLife-time.Hour))
	if err != nil || l.options.Retention == 0 {
		return err
	}
	before := now.Add(-l.options.Retention)
	err = query[idRow](ctx, l.pool, prunableSQL, before, now).each(func(run idRow) error {
		return l.inTx(ctx, func(tx pgx.Tx) error { return exec(ctx, tx, pruneSQL, run.ID, before) })
	})
	if err == nil {
		err = exec(ctx, l.pool, pruneSinglesSQL, before)
	}
	return wrap(err, "prune old runs")
}

// PrunedError says that a run no longer has its user IDs.
func PrunedError(run Run) error {
	return fmt.Errorf("run %d of campaign %q is older than DRUMBEAT_RETENTION, so only its counts are kept; to see them, run: drumbeat status %s",
		run.ID, run.Campaign, words.Argument(run.Campaign))
}
