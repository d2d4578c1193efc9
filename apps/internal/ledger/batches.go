package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// State is the state of a batch and all its members.
type State string

// The first three are pending, and the rest are outcomes.
const (
	Waiting State = "waiting"
	Queued  State = "queued"
	Sending State = "sending"
	Sent    State = "sent"
	Skipped State = "skipped"
	Failed  State = "failed"
	Unknown State = "unknown"
)

// Call identifies one request to a provider.
type Call struct {
	ID string
	// LogOwner is the provider's account whose log would have the call.
	LogOwner string
	At       time.Time
	// Via is that account by its name in the settings. A row keeps it after the call is over.
	Via Via
}

// Batch is a batch as it was read, with its run and lane. A change made through
// it returns ErrStale if the row has changed since.
type Batch struct {
	ID         int64
	State      State
	Generation int
	Members    []string
	// Variant is what they get in an experiment, and is otherwise empty.
	Variant  string
	Attempts int
	// Suspects is how many leading members include a refused address.
	Suspects  int
	NotBefore time.Time
	LastError string
	// DueAt is when a queued batch counts as lost, unless its lease is renewed.
	DueAt time.Time
	// Call is in flight or, on a queued batch, unconfirmed. Its ID is empty when there is none.
	Call Call
	// Deferred means that its members were split off for a retry of their own.
	Deferred bool
	// Domain is set when it waits for that domain's pace, which allows a call at DomainReadyAt.
	Domain        string
	DomainReadyAt time.Time

	Run         Run
	RunRevision int
	// MaySend is false while the run is anything but sending.
	MaySend bool
	// Pace is the campaign's own, which allows a call at RunReadyAt. BadPace says why it cannot be read.
	Pace       pace.Pace
	RunReadyAt time.Time
	BadPace    error
	Timing     Timing
	// Advised means that the run's author has been told that it is slow.
	Advised   bool
	SizeLimit SizeLimit
	Refusals  Refusals
	// ExpiresAt is zero for never.
	ExpiresAt time.Time
	Lane      Lane

	// Accounts are those that its run may use, in order. HasFurther means that the run names more than one.
	Accounts   []string
	HasFurther bool
	// Account is that of its next call, or of the one in flight. Its own pace allows a call at AccountReadyAt.
	Account        Account
	AccountPace    pace.Pace
	AccountReadyAt time.Time

	own        ownPace
	revision   int
	group      int
	turn       int64
	claimedIDs []string
}

// Claimed returns the members in b.Call.
func (b *Batch) Claimed() []string {
	if b.claimedIDs != nil {
		return b.claimedIDs
	}
	return b.Members
}

// OwnReadyAt is when the campaign's and the account's own paces allow the next call.
func (b *Batch) OwnReadyAt() time.Time { return later(b.RunReadyAt, b.AccountReadyAt) }

// ReadyAt is when the lane, the account, the run and the domain all allow the next call.
func (b *Batch) ReadyAt() time.Time {
	return later(later(b.Lane.ReadyAt(), b.Account.HeldUntil), later(b.OwnReadyAt(), b.DomainReadyAt))
}

// Within a generation members only leave. So while the size is that of the
// message, the message has the members and the stored array need not be opened.
const batchSQL = `
	SELECT b.state, b.generation, b.revision, b.attempts, b.suspects, b.not_before, coalesce(b.reason, ''),
		CASE WHEN b.size <> $2 OR b.generation <> $3 THEN drumbeat.without(b.user_ids, b.skipped_ids) END, b.claimed_ids, b.variant,
		coalesce(b.call_id, ''), coalesce(b.call_account, ''), coalesce(b.called_at, 'epoch'), ` + viaSQL + `, b.domain, b.deferred,
		coalesce(b.due_at, 'epoch'), b.queue_group, b.turn, r.call_bytes, r.refused_alone, r.advice IS NOT NULL, ` + timingColumns + `,
		r.id, r.campaign, r.lane, r.revision, r.state = 'sending' AND r.awaits IS NULL AND drumbeat.may_send(r.campaign_id, $4, $5),
		drumbeat.accounts_of_run(r.campaign_id, r.passed_over), r.passed_over <> '{}', r.refusals, c.expires_at,
		coalesce(c.pace, ''), r.paced_at, r.paced_size, ` + laneColumns + `
	FROM drumbeat.batches b JOIN drumbeat.runs r ON r.id = b.run_id JOIN drumbeat.lanes l ON l.name = r.lane
		LEFT JOIN drumbeat.campaigns c ON c.id = r.campaign_id
	WHERE b.id = $1`

