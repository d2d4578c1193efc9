package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
)

// Answer is all that follows from one call. The zero value undoes the claim.
type Answer struct {
	// Closed are those in the call who are now sent, failed or unknown, or wait for a retry of their own. The rest stay queued.
	Closed []Part
	// Reason is the provider's words for whatever went wrong.
	Reason string
	// Retry costs the rest an attempt, and has them wait for the retry delay.
	Retry bool
	// Spared are members whom the call's trouble does not concern. With Retry they go on in a batch of their own, at no cost.
	Spared []string
	// Unconfirmed keeps the call, to be looked up before the retry.
	Unconfirmed bool
	// Suspects is how many leading members include a refused address.
	Suspects int

	// Fault counts towards an outage as a lost batch does, even if some were sent.
	Fault bool
	Hold  *Hold
	// CallLimit, if set, makes the account's calls smaller.
	CallLimit int
	// SizeLimit, if set, is the run's new one.
	SizeLimit *SizeLimit
	// Refusals, if set, changes the breaker's counts.
	Refusals *RefusalChange
	// PauseRun is for a fault of the campaign. An account that stands in is passed over instead.
	PauseRun bool
}

// Record ends a claim, or the look-up of an unconfirmed call, with its answer. It reports whether any members may still be queued.
func (l Batches) Record(ctx context.Context, b *Batch, a Answer) (open bool, err error) {
	accepted := len(a.Closed) == 1 && a.Closed[0].State == Sent && len(a.Closed[0].UserIDs) == len(b.Claimed())
	usual := accepted && b.State == Sending && !b.Account.Suspect() && !b.Account.FailedOver && a.SizeLimit == nil && a.Refusals == nil
	switch {
	case usual && b.claimedIDs == nil:
		err = l.recordAllSent(ctx, b)
	case usual:
		open, err = true, l.recordPartSent(ctx, b, a.Suspects)
	default:
		err = l.withBatch(ctx, b, func(tx pgx.Tx, lane Lane) (err error) {
			open, err = l.recordOnBatch(ctx, tx, b, a)
			return cmp.Or(err, l.noteAnswer(ctx, tx, b, a), l.recordOnAccount(ctx, tx, lane, b, a), l.recordOnRun(ctx, tx, b, a))
		})
	}
	if errors.Is(err, ErrStale) && accepted {
		return true, l.recordLateAcceptance(ctx, b)
	}
	return open, wrap(err, "record the answer for batch %d", b.ID)
}

// announceSentSQL ends a statement that has the table sent. It gives the events in $5 to the destinations in $4.
const announceSentSQL = `events AS (
		INSERT INTO drumbeat.outbox (destination, payload)
		SELECT destination, payload FROM sent, unnest($4::text[]) destination, unnest($5::text[]) payload)
	SELECT id FROM sent`

const allSentSQL = `
	WITH sent AS (
		UPDATE drumbeat.batches SET state = 'sent', reason = 'accepted', revision = revision + 1, due_at = NULL, closed_at = $3
		WHERE id = $1 AND state = 'sending' AND call_id = $2
		RETURNING id
	), ` + announceSentSQL

// recordAllSent is the usual case, in one statement that leaves the lane unlocked.
func (l Batches) recordAllSent(ctx context.Context, b *Batch) error {
	now := l.now()
	return guarded(l.prepared().QueryRow(ctx, allSentSQL, b.ID, b.Call.ID, now, l.options.Events, l.sentEvents(b.Run, b.Members, now)).Scan(nil))
}

// The lane is locked because whoever looks for a person's batch under that lock would not see the new row.
const partSentSQL = `
	WITH lane AS (
		SELECT FROM drumbeat.lanes WHERE name = $6 FOR NO KEY UPDATE
	), rest AS (
		UPDATE drumbeat.batches SET user_ids = drumbeat.without(user_ids, $7), size = size - cardinality($7), state = 'queued', revision = revision + 1,
			reason = NULL, attempts = 0, suspects = $11, not_before = 'epoch', due_at = $12, call_id = NULL, claimed_ids = NULL
		FROM lane WHERE id = $1 AND state = 'sending' AND call_id = $2
		RETURNING run_id, call_account, called_at, account, variant
	), sent AS (
		INSERT INTO drumbeat.batches (run_id, call_account, called_at, account, variant, state, reason, size, user_ids, low_id, high_id, attempts, call_id, closed_at)
		SELECT rest.*, 'sent', 'accepted', cardinality($7), $7, $8, $9, $10, $2, $3 FROM rest
		RETURNING id
	), ` + announceSentSQL

