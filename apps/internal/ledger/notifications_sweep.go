package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
)

// Someone whose last call is in doubt may have the message, and so cannot be called skipped.
const sweepNotificationsSQL = `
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

// SweepNotifications ends the single messages that have expired, and makes unknown those whose sender has gone.
func (l *Ledger) SweepNotifications(ctx context.Context) error {
	now := l.Clock.Now()
	return l.inTx(ctx, func(tx pgx.Tx) error {
		expired, err := collect[struct {
			Channel  string
			Messages int64
		}](tx.Query(ctx, sweepNotificationsSQL, now, reasonSenderStopped))
		for i := 0; err == nil && i < len(expired); i++ {
			err = outbox.Alert(ctx, tx, now, "expired:"+expired[i].Channel, expiredNotice(expired[i].Channel, expired[i].Messages)+l.link(lanesPage))
		}
		return err
	})
}

// A lane that is held gets none, and one that is probing a single one to try.
const dueNotificationsSQL = `
	UPDATE drumbeat.notifications SET generation = generation + 1, due_at = $3 WHERE id = ANY (ARRAY(
		SELECT id FROM drumbeat.notifications WHERE channel = $1 AND due_at <= $2 AND state = 'pending' ORDER BY attempts, due_at
		LIMIT (SELECT CASE WHEN held_until > $2 THEN 0 WHEN probing THEN 1 ELSE $4 END FROM drumbeat.lanes WHERE name = 'instant ' || $1)
		FOR NO KEY UPDATE SKIP LOCKED))
	RETURNING id, generation`

// DueNotifications returns up to limit that are to be queued again, and will not return them again for a while.
func (l *Ledger) DueNotifications(ctx context.Context, channel string, limit int) ([]Ticket, error) {
	now := l.Clock.Now()
	rows, _ := l.Pool.Query(ctx, dueNotificationsSQL, channel, now, now.Add(notificationLostAfter), limit)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (t Ticket, err error) {
		err = row.Scan(&t.NotificationID, &t.Generation)
		return t, err
	})
}

// NotificationsOpen reports whether any single message has an outcome that is not final.
func (l *Ledger) NotificationsOpen(ctx context.Context) (open bool, err error) {
	err = l.Pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM drumbeat.notifications WHERE due_at IS NOT NULL)`).Scan(&open)
	return open, err
}

const nextUnsettledNotificationSQL = `
	UPDATE drumbeat.notifications n SET due_at = $3 FROM drumbeat.lanes l
	WHERE l.name = 'instant ' || $1 AND n.id = (
		SELECT id FROM drumbeat.notifications WHERE channel = $1 AND due_at <= $2 AND state = 'unknown'
		ORDER BY due_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
	RETURNING n.id, n.call_id, n.call_account, n.called_at, n.closed_at, l.probing, l.opened_at`

// NextUnsettledNotification is NextUnsettled for single messages.
func (l *Ledger) NextUnsettledNotification(ctx context.Context, channel string, dueBy, again time.Time) (u Unsettled, ok bool, err error) {
	u.Run.Lane = channel
	err = l.Pool.QueryRow(ctx, nextUnsettledNotificationSQL, channel, dueBy, again).
		Scan(&u.NotificationID, &u.Call.ID, &u.Call.Account, &u.Call.At, &u.Since, &u.LaneProbing, &u.LaneOpenedAt)
	if errors.Is(err, pgx.ErrNoRows) {
		return u, false, nil
	} else if err != nil {
		return u, false, fmt.Errorf("find an unknown single message: %w", err)
	}
	return u, true, nil
}

// One that provably did not go is pending again. If it has expired meanwhile, the sweep ends it.
const settleNotificationSQL = `
	UPDATE drumbeat.notifications SET revision = revision + 1, state = $3, reason = coalesce(nullif($4, ''), reason),
		(call_id, data, due_at, closed_at) = (CASE WHEN $3 <> 'pending' THEN call_id END, CASE WHEN $3 = 'pending' THEN data END,
			CASE WHEN $3 = 'pending' THEN $5::timestamptz END, CASE WHEN $3 <> 'pending' THEN $5::timestamptz END)
	WHERE id = $1 AND state = 'unknown' AND call_id = $2 AND due_at IS NOT NULL`

func (l *Ledger) settleNotification(ctx context.Context, u Unsettled, s Settlement) error {
	if s.State == Waiting {
		s.State = Pending
	}
	now := l.Clock.Now()
	return l.inTx(ctx, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, settleNotificationSQL, u.NotificationID, u.Call.ID, s.State, s.Reason, now)
		if err != nil || tag.RowsAffected() == 0 || s.State != Unknown {
			return err
		}
		return outbox.Alert(ctx, tx, now, "unknown:"+u.Run.Lane, unknownNotificationNotice(u.Run.Lane, clean(s.Unproven)))
	})
}
