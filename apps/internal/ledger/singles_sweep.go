package ledger

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
)

// Someone whose last call is unconfirmed may have the message, and so cannot be called skipped.
// The data stays for a fallback that is not stale, in case the log shows that the call did not go.
const sweepSinglesSQL = `
	WITH over AS (
		SELECT id, state, state = 'pending' AND call_id IS NULL AS unsent, expires_at <= $1 AND ` + noFallbackSQL + ` AS spent
		FROM drumbeat.notifications
		WHERE state = 'sending' AND due_at <= $1
			OR due_at IS NOT NULL AND expires_at <= $1 AND (state = 'pending' AND NOT ` + expiredWithFallbackSQL + `
				OR state = 'unknown' AND data IS NOT NULL AND ` + noFallbackSQL + `)
		FOR NO KEY UPDATE SKIP LOCKED
	), swept AS (
		UPDATE drumbeat.notifications n SET revision = revision + 1,
			state = CASE WHEN unsent THEN 'skipped' ELSE 'unknown' END,
			reason = CASE WHEN unsent THEN 'expired' WHEN over.state = 'sending' THEN $2 ELSE reason END,
			data = CASE WHEN NOT spent AND NOT unsent THEN data END, due_at = CASE WHEN NOT unsent THEN $1 END, closed_at = coalesce(closed_at, $1),
			waits_since = $1
		FROM over WHERE n.id = over.id RETURNING channel, unsent)
	SELECT channel, count(*) FROM swept WHERE unsent GROUP BY 1 ORDER BY 1`

// waitsSinceSQL is when a message's waits were set. The last release does not say, but it was no earlier than this.
const waitsSinceSQL = `coalesce(waits_since, greatest(created_at, called_at))`

// Waits that were set after $4, which is in the future by any process's clock, begin again at their full length.
const restartWaitsSQL = `
	UPDATE drumbeat.notifications n SET waits_since = $1, closed_at = closed_at - step,
		not_before = greatest(not_before - step, unconfirmed_until), due_at = greatest(due_at - step, unconfirmed_until)
	FROM (
		SELECT id, ` + waitsSinceSQL + ` - $1::timestamptz AS step, CASE WHEN state = 'pending' AND call_id IS NOT NULL THEN $2::timestamptz END AS unconfirmed_until
		FROM drumbeat.notifications WHERE channel = ANY ($3) AND due_at > $1 AND due_at < 'infinity' AND ` + waitsSinceSQL + ` > $4
		FOR NO KEY UPDATE SKIP LOCKED) ahead
	WHERE n.id = ahead.id`

// Sweep ends the single messages that have expired or moves them on to a fallback, makes unknown those whose sender has gone, and follows a clock that has stepped back.
func (l Singles) Sweep(ctx context.Context) error {
	type expired struct {
		Channel  string
		Messages int64
	}
	return l.inTx(ctx, func(tx pgx.Tx) error {
		now := l.now()
		if err := exec(ctx, tx, restartWaitsSQL, now, now.Add(l.options.RetryDelay), channel.Names, now.Add(clock.Skew)); err != nil {
			return err
		}
		if err := exec(ctx, tx, fallBackExpiredSQL, now, Skipped, "expired"); err != nil {
			return err
		}
		return query[expired](ctx, tx, sweepSinglesSQL, now, reasonSenderStopped).each(func(e expired) error {
			return l.alert(ctx, tx, "expired:"+e.Channel, notice.SinglesExpire(e.Channel, e.Messages))
		})
	})
}

// anyOpenSingleSQL is AnyOpen at $1. Naming the channels lets it use their index.
var anyOpenSingleSQL = `(EXISTS (SELECT ` + admissibleSQL + `) OR (SELECT true FROM drumbeat.notifications
	WHERE channel = ANY ('{` + strings.Join(channel.Names, ",") + `}') AND due_at < 'infinity' ORDER BY channel, due_at LIMIT 1) IS NOT NULL)`

