package ledger

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

const (
	// SignatureLife is how far from now a webhook's signature may have been made. Mailgun retries for eight hours.
	SignatureLife = 24 * time.Hour
	// A row of over 250 signatures is moved to TOAST, and copied there whole by each event.
	// With 256 shards that takes 6,000 events a second; at 200 a row has 8.
	signaturePeriod = 10 * time.Second
)

// DeliveryEvent is what a provider reports of one message.
type DeliveryEvent struct {
	// Signature is nil when a repeat can do no harm.
	Signature []byte
	SignedAt  time.Time
	CallID    string
	// WholeCall says that the provider took all of the call if it took this message.
	WholeCall bool
	// Who is a person's pseudonym, or else their mailbox's.
	Who  message.Pseudonym
	Kind message.EventKind
	// Code is the status code of one that is undelivered, if any.
	Code string
}

// countableSQL joins rows that have a run's id and a mark to their run, r, and keeps those that it counts.
const countableSQL = `
	JOIN drumbeat.runs r USING (id) LEFT JOIN drumbeat.campaigns c ON c.id = r.campaign_id
	WHERE NOT r.pruned AND r.audience > 0 AND CASE mark & 7 WHEN 0 THEN false WHEN 6 THEN c.track_opens WHEN 7 THEN c.track_clicks ELSE true END`

// markSQL stores the mark $1 for the run that a query named run gives, and counts it if it is new, by the code $3 too if it is undelivered.
// Marks and signatures go in at the front, because the WAL leaves out the end of a row when it is unchanged.
const markSQL = `
	marked AS (
		INSERT INTO drumbeat.fates AS f (run_id, shard, marks)
		SELECT r.id, drumbeat.shard_of(mark, r.audience), ARRAY[mark] FROM (SELECT id, $1::bigint AS mark FROM run) event ` + countableSQL + `
		ON CONFLICT (run_id, shard) DO UPDATE SET marks = $1::bigint || f.marks WHERE $1 <> ALL (f.marks)
		RETURNING run_id, shard
	), counted AS (
		INSERT INTO drumbeat.fate_counts AS c (run_id, fate, slot, people) SELECT run_id, $1 & 7, shard % 16, 1 FROM marked
		ON CONFLICT (run_id, fate, slot) DO UPDATE SET people = c.people + 1
		RETURNING run_id, fate, slot
	), coded AS (
		INSERT INTO drumbeat.code_counts AS c (run_id, code, slot, people) SELECT run_id, $3, slot, 1 FROM counted WHERE fate = 3
		ON CONFLICT (run_id, code, slot) DO UPDATE SET people = c.people + 1)`

// eventSQL stores an event of the call $2 if a query named fresh gives a row. It is kept for CallEvents while the call is in doubt.
const eventSQL = `
	run AS MATERIALIZED (
		SELECT drumbeat.run_of_call($2) AS id FROM fresh
	), kept AS (
		INSERT INTO drumbeat.call_events (call_id, who, whole_call) SELECT $2, $1::bigint >> 3 << 3, $4 FROM fresh WHERE drumbeat.call_in_doubt($2)
	),` + markSQL + `, tried AS (
		INSERT INTO drumbeat.variant_counts AS c (run_id, variant, fate, slot, people)
		SELECT run_id, variant, fate, slot, 1 FROM (SELECT *, drumbeat.variant_of_call($2) AS variant FROM counted WHERE fate >= 6 OFFSET 0) engaged WHERE variant <> ''
		ON CONFLICT (run_id, variant, fate, slot) DO UPDATE SET people = c.people + 1)
	SELECT FROM fresh`

const signedEventSQL = `
	WITH fresh AS (
		INSERT INTO drumbeat.signatures AS s (made_at, shard, seen) VALUES ($5, $6, ARRAY[$7::bigint])
		ON CONFLICT (made_at, shard) DO UPDATE SET seen = $7::bigint || s.seen WHERE $7 <> ALL (s.seen)
		RETURNING shard
	),` + eventSQL

// RecordDelivery stores an event, unless its signature has been used before: Mailgun's does not
// cover the body. also may be nil, and is otherwise done in the same transaction.
func (l *Ledger) RecordDelivery(ctx context.Context, n DeliveryEvent, also func(postgres.Querier) error) (err error) {
	sql, args := `WITH fresh AS (SELECT),`+eventSQL, []any{clause.Mark(n.Who, n.Kind), n.CallID, n.Code, n.WholeCall}
	if n.Signature != nil {
		sql, args = signedEventSQL, append(args, n.SignedAt.Truncate(signaturePeriod), int16(n.Signature[8]), int64(binary.BigEndian.Uint64(n.Signature)))
	}
	store := func(db postgres.RowQuerier) error { return db.QueryRow(ctx, sql, args...).Scan() }
	if also == nil {
		err = store(l.prepared())
	} else {
		err = l.inTx(ctx, func(tx pgx.Tx) error {
			if err := store(tx); err != nil {
				return err
			}
			return also(tx)
		})
	}
	return wrap(noRowsAs(nil, err), "store a delivery event")
}

// CountEvent stores an event that Drumbeat has seen for itself. It counts once for a person and a run.
func (l *Ledger) CountEvent(ctx context.Context, runID int64, who message.Pseudonym, kind message.EventKind) error {
	return exec(ctx, l.pool, `WITH run AS (SELECT $2::bigint AS id),`+markSQL+` SELECT`, clause.Mark(who, kind), runID, "")
}

// ForgetDeliveries removes a person's marks, and leaves the counts.
func (l *Ledger) ForgetDeliveries(ctx context.Context, pseudonyms ...message.Pseudonym) error {
	return exec(ctx, l.pool, `WITH unsettled AS (DELETE FROM drumbeat.call_events WHERE who = ANY ($1))
		UPDATE drumbeat.fates f SET marks = ARRAY(SELECT mark FROM unnest(marks) mark WHERE mark >> 3 << 3 <> ALL ($1))
		WHERE `+clause.MarksOfPeople, clause.BareMarks(pseudonyms))
}
