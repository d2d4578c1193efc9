package ledger

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// Skips lists people who are not to be sent to, each with a reason.
type Skips struct {
	UserIDs, Reasons []string
}

// Add skips one more.
func (s *Skips) Add(userID, reason string) {
	s.UserIDs, s.Reasons = append(s.UserIDs, userID), append(s.Reasons, reason)
}

// split returns the people with one reason, and the others.
func (s Skips) split(reason string) (matching []string, others Skips) {
	for i, id := range s.UserIDs {
		if s.Reasons[i] == reason {
			matching = append(matching, id)
		} else {
			others.Add(id, s.Reasons[i])
		}
	}
	return matching, others
}

// skipSQL is the assignments that skip the people in $2 for the reasons in $3, at $4.
const skipSQL = `
	size = size - coalesce(cardinality($2::text[]), 0), skipped = b.skipped + coalesce(cardinality($2), 0),
	skipped_ids = skipped_ids || $2, skipped_reasons = skipped_reasons || $3::text[],
	skipped_at = CASE WHEN $2 IS NULL THEN skipped_at ELSE $4 END`

// SetAside records skips, and splits off those who must wait or have failed, when no call is to go with it.
func (l Batches) SetAside(ctx context.Context, b *Batch, skips Skips, parts []Part) error {
	// The holdout gets a row of its own, as those who are sent to do, so that both are counted alike.
	if heldOut, others := skips.split(message.Holdout); len(heldOut) > 0 {
		skips, parts = others, append(slices.Clip(parts), Part{UserIDs: heldOut, State: Skipped, Reason: message.Holdout})
	}
	return l.withBatch(ctx, b, func(tx pgx.Tx, _ Lane) error {
		if len(skips.UserIDs) == len(b.Members) && len(slices.Compact(slices.Clone(skips.Reasons))) == 1 {
			// One reason for them all needs no list.
			return l.moveAll(ctx, tx, b, Part{UserIDs: b.Members, State: Skipped, Reason: skips.Reasons[0]})
		}
		err := exec(ctx, tx, `UPDATE drumbeat.batches b SET `+skipSQL+` WHERE id = $1`, b.ID, skips.UserIDs, skips.Reasons, l.now())
		if err != nil {
			return err
		}
		left := without(b.Members, skips.UserIDs)
		if len(left) == 0 {
			return l.moveAll(ctx, tx, b, Part{State: Skipped})
		}
		for _, part := range parts {
			if part.State != Waiting {
				left, err = l.move(ctx, tx, b, left, part)
			} else {
				left, err = l.keepWaiting(ctx, tx, b, left, part)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// joinSQL fills the smallest batch that waits for the same thing with the leading people of $2, up to a size of $7.
// Within a generation members only leave, so that batch gets a new one.
const joinSQL = `
	WITH open AS (
		SELECT id, ($2::text[])[:$7 - size] AS joining FROM drumbeat.batches
		WHERE run_id = $3 AND state = 'waiting' AND not_before = greatest($4::timestamptz, 'epoch') AND domain = $8 AND locale = $9
			AND size < $7 AND reason = $10 AND variant = $11 AND call_id IS NULL
		ORDER BY size LIMIT 1
	), joined AS (
		UPDATE drumbeat.batches b SET user_ids = user_ids || joining, size = size + cardinality(joining), generation = generation + 1,
			low_id = least(low_id, $5), high_id = greatest(high_id, $6)
		FROM open WHERE b.id = open.id AND b.state = 'waiting' RETURNING joining
	), rest AS (
		UPDATE drumbeat.batches SET user_ids = drumbeat.without(user_ids, joining), size = size - cardinality(joining) FROM joined WHERE id = $1)
	SELECT coalesce((SELECT cardinality(joining) FROM joined), 0)`

// The lane's row lists the domains that a release must look for.
const listDomainSQL = `
	UPDATE drumbeat.lanes SET domain_calls = jsonb_build_object($2::text, '{}'::jsonb) || domain_calls WHERE name = $1 AND NOT domain_calls ? $2`

// keepWaiting is move for a part that is to wait. Those who wait for the same morning or
// domain, and get the same translation, are put together, so that they come back as full calls.
func (l Batches) keepWaiting(ctx context.Context, tx pgx.Tx, b *Batch, members []string, part Part) (left []string, err error) {
	if part.Domain != "" {
		if err := exec(ctx, tx, listDomainSQL, b.Run.Lane, part.Domain); err != nil {
			return nil, err
		}
	}
	joined, err := l.join(ctx, tx, b, part)
	if err != nil {
		return nil, err
	}
	members, part.UserIDs = without(members, part.UserIDs[:joined]), part.UserIDs[joined:]
	switch {
	case len(members) == 0:
		return nil, l.moveAll(ctx, tx, b, Part{State: Skipped}) // the row stays, for those that it has skipped
	case len(part.UserIDs) == 0:
		return members, nil
	}
	part.joinable = true
	return l.move(ctx, tx, b, members, part)
}

// join returns how many of the part's leading people it has moved to a batch that is waiting already.
func (l Batches) join(ctx context.Context, tx pgx.Tx, b *Batch, part Part) (joined int, err error) {
	full := l.options.BatchSize
	if part.CallLimit > 0 {
		full = min(full, part.CallLimit)
	}
	// A part that is nearly full is left whole, or one skip would have every later batch rewritten.
	if 10*len(part.UserIDs) > 9*full {
		return 0, nil
	}
	low, high := bounds(part.UserIDs)
	err = tx.QueryRow(ctx, joinSQL, b.ID, part.UserIDs, b.Run.ID, part.NotBefore, low, high, full, part.Domain, part.Locale, part.Reason, b.Variant).Scan(&joined)
	return joined, err
}
