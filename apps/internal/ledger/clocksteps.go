package ledger

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Processes' clocks may differ by this much before a stored time counts as one from the future.
const clockTolerance = time.Second

// These are the rows with a wait that is longer than could have been asked for at $1. $2 is the retry delay, $3 the longest deferral and $4 the longest lease.
const (
	lanesAheadSQL = `FROM drumbeat.lanes WHERE held_until > $1::timestamptz + greatest(held_for, $2::interval)
		OR EXISTS (SELECT FROM jsonb_each(domain_calls) WHERE (value ->> 'at')::timestamptz > $1)`
	runsAheadSQL    = `FROM drumbeat.runs WHERE finished_at IS NULL AND greatest(paced_at, slow_at, canary_sent_at) > $1`
	retriesAheadSQL = `FROM drumbeat.batches
		WHERE state IN ('waiting', 'queued') AND not_before > 'epoch' AND reason NOT IN ('quiet_hours', 'local_time', 'canary', 'test_wait')
			AND not_before > $1 + $2 AND (NOT deferred OR not_before > $1 + $3::interval)`
	leasesAheadSQL = `FROM drumbeat.batches
		WHERE due_at IS NOT NULL AND (due_at > CASE state WHEN 'queued' THEN greatest(not_before, $1) ELSE $1 END + $4::interval OR closed_at > $1)`
)

// Counting keeps the planner to the indexes, where EXISTS would have it bet on an early match in a scan.
const anyAheadSQL = `SELECT count(*) > 0 FROM (
	SELECT ` + lanesAheadSQL + ` UNION ALL SELECT ` + runsAheadSQL + ` UNION ALL SELECT ` + retriesAheadSQL + ` UNION ALL SELECT ` + leasesAheadSQL + `) ahead`

// Each part cuts one kind of wait down to the longest that could have been asked for. A locked run or batch is left to
// the next tick. The pace's own wait, next_call_at, is cut by the release, which knows the pace.
const trimWaitsSQL = `
	WITH lanes AS (
		UPDATE drumbeat.lanes SET held_until = least(held_until, $1 + greatest(held_for, $2)),
			domain_calls = (SELECT coalesce(jsonb_object_agg(key,
				CASE WHEN (value ->> 'at')::timestamptz > $1 THEN jsonb_set(value, '{at}', to_jsonb($1)) ELSE value END), '{}') FROM jsonb_each(domain_calls))
		WHERE name IN (SELECT name ` + lanesAheadSQL + `)
	), runs AS (
		UPDATE drumbeat.runs SET paced_at = least(paced_at, $1), slow_at = least(slow_at, $1),
			canary_sent_at = CASE WHEN canary_sent_at > $1 THEN $1 ELSE canary_sent_at END
		WHERE id = ANY (ARRAY(SELECT id ` + runsAheadSQL + ` FOR NO KEY UPDATE SKIP LOCKED))
	), retries AS (
		UPDATE drumbeat.batches SET not_before = $1 + CASE WHEN deferred THEN $3 ELSE $2 END
		WHERE id = ANY (ARRAY(SELECT id ` + retriesAheadSQL + ` FOR NO KEY UPDATE SKIP LOCKED)))
	UPDATE drumbeat.batches SET closed_at = CASE WHEN closed_at > $1 THEN $1 ELSE closed_at END,
		due_at = least(due_at, CASE state WHEN 'queued' THEN greatest(not_before, $1) ELSE $1 END + $4)
	WHERE id = ANY (ARRAY(SELECT id ` + leasesAheadSQL + ` FOR NO KEY UPDATE SKIP LOCKED))`

// LongestDeferral is the longest that a provider can have one recipient wait, if the retry delay is shorter.
const LongestDeferral = time.Hour

// TrimWaits shortens every stored wait that is longer than its cause allows, as all are after the clock has been set back.
func (l *Ledger) TrimWaits(ctx context.Context) error {
	o := l.options
	limitsNow := func() []any {
		return []any{l.now().Add(clockTolerance), o.RetryDelay, max(o.RetryDelay, LongestDeferral), o.LostAfter + o.SendTimeout + time.Minute}
	}
	var ahead bool
	err := l.pool.QueryRow(ctx, anyAheadSQL, limitsNow()...).Scan(&ahead)
	if ahead {
		// The clock is read under the lanes' locks. By an earlier reading, a wait that was set meanwhile would look too long.
		err = l.lanes().withAllLanes(ctx, func(tx pgx.Tx) error { return exec(ctx, tx, trimWaitsSQL, limitsNow()...) })
	}
	return wrap(cmp.Or(err, l.trimHealths(ctx)), "trim stored waits")
}

func (l *Ledger) trimHealths(ctx context.Context) error {
	type stored struct{ Lane, Healths string }
	return query[stored](ctx, l.pool, `SELECT name, accounts::text FROM drumbeat.lanes WHERE accounts <> '{}'`).each(func(s stored) error {
		all, changed := parseHealths(s.Healths), false
		for via, h := range all {
			all[via] = h.trimmed(l.now().Add(clockTolerance), l.options.RetryDelay)
			changed = changed || all[via] != h
		}
		if !changed {
			return nil
		}
		return exec(ctx, l.pool, `UPDATE drumbeat.lanes SET accounts = $3
			WHERE name = (SELECT name FROM drumbeat.lanes WHERE name = $1 AND accounts = $2::jsonb FOR NO KEY UPDATE SKIP LOCKED)`, s.Lane, s.Healths, all.String())
	})
}