// recordPartSent is the usual case where a call takes fewer people than a batch has. In one statement, they get a row of their own and the rest are queued again.
func (l Batches) recordPartSent(ctx context.Context, b *Batch, suspects int) error {
	now := l.now()
	low, high := bounds(b.claimedIDs)
	return guarded(l.prepared().QueryRow(ctx, partSentSQL, b.ID, b.Call.ID, now, l.options.Events, l.sentEvents(b.Run, b.claimedIDs, now),
		b.Run.Lane, b.claimedIDs, low, high, b.Attempts+1, suspects, now.Add(l.options.LostAfter)).Scan(nil))
}

func (l Batches) noteAnswer(ctx context.Context, tx pgx.Tx, b *Batch, a Answer) error {
	what := words.Batch(b.ID, len(b.Claimed()))
	switch {
	case b.State == Sending && a.Reason != "" && b.Account.Probing:
		return l.note(ctx, tx, b.Run, "try while held", &b.Call.At, what+": "+a.Reason)
	case b.State == Sending && a.Reason != "":
		return l.note(ctx, tx, b.Run, fmt.Sprint("attempt ", b.Attempts+1), &b.Call.At, what+": "+a.Reason)
	case b.State != Sending && len(a.Closed) > 0:
		return l.note(ctx, tx, b.Run, "looked up", nil, fmt.Sprintf("%s: %s", what, a.Closed[0].State))
	}
	return nil
}

const requeueSQL = `
	UPDATE drumbeat.batches SET state = 'queued', reason = nullif($2, ''), attempts = $3, suspects = $4,
		not_before = $5, due_at = $6,
		call_id = CASE WHEN $7::text[] IS NOT NULL THEN call_id END,
		claimed_ids = CASE WHEN cardinality($7) < size THEN $7 END
	WHERE id = $1`

func (l Batches) recordOnBatch(ctx context.Context, tx pgx.Tx, b *Batch, a Answer) (open bool, err error) {
	// A probe costs no attempt, and an unconfirmed call has cost one already.
	cost := 0
	if b.State == Sending && !b.Account.Probing {
		cost = 1
	}
	left, unanswered, attempts := b.Members, b.Claimed(), b.Attempts
	if a.Retry && len(a.Spared) > 0 {
		if left, err = l.move(ctx, tx, b, left, Part{UserIDs: a.Spared, State: Waiting, attempts: b.Attempts}); err != nil {
			return false, err
		}
	}
	for _, part := range a.Closed {
		part.attempts = b.Attempts + cost
		left, err = l.move(ctx, tx, b, left, part)
		if err != nil {
			return false, err
		}
		unanswered = without(unanswered, part.UserIDs)
		if part.State == Sent {
			attempts = 0
		}
	}
	if len(left) == 0 {
		return false, nil
	}
	notBefore := time.Unix(0, 0)
	if a.Retry {
		attempts = b.Attempts + cost
		notBefore = l.now().Add(l.options.RetryDelay)
	}
	if !a.Unconfirmed {
		unanswered = nil
	}
	if a.Reason == "" && attempts > 0 {
		a.Reason = b.LastError
	}
	return true, exec(ctx, tx, requeueSQL, b.ID, clean(a.Reason), attempts, a.Suspects, notBefore, later(l.now(), notBefore).Add(l.options.LostAfter), unanswered)
}

func (l Batches) recordOnAccount(ctx context.Context, tx pgx.Tx, lane Lane, b *Batch, a Answer) error {
	closedAs := func(state State) int {
		return slices.IndexFunc(a.Closed, func(p Part) bool { return p.State == state })
	}
	account, wasProbe := b.Account, b.State == Sending && b.Account.Probing
	if b.State != Sending { // a look-up says something of the account that took the call
		account = lane.Healths().account(b.Call.Via, b.Accounts, l.now())
	}
	return l.lanes().changeHealth(ctx, tx, lane, account, func(c *healthChange) (err error) {
		if a.Fault {
			err = c.addFault(faultOfLoss, a.Reason)
		} else if closedAs(Sent) >= 0 {
			err = c.countSuccess(wasProbe)
		} else if lost := closedAs(Unknown); lost >= 0 {
			err = c.addFault(faultOfLoss, a.Closed[lost].Reason)
		} else if a.Retry && b.Attempts == 0 && !wasProbe {
			err = c.addFault(faultOfRetry, a.Reason)
		}
		if err == nil && a.Hold != nil {
			err = c.hold(*a.Hold)
		}
		if err == nil && a.CallLimit > 0 {
			err = c.limitCalls(a.CallLimit, clean(a.Reason))
		}
		return err
	})
}

