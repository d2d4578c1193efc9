package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// It finds each mark's row, and locks the rows in order, so that two callers cannot deadlock. An update that changes nothing still locks.
const lockMarksSQL = `
	WITH event AS MATERIALIZED (
		SELECT drumbeat.run_of_call(call_id) AS id, * FROM unnest($1::text[], $2::bigint[], $3::text[], $4::boolean[]) AS given (call_id, mark, code, whole_call)
	), kept AS (
		INSERT INTO drumbeat.call_events (call_id, who, whole_call) SELECT call_id, mark >> 3 << 3, whole_call FROM event WHERE drumbeat.call_in_doubt(call_id)
	), placed AS (
		SELECT r.id AS run_id, drumbeat.shard_of(mark, r.audience) AS shard, mark, code,
			CASE WHEN mark & 7 >= 6 THEN drumbeat.variant_of_call(call_id) ELSE '' END AS variant
		FROM event ` + countableSQL + `
	), locked AS (
		INSERT INTO drumbeat.fates AS f (run_id, shard, marks) SELECT DISTINCT run_id, shard, '{}'::bigint[] FROM placed ORDER BY run_id, shard
		ON CONFLICT (run_id, shard) DO UPDATE SET marks = f.marks WHERE false)
	SELECT array_agg(run_id), array_agg(shard::bigint), array_agg(mark), array_agg(code), array_agg(variant) FROM placed`

// It is a statement of its own so that it sees all that was stored before the rows were locked.
// A code's or a variant's row needs no order, since only whoever holds that slot of fate_counts takes it.
const addMarksSQL = `
	WITH fresh AS MATERIALIZED (
		SELECT DISTINCT ON (f.run_id, mark) f.run_id, f.shard, mark, code, variant
		FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::text[], $5::text[]) AS placed (run_id, shard, mark, code, variant) JOIN drumbeat.fates f USING (run_id, shard)
		WHERE mark <> ALL (f.marks)
	), marked AS (
		UPDATE drumbeat.fates f SET marks = more.marks || f.marks
		FROM (SELECT run_id, shard, array_agg(mark) AS marks FROM fresh GROUP BY 1, 2) more WHERE f.run_id = more.run_id AND f.shard = more.shard
	), counted AS (
		INSERT INTO drumbeat.fate_counts AS c (run_id, fate, slot, people)
		SELECT run_id, mark & 7, min(shard) % 16, count(*) FROM fresh GROUP BY 1, 2 ORDER BY 1, 2
		ON CONFLICT (run_id, fate, slot) DO UPDATE SET people = c.people + excluded.people
		RETURNING run_id, fate, slot
	), tried AS (
		INSERT INTO drumbeat.variant_counts AS c (run_id, variant, fate, slot, people)
		SELECT run_id, variant, fate, slot, count(*) FROM counted JOIN fresh USING (run_id) WHERE fate = mark & 7 AND variant <> '' GROUP BY 1, 2, 3, 4
		ON CONFLICT (run_id, variant, fate, slot) DO UPDATE SET people = c.people + excluded.people)
	INSERT INTO drumbeat.code_counts AS c (run_id, code, slot, people)
	SELECT run_id, code, slot, count(*) FROM counted JOIN fresh USING (run_id) WHERE fate = 3 AND mark & 7 = 3 GROUP BY 1, 2, 3
	ON CONFLICT (run_id, code, slot) DO UPDATE SET people = c.people + excluded.people`

// RecordDeliveries is RecordDelivery for any number of events that have no signature, in one transaction of two statements and also.
func (l *Ledger) RecordDeliveries(ctx context.Context, events []DeliveryEvent, also func(postgres.Querier) error) error {
	calls, given := make([]string, len(events)), make([]int64, len(events))
	givenCodes, whole := make([]string, len(events)), make([]bool, len(events))
	for i, event := range events {
		calls[i], given[i], givenCodes[i], whole[i] = event.CallID, clause.Mark(event.Who, event.Kind), event.Code, event.WholeCall
	}
	err := l.inTx(ctx, func(tx pgx.Tx) error {
		var runs, shards, marks []int64
		var codes, variants []string
		if err := tx.QueryRow(ctx, lockMarksSQL, calls, given, givenCodes, whole).Scan(&runs, &shards, &marks, &codes, &variants); err != nil {
			return err
		}
		if err := exec(ctx, tx, addMarksSQL, runs, shards, marks, codes, variants); err != nil {
			return err
		}
		return also(tx)
	})
	return wrap(err, "store %d delivery events", len(events))
}
