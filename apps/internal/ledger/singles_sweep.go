package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
)

// Someone whose last call is unconfirmed may have the message, and so cannot be called skipped.
const sweepSinglesSQL = `
	WITH over AS (
		SELECT id, state, state = 'pending' AND call_id IS NULL AS unsent, expires_at <= $1 AS expired FROM drumbeat.notifications
		WHERE due_at IS NOT NULL AND CASE state WHEN 'sending' THEN due_at <= $1 WHEN 'pending' THEN expires_at <= $1 ELSE expires_at <= $1 AND data IS NOT NULL END
		FOR NO KEY UPDATE SKIP LOCKED
	), swept AS (
		UPDATE drumbeat.notifications n SET revision = revision + 1,
			state = CASE WHEN unsent THEN 'skipped' ELSE 'unknown' END,
			reason = CASE WHEN unsent THEN 'expired' WHEN over.state = 'sending' THEN $2 ELSE reason END,
			data = CASE WHEN NOT expired THEN data END, due_at = CASE WHEN NOT unsent THEN $1 END, closed_at = coalesce(closed_at, $1)
		FROM over WHERE n.id = over.id RETURNING channel, unsent)
	SELECT channel, count(*) FROM swept WHERE unsent GROUP BY 1 ORDER BY 1`

// Sweep ends the single messages that have expired, and makes unknown those whose sender has gone.
func (l Singles) Sweep(ctx context.Context) error {
	type expired struct {
		Channel  string
		Messages int64
	}
	return l.inTx(ctx, func(tx pgx.Tx) error {
		return query[expired](ctx, tx, sweepSinglesSQL, l.now(), reasonSenderStopped).each(func(e expired) error {
			return l.alert(ctx, tx, "expired:"+e.Channel, notice.SinglesExpire(e.Channel, e.Messages))
		})
	})
}

// A lane that is held gets none, and a lane that is probing gets one.
const dueSinglesSQL = `
	UPDATE drumbeat.notifications SET generation = generation + 1, due_at = $3 WHERE id = ANY (ARRAY(
		SELECT id FROM drumbeat.notifications WHERE channel = $1 AND due_at <= $2 AND state = 'pending' ORDER BY attempts, due_at
		LIMIT (SELECT CASE WHEN held_until > $2 THEN 0 WHEN probing THEN 1 ELSE $4 END FROM drumbeat.lanes WHERE name = 'instant ' || $1)
		FOR NO KEY UPDATE SKIP LOCKED))
	RETURNING id, generation`

// Due returns up to limit that are to be queued again, and will not return them again for a while.
func (l Singles) Due(ctx context.Context, channel string, limit int) ([]Ticket, error) {
	now := l.now()
	rows, _ := l.pool.Query(ctx, dueSinglesSQL, channel, now, now.Add(singleLostAfter), limit)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (t Ticket, err error) {
		err = row.Scan(&t.SingleID, &t.Generation)
		return t, err
	})
}

// AnyOpen reports whether any single message has an outcome that is not final.
func (l Singles) AnyOpen(ctx context.Context) (open bool, err error) {
	err = l.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM drumbeat.notifications WHERE due_at IS NOT NULL)`).Scan(&open)
	return open, err
}

const nextUnsettledSingleSQL = `
	UPDATE drumbeat.notifications n SET due_at = $3 FROM drumbeat.lanes l
	WHERE l.name = 'instant ' || $1 AND n.id = (
		SELECT id FROM drumbeat.notifications WHERE channel = $1 AND due_at <= $2 AND state = 'unknown'
		ORDER BY due_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
	RETURNING n.id, n.call_id, n.call_account, n.called_at, n.closed_at, l.probing, l.opened_at`

// NextUnsettled is Batches.NextUnsettled for single messages.
func (l Singles) NextUnsettled(ctx context.Context, channel string, dueBy, again time.Time) (u Unsettled, ok bool, err error) {
	u.Run.Lane = channel
	err = l.pool.QueryRow(ctx, nextUnsettledSingleSQL, channel, dueBy, again).
		Scan(&u.ID, &u.Call.ID, &u.Call.Account, &u.Call.At, &u.Since, &u.LaneProbing, &u.LaneOpenedAt)
	return u, err == nil, wrap(noRowsAs(nil, err), "find an unknown single message")
}

// One that provably did not go is pending again. If it has expired meanwhile, the sweep ends it.
const settleSingleSQL = `
	UPDATE drumbeat.notifications SET revision = revision + 1, state = $3, reason = coalesce(nullif($4, ''), reason),
		(call_id, data, due_at, closed_at) = (CASE WHEN $3 <> 'pending' THEN call_id END, CASE WHEN $3 = 'pending' THEN data END,
			CASE WHEN $3 = 'pending' THEN $5::timestamptz END, CASE WHEN $3 <> 'pending' THEN $5::timestamptz END)
	WHERE id = $1 AND state = 'unknown' AND call_id = $2 AND due_at IS NOT NULL`

// Settle is Batches.Settle for a single message.
func (l Singles) Settle(ctx context.Context, u Unsettled, s Settlement) error {
	if s.State == Waiting {
		s.State = Pending
	}
	now := l.now()
	return l.inTx(ctx, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, settleSingleSQL, u.ID, u.Call.ID, s.State, s.Reason, now)
		if err != nil || tag.RowsAffected() == 0 || s.State != Unknown {
			return err
		}
		return l.alert(ctx, tx, "unknown:"+u.Run.Lane, notice.SingleUnknown(u.Run.Lane, clean(s.Unproven)))
	})
}