// Read reads the batch that a ticket names. It returns ErrStale for a stale ticket.
func (l Batches) Read(ctx context.Context, t Ticket) (*Batch, error) {
	b, err := l.readBatch(ctx, l.prepared(), t, "")
	if err == nil && (b.Generation != t.Generation || b.Run.ID != t.RunID) {
		return nil, ErrStale
	}
	return b, err
}

func (l Batches) lockBatch(ctx context.Context, tx pgx.Tx, id int64) (*Batch, error) {
	return l.readBatch(ctx, tx, Ticket{BatchID: id, Generation: -1}, " FOR NO KEY UPDATE OF b")
}

func (l Batches) readBatch(ctx context.Context, db postgres.RowQuerier, t Ticket, locking string) (*Batch, error) {
	b := &Batch{ID: t.BatchID}
	err := db.QueryRow(ctx, batchSQL+locking, t.BatchID, len(t.UserIDs), t.Generation, l.now(), l.options.Deployment).Scan(append([]any{
		&b.State, &b.Generation, &b.revision, &b.Attempts, &b.Suspects, &b.NotBefore, &b.LastError, &b.Members, &b.claimedIDs, &b.Variant,
		&b.Call.ID, &b.Call.LogOwner, &b.Call.At, &b.Call.Via, &b.Domain, &b.Deferred,
		&b.DueAt, &b.group, &b.turn, &b.SizeLimit.Bytes, &b.SizeLimit.RefusedAlone, &b.Advised,
		&b.Timing.Screen, &b.Timing.Calls, &b.Timing.SlowAt, &b.Timing.Setbacks, &b.Timing.ScreenedOut,
		&b.Run.ID, &b.Run.Campaign, &b.Run.Lane, &b.RunRevision, &b.MaySend,
		&b.Accounts, &b.HasFurther, &b.Refusals, (*zeronull.Timestamptz)(&b.ExpiresAt),
		&b.own.PaceText, &b.own.PacedAt, &b.own.PacedSize}, b.Lane.fields()...)...)
	if err != nil {
		return nil, fmt.Errorf("read batch %d: %w", t.BatchID, guarded(err))
	}
	if b.Members == nil {
		b.Members = t.UserIDs
	}
	b.HasFurther = b.HasFurther || len(b.Accounts) > 1
	l.Choose(b, "")
	b.Pace, b.BadPace = b.own.parsed()
	if !b.Pace.Off() {
		b.RunReadyAt = b.own.PacedAt.Add(b.Pace.Cost(b.own.PacedSize))
	}
	if b.Domain != "" {
		b.DomainReadyAt = b.Lane.DomainsReadyAt(l.options.DomainPaces)[b.Domain]
	}
	return b, nil
}

// withBatch runs do with the lane and the batch locked, if the batch is still as it was read.
func (l Batches) withBatch(ctx context.Context, b *Batch, do func(tx pgx.Tx, lane Lane) error) error {
	return l.lanes().withLane(ctx, b.Run.Lane, func(tx pgx.Tx, lane Lane) error {
		err := tx.QueryRow(ctx, `
			UPDATE drumbeat.batches SET revision = revision + 1
			WHERE id = $1 AND generation = $2 AND revision = $3 AND state = $4 AND coalesce(call_id, '') = $5
			RETURNING id`, b.ID, b.Generation, b.revision, b.State, b.Call.ID).Scan(nil)
		if err != nil {
			return guarded(err)
		}
		return do(tx, lane)
	})
}

