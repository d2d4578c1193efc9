package ledger

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Dead letters of one kind and queue that come within this time of each other are one incident.
const deadLetterGap = 15 * time.Minute

// DeadLetter is a message that a queue gave up on.
type DeadLetter struct {
	// Queue is the label of the queue that it came from.
	Queue        string
	MessageID    string
	Body         string
	ReceiveCount int
}

type letterKind string

const (
	// The batch has failed for good, and a person must decide.
	letterFailed letterKind = "failed"
	// The work never got done, and is offered again.
	letterRetried letterKind = "retried"
	// The ledger had moved on, so there is nothing to tell.
	letterStale      letterKind = "stale"
	letterUnreadable letterKind = "unreadable"
)

// filedLetter is a dead letter with what the ledger knows of it.
type filedLetter struct {
	notice.DeadLetter
	key       string
	kind      letterKind
	lastError string
}

// read returns the letter as far as its body describes it, and its ticket. Any error is the body's.
func (d DeadLetter) read() (filedLetter, Ticket, error) {
	f := filedLetter{DeadLetter: notice.DeadLetter{Queue: d.Queue, Body: d.Body, ReceiveCount: d.ReceiveCount}, key: d.MessageID}
	t, err := ParseTicket(d.Body)
	if err == nil {
		f.Run.ID, f.Batch, f.People, f.Single, f.Crawl = t.RunID, t.BatchID, len(t.UserIDs), t.SingleID != 0, t.Crawl
	}
	return f, t, err
}

// Unfiled is the notice of a dead letter that could not be filed.
func (d DeadLetter) Unfiled(cause error) notice.Notice {
	f, _, _ := d.read() // a body that is no ticket is shown as it is
	return f.Unfiled(clean(cause.Error()))
}

// File stores a dead letter, puts its work right, and tells Slack if
// it is the first of an incident. Filing one again changes nothing.
func (l DeadLetters) File(ctx context.Context, letter DeadLetter) error {
	f, ticket, err := letter.read()
	storeAs := func(kind letterKind, lastError string) error {
		f.kind, f.lastError = kind, lastError
		return l.inTx(ctx, func(tx pgx.Tx) error { return l.store(ctx, tx, f) })
	}
	switch {
	case err != nil:
		return l.FileUnreadable(ctx, letter, err)
	case ticket.PlanID != 0:
		return storeAs(letterStale, "") // the tick asks again, and the plan's page says if it gives up
	case ticket.RunID == 0:
		// The tick asks again for a single message, until it expires, and for the crawler.
		f.Batch = 0
		return storeAs(letterRetried, f.HandlerFailed())
	}
	var lane string
	var state RunState
	err = l.pool.QueryRow(ctx, `
		SELECT campaign, lane, state FROM drumbeat.runs r
		WHERE id = $1 AND ($2::bigint = 0 OR EXISTS (SELECT FROM drumbeat.batches WHERE id = $2 AND run_id = r.id))`,
		ticket.RunID, ticket.BatchID).Scan(&f.Run.Campaign, &lane, &state)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		f.Run.ID, f.Batch = 0, 0
		return storeAs(letterUnreadable, "this ledger has no such run or batch")
	case err != nil:
		return err
	case ticket.BatchID == 0 && state == RunExtracting:
		return storeAs(letterRetried, f.HandlerFailed())
	case ticket.BatchID == 0:
		return storeAs(letterStale, "")
	}
	return l.lanes().withLane(ctx, lane, func(tx pgx.Tx, _ Lane) error {
		b, err := l.batches().lockBatch(ctx, tx, ticket.BatchID)
		if err != nil {
			return err
		}
		if b.Generation != ticket.Generation || b.State != Queued && b.State != Failed {
			f.kind = letterStale
			return l.store(ctx, tx, f)
		}
		return l.fileBatchLetter(ctx, tx, f.DeadLetter, b)
	})
}

// FileUnreadable is File for a message that its own consumer cannot read, and that is not meant to be a ticket.
func (l DeadLetters) FileUnreadable(ctx context.Context, d DeadLetter, why error) error {
	f := filedLetter{notice.DeadLetter{Queue: d.Queue, Body: d.Body, ReceiveCount: d.ReceiveCount}, d.MessageID, letterUnreadable, why.Error()}
	return l.inTx(ctx, func(tx pgx.Tx) error { return l.store(ctx, tx, f) })
}