// AnyOpen reports whether any single message has an outcome that is not final, apart from those that are scheduled for later.
func (l Singles) AnyOpen(ctx context.Context) (open bool, err error) {
	err = l.pool.QueryRow(ctx, `SELECT `+anyOpenSingleSQL, l.now()).Scan(&open)
	return open, err
}

const nextUnsettledSingleSQL = `
	UPDATE drumbeat.notifications n SET due_at = $3, waits_since = $2, closed_at = least(closed_at, $3) FROM drumbeat.lanes l
	WHERE l.name = 'instant ' || $1 AND n.id = (
		SELECT id FROM drumbeat.notifications WHERE channel = $1 AND due_at <= $2 AND state = 'unknown'
		ORDER BY due_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
	RETURNING n.id, n.call_id, n.call_account, n.called_at, ` + viaSQL + `, n.closed_at, ` + healthOfCallSQL

// NextUnsettled is Batches.NextUnsettled for single messages.
func (l Singles) NextUnsettled(ctx context.Context, lane string, dueBy, again time.Time) (u Unsettled, ok bool, err error) {
	u.Run.Lane = lane
	err = l.pool.QueryRow(ctx, nextUnsettledSingleSQL, lane, dueBy, again).
		Scan(&u.ID, &u.Call.ID, &u.Call.LogOwner, &u.Call.At, &u.Call.Via, &u.Since, &u.Health)
	return u, err == nil, wrap(noRowsAs(nil, err), "find an unknown single message")
}

// One that provably did not go is pending again. If it has expired meanwhile, the sweep ends it.
const settleSingleSQL = `
	UPDATE drumbeat.notifications SET revision = revision + 1, waits_since = $5, state = $3, reason = coalesce(nullif($4, ''), reason),
		(call_id, data, due_at, closed_at) = (CASE WHEN $3 <> 'pending' THEN call_id END, CASE WHEN $3 = 'pending' THEN data END,
			CASE WHEN $3 = 'pending' THEN $5::timestamptz END, CASE WHEN $3 <> 'pending' THEN $5::timestamptz END)
	WHERE id = $1 AND state = 'unknown' AND call_id = $2 AND due_at IS NOT NULL AND ($3 <> 'pending' OR data IS NOT NULL)`

// One whose data has been erased ends here. Were it pending, a clock that is set back could have it sent empty.
const endErasedSingleSQL = `
	UPDATE drumbeat.notifications SET revision = revision + 1, state = 'skipped', call_id = NULL, due_at = NULL, waits_since = $3, closed_at = $3,
		reason = CASE WHEN user_id ~ '^` + forgottenPrefix + `.{26}$' THEN 'forgotten' ELSE 'expired' END
	WHERE id = $1 AND state = 'unknown' AND call_id = $2 AND due_at IS NOT NULL AND data IS NULL
	RETURNING reason`

// Settle is Batches.Settle for a single message.
func (l Singles) Settle(ctx context.Context, u Unsettled, s Settlement) error {
	if s.State == Waiting {
		s.State = Pending
	}
	now := l.now()
	return l.inTx(ctx, func(tx pgx.Tx) error {
		if s.State == Pending {
			var reason string
			if err := noRowsAs(nil, tx.QueryRow(ctx, endErasedSingleSQL, u.ID, u.Call.ID, now).Scan(&reason)); err != nil || reason == "forgotten" {
				return err
			} else if reason == "expired" {
				return l.alert(ctx, tx, "expired:"+u.Run.Lane, notice.SinglesExpire(u.Run.Lane, 1))
			}
		}
		tag, err := tx.Exec(ctx, settleSingleSQL, u.ID, u.Call.ID, s.State, s.Reason, now)
		if err != nil || tag.RowsAffected() == 0 || s.State != Unknown {
			return err
		}
		return l.alert(ctx, tx, "unknown:"+u.Run.Lane, notice.SingleUnknown(u.Run.Lane, clean(s.Unproven)))
	})
}