func (l Batches) recordOnRun(ctx context.Context, tx pgx.Tx, b *Batch, a Answer) (err error) {
	if a.Refusals != nil {
		err = l.runs().countRefusals(ctx, tx, b.Run, *a.Refusals)
	}
	if err == nil && a.SizeLimit != nil {
		err = l.runs().limitSize(ctx, tx, b.Run, *a.SizeLimit, clean(a.Reason))
	}
	if err == nil && a.PauseRun {
		err = l.runs().refuse(ctx, tx, b, "the provider refused the message: "+a.Reason)
	}
	return err
}

// recordLateAcceptance takes an answer that came after the sweep had given the claim up.
func (l Batches) recordLateAcceptance(ctx context.Context, b *Batch) error {
	const unsettledSQL = `SELECT id FROM drumbeat.batches WHERE due_at IS NOT NULL AND state = 'unknown' AND call_id = $1`
	return query[idRow](ctx, l.pool, unsettledSQL, b.Call.ID).each(func(batch idRow) error {
		return l.Settle(ctx, Unsettled{ID: batch.ID, Run: b.Run, Call: b.Call}, Settlement{State: Sent, Reason: ReasonAccepted})
	})
}

// Fail gives up on a batch that has had its last attempt.
func (l Batches) Fail(ctx context.Context, b *Batch) error {
	return l.withBatch(ctx, b, func(tx pgx.Tx, _ Lane) error {
		return cmp.Or(
			l.moveAll(ctx, tx, b, Part{UserIDs: b.Members, State: Failed, Reason: b.LastError, attempts: b.Attempts}),
			// The run stays open until the dead letter arrives, or the sweep finds it lost.
			exec(ctx, tx, `UPDATE drumbeat.batches SET due_at = $2 WHERE id = $1`, b.ID, l.now().Add(l.options.LostAfter)),
			l.note(ctx, tx, b.Run, "failed", nil, words.Batch(b.ID, len(b.Members))))
	})
}

// SNS takes 256 KiB. Only long IDs that are full of escapes come near it.
const maxEventBytes = 250 << 10

type sentEvent struct {
	EventID  string    `json:"event_id"`
	Type     string    `json:"type"`
	Campaign string    `json:"campaign"`
	RunID    int64     `json:"run_id"`
	Channel  string    `json:"channel"`
	UserIDs  []string  `json:"user_ids"`
	SentAt   time.Time `json:"sent_at"`
}

func (l Batches) sentEvents(run Run, userIDs []string, at time.Time) []string {
	if len(l.options.Events) == 0 {
		return nil
	}
	if slices.ContainsFunc(userIDs, IsForgotten) {
		userIDs = slices.DeleteFunc(slices.Clone(userIDs), IsForgotten)
	}
	event, _ := json.Marshal(sentEvent{ // strings, numbers and a present time always encode
		EventID: "evt_" + rand.Text(), Type: "batch.sent", Campaign: run.Campaign,
		RunID: run.ID, Channel: run.Lane, UserIDs: userIDs, SentAt: at.UTC().Truncate(time.Microsecond),
	})
	if half := len(userIDs) / 2; len(event) > maxEventBytes {
		return append(l.sentEvents(run, userIDs[:half], at), l.sentEvents(run, userIDs[half:], at)...)
	}
	return []string{string(event)}
}

func (l Batches) addEvents(ctx context.Context, tx pgx.Tx, run Run, userIDs []string, at time.Time) error {
	for _, event := range l.sentEvents(run, userIDs, at) {
		for _, to := range l.options.Events {
			if err := outbox.Add(ctx, tx, to, event); err != nil {
				return err
			}
		}
	}
	return nil
}