// Part is some of a batch's members and the state that they move to.
type Part struct {
	UserIDs []string
	State   State
	Reason  string
	// A part that is to wait does so until NotBefore, or until its Domain's pace allows a call.
	NotBefore time.Time
	Domain    string
	Deferred  bool
	// Locale is the translation that a part in SetAside gets, and CallLimit, if set, is the most that its call can carry.
	Locale    string
	CallLimit int

	attempts int
	joinable bool
}

const splitSQL = `
	WITH rest AS (
		UPDATE drumbeat.batches SET user_ids = drumbeat.without(user_ids, $2), size = size - cardinality($2)
		WHERE id = $1 RETURNING *)
	INSERT INTO drumbeat.batches (run_id, state, size, user_ids, low_id, high_id, call_id, call_account, called_at, account, variant)
	SELECT run_id, 'waiting', cardinality($2), $2, $3, $4, call_id, call_account, called_at, account, variant FROM rest
	RETURNING id`

// Only a sent or unknown batch keeps its call, and an unknown one is due for a look-up at once. The holdout's time is when its call would have been.
const moveSQL = `
	UPDATE drumbeat.batches SET state = $2, reason = nullif($3, ''), attempts = $4, not_before = greatest($5::timestamptz, 'epoch'),
		claimed_ids = NULL, suspects = 0, domain = $7, deferred = $8, locale = CASE WHEN $9 THEN $10 END,
		call_id = CASE WHEN $2 IN ('sent', 'unknown') THEN call_id END,
		called_at = CASE WHEN $3 = 'holdout' THEN $6::timestamptz ELSE called_at END,
		due_at = CASE WHEN $2 = 'unknown' THEN $6::timestamptz END,
		closed_at = CASE WHEN $2 <> 'waiting' THEN $6::timestamptz END
	WHERE id = $1`

// move gives a part of a locked batch its new state, in a row of its own unless
// it is all that is left. It returns the members that stay behind.
func (l Batches) move(ctx context.Context, tx pgx.Tx, b *Batch, members []string, part Part) (left []string, err error) {
	id, now := b.ID, l.now()
	left = without(members, part.UserIDs)
	if len(left) != len(members)-len(part.UserIDs) {
		return nil, fmt.Errorf("batch %d: the part to be %s is not among its members", b.ID, part.State)
	}
	if len(left) > 0 {
		low, high := bounds(part.UserIDs)
		if err := tx.QueryRow(ctx, splitSQL, b.ID, part.UserIDs, low, high).Scan(&id); err != nil {
			return nil, err
		}
	}
	err = exec(ctx, tx, moveSQL, id, part.State, clean(part.Reason), part.attempts, part.NotBefore, now, part.Domain, part.Deferred, part.joinable, part.Locale)
	if err == nil && part.State == Sent {
		err = l.addEvents(ctx, tx, b.Run, part.UserIDs, now)
	}
	return left, err
}

// moveAll is move for all the members that are left, which the part lists.
func (l Batches) moveAll(ctx context.Context, tx pgx.Tx, b *Batch, part Part) error {
	_, err := l.move(ctx, tx, b, part.UserIDs, part)
	return err
}

// The reasons of people who are sent.
const (
	ReasonAccepted   = tally.Accepted
	ReasonFoundInLog = "found_in_log"
	ReasonAssumed    = "assumed_sent"
)

// The reasons of people who are pending, and kept waiting by a rule.
const (
	ReasonQuietHours = "quiet_hours"
	ReasonDomainPace = "domain_pace"
	ReasonCanary     = "canary"
	ReasonTestWait   = "test_wait"
)

const reasonSenderStopped = "the sender stopped before it had recorded an answer"
