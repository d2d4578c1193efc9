package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// Pending is the state of a single message that is waiting or queued.
const Pending State = "pending"

// A single message that has gone unheard of for this long is queued again. A second copy in the queue does no harm.
const notificationLostAfter = 15 * time.Second

// ErrNotFound is for a campaign, a run, a template or a single message.
var ErrNotFound = errors.New("there is none by that name")

// absent is ErrNotFound in other words.
type absent string

func (a absent) Error() string      { return string(a) }
func (absent) Is(target error) bool { return target == ErrNotFound }

// InstantLane names the row of drumbeat.lanes that holds a channel's single messages.
func InstantLane(channel string) string { return "instant " + channel }

// Template returns a row of drumbeat.templates.
func (l *Ledger) Template(ctx context.Context, name string) (d Definition, err error) {
	err = l.Pool.QueryRow(ctx, `SELECT jsonb_strip_nulls(to_jsonb(t)) FROM drumbeat.templates t WHERE name = $1`, name).Scan(&d)
	if errors.Is(err, pgx.ErrNoRows) {
		err = ErrNotFound
	}
	return d, err
}

// Order asks for a single message.
type Order struct {
	EventID                   string
	Fingerprint               message.Pseudonym
	UserID, Template, Channel string
	Data                      map[string]string
	Life                      time.Duration
}

// Receipt is what can be said of a single message.
type Receipt struct {
	EventID  string `json:"event_id"`
	UserID   string `json:"user_id"`
	Template string `json:"template"`
	Channel  string `json:"channel"`
	Outcome  string `json:"outcome"`
	Reason   string `json:"reason"`
	// Final is false while it is pending, or unknown and still being settled.
	Final      bool       `json:"final"`
	CreatedAt  time.Time  `json:"created_at"`
	ExpiresAt  time.Time  `json:"expires_at"`
	FinishedAt *time.Time `json:"finished_at"`

	ID          int64    `json:"-"`
	Fingerprint [16]byte `json:"-"`
}

const receiptColumns = `event_id, user_id, template, channel, drumbeat.outcome_of(state), coalesce(reason, 'waiting'), due_at IS NULL,
	created_at, expires_at, CASE WHEN due_at IS NULL THEN closed_at END, id, fingerprint`

// Ticket is the first message that asks for it to be sent.
func (r Receipt) Ticket() Ticket { return Ticket{NotificationID: r.ID, Generation: 1} }

// Accept stores an order, unless its event already has a message. It returns that event's receipt either way.
func (l *Ledger) Accept(ctx context.Context, o Order) (r Receipt, isNew bool, err error) {
	now := l.Clock.Now()
	data, _ := json.Marshal(o.Data) // strings always encode
	stored, err := collect[Receipt](l.Pool.Query(ctx, `
		INSERT INTO drumbeat.notifications (event_id, fingerprint, user_id, template, channel, data, state, due_at, created_at, expires_at)
		VALUES ($1, $2, $3, $4, $5, $6::text::jsonb, 'pending', $7, $8, $9) ON CONFLICT (event_id) DO NOTHING RETURNING `+receiptColumns,
		o.EventID, [16]byte(o.Fingerprint), o.UserID, o.Template, o.Channel, string(data), now.Add(notificationLostAfter), now, now.Add(o.Life)))
	if err != nil {
		return r, false, fmt.Errorf("store a single message: %w", err)
	} else if len(stored) > 0 {
		return stored[0], true, nil
	}
	r, err = l.Receipt(ctx, o.EventID)
	return r, false, err
}

// Receipt returns that of an event.
func (l *Ledger) Receipt(ctx context.Context, eventID string) (Receipt, error) {
	found, err := collect[Receipt](l.Pool.Query(ctx, `SELECT `+receiptColumns+` FROM drumbeat.notifications WHERE event_id = $1`, eventID))
	if err != nil {
		return Receipt{}, fmt.Errorf("read a single message: %w", err)
	} else if len(found) == 0 {
		return Receipt{}, ErrNotFound
	}
	return found[0], nil
}

// ReceiptsOf returns the latest single messages to some users, oldest first.
func (l *Ledger) ReceiptsOf(ctx context.Context, userIDs []string, limit int) ([]Receipt, error) {
	return collect[Receipt](l.Pool.Query(ctx, `SELECT `+receiptColumns+` FROM (
		SELECT * FROM drumbeat.notifications WHERE user_id = ANY ($1) ORDER BY id + 0 DESC LIMIT $2) latest ORDER BY id`, userIDs, limit))
}

// ForgetNotifications removes a user ID and its data, and returns how many messages had it. One that is pending is then skipped.
func (l *Ledger) ForgetNotifications(ctx context.Context, userID string) (int64, error) {
	tag, err := l.Pool.Exec(ctx, `UPDATE drumbeat.notifications SET user_id = $2, data = NULL, revision = revision + (state = 'pending')::int
		WHERE user_id = $1`, userID, forgottenID())
	return tag.RowsAffected(), err
}

// pruneNotifications takes some at a time, so that no tick is long.
func (l *Ledger) pruneNotifications(ctx context.Context, before time.Time) error {
	_, err := l.Pool.Exec(ctx, `DELETE FROM drumbeat.notifications WHERE id = ANY (ARRAY(
		SELECT id FROM drumbeat.notifications WHERE created_at < $1 AND due_at IS NULL ORDER BY created_at LIMIT 50000))`, before)
	return err
}
