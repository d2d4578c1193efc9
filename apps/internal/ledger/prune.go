package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
)

const (
	// Prune starts no further round after this long, so that no tick is long.
	pruneFor = 3 * time.Second
	// One statement takes on this many batches, or this many small rows.
	batchesAtOnce = 50
	rowsAtOnce    = 5000
)

// upkeep does a little of one job, and reports whether more may be left.
type upkeep func(context.Context, pgx.Tx) (more bool, err error)

// statement is upkeep by one statement, which selects whether more may be left.
func statement(sql string, args ...any) upkeep {
	return func(ctx context.Context, tx pgx.Tx) (more bool, err error) {
		err = tx.QueryRow(ctx, sql, args...).Scan(&more)
		return more, err
	}
}

// deleting is upkeep that deletes the rows of a table which meet a condition on $1.
func deleting(table, condition string, before time.Time) upkeep {
	return statement(fmt.Sprintf(`
		WITH gone AS (
			DELETE FROM drumbeat.%[1]s WHERE ctid = ANY (ARRAY(SELECT ctid FROM drumbeat.%[1]s WHERE %[2]s LIMIT $2 FOR UPDATE SKIP LOCKED))
			RETURNING true)
		SELECT count(*) = $2 FROM gone`, table, condition), before, rowsAtOnce)
}

// Prune keeps the ledger's tables within their bounds, and drumbeat.reached up to date.
// It does nothing if this process has done so in the same minute.
func (l *Ledger) Prune(ctx context.Context) error {
	began := l.now()
	if !l.pruning.Due(began) {
		return nil
	}
	var errs []error
	for jobs := l.upkeep(began); len(jobs) > 0 && l.now().Sub(began).Abs() < pruneFor; {
		jobs = slices.DeleteFunc(jobs, func(job upkeep) bool {
			more, err := l.doAlone(ctx, job)
			errs = append(errs, err)
			return !more || err != nil
		})
	}
	return wrap(errors.Join(errs...), "prune the ledger")
}

// doAlone leaves the job to another process that is pruning.
func (l *Ledger) doAlone(ctx context.Context, job upkeep) (more bool, err error) {
	err = l.inTx(ctx, func(tx pgx.Tx) error {
		err := tx.QueryRow(ctx, noJITSQL+` WHERE pg_try_advisory_xact_lock(hashtext('drumbeat.prune'), 0)`).Scan(nil)
		if err == nil {
			more, err = job(ctx, tx)
		}
		return noRowsAs(nil, err)
	})
	return more, err
}

func (l *Ledger) upkeep(now time.Time) []upkeep {
	jobs := append(indexReached(now), statement(eraseExtrasSQL, rowsAtOnce), statement(trimValuesSQL, rowsAtOnce),
		// Webhooks' signatures are kept an hour longer than they are accepted, for clocks that differ.
		deleting("signatures", `made_at < $1`, now.Add(-SignatureLife-time.Hour)),
		deleting("plans", `asked_at < $1`, now.Add(-plansKeptFor)),
		deleting("single_tickets", `moved_at < $1`, now.Add(-ticketLostAfter)))
	if l.options.Retention == 0 {
		return jobs
	}
	before := now.Add(-l.options.Retention)
	return append(jobs, pruneRuns(before, now),
		deleting("notifications", `created_at < $1 AND due_at IS NULL AND (send_at IS NULL OR closed_at < $1)`, before),
		deleting("timeline", `run_id IS NULL AND ended_at < $1`, before),
		deleting("incidents", `seen_at < $1::timestamptz - interval '1 day'`, before),
		// An open one stays for as long as its run can be redriven.
		deleting("dead_letters", `received_at < $1 AND coalesce(closed_at < $1, (SELECT pruned FROM drumbeat.runs WHERE id = run_id), true)`, before))
}

// neededSQL holds for a run, r, whose people a once_per still looks for at $2.
const neededSQL = `(r.sent + r.unknown > 0 AND (
	EXISTS (SELECT FROM drumbeat.campaigns c WHERE c.id = r.campaign_id AND r.finished_at > $2::timestamptz - c.once_per)
	OR EXISTS (SELECT FROM drumbeat.campaigns c WHERE c.name = r.campaign AND r.finished_at > $2::timestamptz - c.once_per)
	OR EXISTS (SELECT FROM drumbeat.runs u WHERE u.finished_at IS NULL AND (u.campaign_id = r.campaign_id OR u.campaign = r.campaign)
		AND r.finished_at > $2::timestamptz - (u.definition ->> 'once_per')::interval)))`

