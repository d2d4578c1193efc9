package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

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

const senderFailed = "the sender could not handle the message; see its log"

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
	DeadLetter
	key       string
	kind      letterKind
	run       Run
	batchID   int64
	people    int
	lastError string
	crawl     bool
}

// File stores a dead letter, puts its work right, and tells Slack if
// it is the first of an incident. Filing one again changes nothing.
func (l DeadLetters) File(ctx context.Context, letter DeadLetter) error {
	unreadable := func(why error) error {
		return l.inTx(ctx, func(tx pgx.Tx) error {
			return l.store(ctx, tx, filedLetter{DeadLetter: letter, key: letter.MessageID, kind: letterUnreadable, lastError: why.Error()})
		})
	}
	ticket, err := ParseTicket(letter.Body)
	if err != nil {
		return unreadable(err)
	}
	if ticket.RunID == 0 {
		// The tick asks again for a single message, until it expires, and for the crawler.
		filed := filedLetter{DeadLetter: letter, key: letter.MessageID, kind: letterRetried, crawl: ticket.Crawl}
		filed.lastError = senderFailed
		if ticket.Crawl {
			filed.lastError = "the crawler could not work; see its log"
		}
		return l.inTx(ctx, func(tx pgx.Tx) error { return l.store(ctx, tx, filed) })
	}
	run := Run{ID: ticket.RunID}
	var state RunState
	err = l.pool.QueryRow(ctx, `
		SELECT campaign, lane, state FROM drumbeat.runs r
		WHERE id = $1 AND ($2::bigint = 0 OR EXISTS (SELECT FROM drumbeat.batches WHERE id = $2 AND run_id = r.id))`,
		run.ID, ticket.BatchID).Scan(&run.Campaign, &run.Lane, &state)
	if errors.Is(err, pgx.ErrNoRows) {
		return unreadable(errors.New("this ledger has no such run or batch"))
	} else if err != nil {
		return err
	}
	return l.lanes().withLane(ctx, run.Lane, func(tx pgx.Tx, _ Lane) error {
		filed := filedLetter{DeadLetter: letter, key: letter.MessageID, kind: letterStale, run: run, batchID: ticket.BatchID}
		if ticket.BatchID == 0 {
			if state == RunExtracting {
				filed.kind, filed.lastError = letterRetried, "the extractor could not handle the message"
			}
			return l.store(ctx, tx, filed)
		}
		b, err := l.batches().lockBatch(ctx, tx, ticket.BatchID)
		if err != nil {
			return err
		}
		if b.Generation != ticket.Generation || b.State != Queued && b.State != Failed {
			return l.store(ctx, tx, filed)
		}
		return l.fileBatchLetter(ctx, tx, letter, b)
	})
}

// fileBatchLetter files the dead letter of a locked batch that is failed or queued.
func (l DeadLetters) fileBatchLetter(ctx context.Context, tx pgx.Tx, letter DeadLetter, b *Batch) error {
	filed := filedLetter{
		DeadLetter: letter, key: Ticket{BatchID: b.ID, Generation: b.Generation}.DeduplicationID(),
		kind: letterFailed, run: b.Run, batchID: b.ID, people: len(b.Members), lastError: b.LastError,
	}
	if b.State == Failed {
		if _, err := tx.Exec(ctx, `UPDATE drumbeat.batches SET due_at = NULL WHERE id = $1`, b.ID); err != nil {
			return err
		}
		return l.store(ctx, tx, filed)
	}
	if filed.lastError == "" {
		filed.lastError = senderFailed
	}
	left, err := l.batches().abandonCall(ctx, tx, b, filed.lastError)
	if err != nil {
		return err
	}
	rest := Part{UserIDs: left, State: Failed, Reason: filed.lastError, attempts: b.Attempts + 1}
	if len(left) == 0 || rest.attempts < l.options.MaxAttempts {
		filed.kind, rest.State = letterRetried, Waiting
	}
	if len(left) > 0 {
		filed.people = len(left)
		if _, err := l.batches().move(ctx, tx, b, left, rest); err != nil {
			return err
		}
	}
	return l.store(ctx, tx, filed)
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
	// Two letters filed at once must not both think themselves the first.
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('drumbeat.dead_letters'), 0)`); err != nil {
		return err
	}
	now := l.now()
	f.lastError = clean(f.lastError)
	var first bool
	err := tx.QueryRow(ctx, fileSQL, f.key, f.Queue, f.kind, f.run.ID, f.batchID, f.ReceiveCount, f.lastError,
		postgres.Storable(f.Body), now, now.Add(-deadLetterGap)).Scan(&first)
	if errors.Is(err, pgx.ErrNoRows) || err == nil && (!first || f.kind == letterStale) {
		return nil
	} else if err != nil {
		return fmt.Errorf("store the dead letter: %w", err)
	}
	return l.tell(ctx, tx, f.notice())
}

const closeLettersSQL = `
	UPDATE drumbeat.dead_letters SET closed_at = $2, told = true WHERE closed_at IS NULL AND ($1::bigint = 0 OR run_id = $1)`

// Resolve closes a run's dead letters, or with run ID 0 all of them, and sends nothing. It returns how many.
func (l DeadLetters) Resolve(ctx context.Context, runID int64) (int64, error) {
	tag, err := l.pool.Exec(ctx, closeLettersSQL, runID, l.now())
	if err != nil {
		return 0, fmt.Errorf("close dead letters: %w", err)
	}
	return tag.RowsAffected(), nil
}