// fileBatchLetter files the dead letter of a locked batch that is failed or queued.
func (l DeadLetters) fileBatchLetter(ctx context.Context, tx pgx.Tx, letter notice.DeadLetter, b *Batch) error {
	letter.Run, letter.Batch, letter.People = b.Run.notice(), b.ID, len(b.Members)
	f := filedLetter{letter, Ticket{BatchID: b.ID, Generation: b.Generation}.DeduplicationID(), letterFailed, b.LastError}
	if b.State == Failed {
		return cmp.Or(exec(ctx, tx, `UPDATE drumbeat.batches SET due_at = NULL WHERE id = $1`, b.ID), l.store(ctx, tx, f))
	}
	f.lastError = cmp.Or(b.LastError, f.HandlerFailed())
	left, err := l.batches().abandonCall(ctx, tx, b, f.lastError)
	if err != nil {
		return err
	}
	rest := b.afterDeadLetter(f.lastError, f.HandlerFailed(), l.options.MaxAttempts)
	if len(left) == 0 || rest.State == Waiting {
		f.kind = letterRetried
	}
	if len(left) > 0 {
		f.People, rest.UserIDs = len(left), left
		err = l.batches().moveAll(ctx, tx, b, rest)
	}
	return cmp.Or(err, l.store(ctx, tx, f))
}

// afterDeadLetter returns what becomes of a queued batch whose ticket was dead-lettered, which costs it an attempt.
// reason is the batch's last error, or handlerFailed if it has none.
func (b *Batch) afterDeadLetter(reason, handlerFailed string, maxAttempts int) Part {
	attempts := b.Attempts + 1
	switch {
	case attempts < maxAttempts:
		return Part{State: Waiting, Reason: reason, attempts: attempts}
	case b.HasFurther && reason != handlerFailed:
		// A further account may still take it. Storing handlerFailed marks it, so that a second letter in a row fails it.
		return Part{State: Waiting, Reason: handlerFailed, attempts: maxAttempts - 1}
	}
	return Part{State: Failed, Reason: reason, attempts: attempts}
}

// Only those that need a person stay open, and closing them ends their incident.
const fileSQL = `
	INSERT INTO drumbeat.dead_letters (key, queue, kind, run_id, batch_id, receive_count, error, body, received_at, closed_at, told)
	VALUES ($1, $2, $3, nullif($4::bigint, 0), nullif($5::bigint, 0), $6, nullif($7, ''),
		CASE WHEN $3 = 'unreadable' THEN $8 END, $9,
		CASE WHEN $3 IN ('retried', 'stale') THEN $9::timestamptz END,
		$3 = 'stale' OR NOT EXISTS (SELECT FROM drumbeat.dead_letters
			WHERE received_at > $10 AND queue = $2 AND kind = $3 AND (closed_at IS NULL OR kind = 'retried')))
	ON CONFLICT (key) DO NOTHING
	RETURNING told`

func (l DeadLetters) store(ctx context.Context, tx pgx.Tx, f filedLetter) error {
	// Of two letters that are filed at once, only one may count as the first.
	if err := exec(ctx, tx, `SELECT pg_advisory_xact_lock(hashtext('drumbeat.dead_letters'), 0)`); err != nil {
		return err
	}
	now, lastError := l.now(), clean(f.lastError)
	var first bool
	err := tx.QueryRow(ctx, fileSQL, f.key, f.Queue, f.kind, f.Run.ID, f.Batch, f.ReceiveCount, lastError,
		postgres.Storable(f.Body), now, now.Add(-deadLetterGap)).Scan(&first)
	switch {
	case err != nil || !first || f.kind == letterStale:
		return wrap(noRowsAs(nil, err), "store the dead letter")
	case f.kind == letterUnreadable:
		return l.tell(ctx, tx, f.Unreadable(lastError))
	}
	return l.tell(ctx, tx, f.Filed(lastError, f.kind == letterRetried))
}

const closeLettersSQL = `
	UPDATE drumbeat.dead_letters SET closed_at = $2, told = true WHERE closed_at IS NULL AND ($1::bigint = 0 OR run_id = $1)`

// Resolve closes a run's dead letters, or with run ID 0 all of them, and sends nothing. It returns how many.
func (l DeadLetters) Resolve(ctx context.Context, runID int64) (int64, error) {
	tag, err := l.pool.Exec(ctx, closeLettersSQL, runID, l.now())
	return tag.RowsAffected(), wrap(err, "close dead letters")
}

const countLettersSQL = `
	WITH counted AS (
		UPDATE drumbeat.dead_letters SET told = true
		WHERE NOT told AND (queue, kind) IN (
			SELECT queue, kind FROM drumbeat.dead_letters WHERE NOT told
			GROUP BY 1, 2 HAVING max(received_at) <= $1 OR min(received_at) <= $2)
		RETURNING queue, kind, run_id)
	SELECT queue, count(*), kind = 'unreadable', kind = 'retried', array_remove(array_agg(DISTINCT run_id), NULL)
	FROM counted GROUP BY queue, kind ORDER BY queue, kind`

// Summarise tells Slack how many more an incident had, once it is over or has gone on for hours.
func (l DeadLetters) Summarise(ctx context.Context) error {
	now := l.now()
	return l.inTx(ctx, func(tx pgx.Tx) error {
		incidents := query[notice.MoreLetters](ctx, tx, countLettersSQL, now.Add(-deadLetterGap), now.Add(-6*time.Hour))
		return incidents.each(func(more notice.MoreLetters) error { return l.tell(ctx, tx, more.Notice()) })
	})
}