const prunableSQL = `
	(SELECT r.id, ` + neededSQL + ` FROM drumbeat.runs r
	 WHERE r.finished_at < $1 AND NOT r.trimmed AND NOT EXISTS (SELECT FROM drumbeat.outbox WHERE destination = 'results' AND payload = r.id::text)
		AND NOT ` + stillFollowedSQL + ` AND NOT ` + stillCountedSQL + `
	 ORDER BY r.finished_at LIMIT $3)
	UNION ALL
	(SELECT r.id, false FROM drumbeat.runs r WHERE r.trimmed AND NOT r.emptied AND NOT ` + neededSQL + ` LIMIT $3)`

// The unsubscribe page names a mail's sender, and its links never expire. Result files cannot be written again without the IDs.
const markPrunedSQL = `
	UPDATE drumbeat.runs SET pruned = true, has_results = false,
		definition = CASE WHEN definition IS NOT NULL THEN jsonb_strip_nulls(jsonb_build_object('from_address', definition -> 'from_address')) END
	WHERE id = $1 AND finished_at < $2 RETURNING id`

// Batches become one empty row for each outcome, reason and variant. With $2, those that may have reached their people lose only the skipped.
const pruneRunSQL = `
	WITH picked AS (
		SELECT id, state, reason, size, skipped_reasons, $2 AND ` + hadTurnSQL + ` IS TRUE AS needed FROM drumbeat.batches
		WHERE run_id = $1 AND high_id <> '' AND NOT ($2 AND ` + hadTurnSQL + ` IS TRUE AND skipped = 0) LIMIT $3 FOR UPDATE
	), trimmed AS (
		UPDATE drumbeat.batches SET user_ids = drumbeat.without(user_ids, skipped_ids), skipped = 0, skipped_ids = '{}', skipped_reasons = '{}'
		WHERE id = ANY (ARRAY(SELECT id FROM picked WHERE needed))
	), gone AS (
		DELETE FROM drumbeat.batches WHERE run_id = $1 AND (high_id = '' OR id = ANY (ARRAY(SELECT id FROM picked WHERE NOT needed)))
		RETURNING state, reason, variant, size, skipped_reasons
	), counts AS (
		INSERT INTO drumbeat.batches (run_id, state, reason, variant, size, user_ids, low_id, high_id)
		SELECT $1, state, reason, variant, sum(size), '{}', '', '' FROM (
			SELECT state, reason, variant, size FROM gone WHERE size > 0
			UNION ALL SELECT 'skipped', unnest(skipped_reasons), '', 1 FROM gone
			UNION ALL SELECT 'skipped', unnest(skipped_reasons), '', 1 FROM picked WHERE needed) people
		GROUP BY state, reason, variant
	), marks AS (
		DELETE FROM drumbeat.fates WHERE run_id = $1 AND shard = ANY (ARRAY(SELECT shard FROM drumbeat.fates WHERE run_id = $1 LIMIT $4)) RETURNING shard
	), steps AS (
		DELETE FROM drumbeat.timeline WHERE run_id = $1
	), calls AS (
		DELETE FROM drumbeat.lost_calls WHERE run_id = $1
	), over AS (
		UPDATE drumbeat.runs SET trimmed = true, emptied = NOT $2, indexed = indexed OR NOT $2
		WHERE id = $1 AND (SELECT count(*) FROM picked) < $3 AND (SELECT count(*) FROM marks) < $4)
	SELECT count(*) FROM picked`

// pruneRuns is the upkeep that takes from old runs all but their names, times and counts, and the IDs that once_per needs.
func pruneRuns(before, now time.Time) upkeep {
	type prunable struct {
		ID     int64
		Needed bool
	}
	return func(ctx context.Context, tx pgx.Tx) (more bool, err error) {
		runs, room := query[prunable](ctx, tx, prunableSQL, before, now, batchesAtOnce), batchesAtOnce
		err = runs.each(func(run prunable) error {
			if room == 0 {
				return nil
			}
			var batches int
			err := guarded(tx.QueryRow(ctx, markPrunedSQL, run.ID, before).Scan(nil))
			if err == nil {
				err = tx.QueryRow(ctx, pruneRunSQL, run.ID, run.Needed, room, rowsAtOnce).Scan(&batches)
				more, room = true, room-batches
			}
			return UnlessStale(err) // stale if it has been redriven meanwhile
		})
		return more, err
	}
}

// PrunedError says that a run no longer has its user IDs.
func PrunedError(run Run) error {
	return fmt.Errorf("run %d of campaign %q is older than DRUMBEAT_RETENTION, so only its counts are kept; to see them, run: drumbeat status %s",
		run.ID, run.Campaign, words.Argument(run.Campaign))
}
