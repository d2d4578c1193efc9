package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
)

// Fail gives up on a batch that has had its last attempt.
func (l Batches) Fail(ctx context.Context, b *Batch) error {
	return l.withBatch(ctx, b, func(tx pgx.Tx, lane Lane) error {
		if _, err := l.move(ctx, tx, b, b.Members, Part{UserIDs: b.Members, State: Failed, Reason: b.LastError, attempts: b.Attempts}); err != nil {
			return err
		}
		// The run stays open until the dead letter arrives, or the sweep finds it lost.
		if err := setDue(ctx, tx, b.ID, l.now().Add(l.options.LostAfter)); err != nil {
			return err
		}
		if err := l.note(ctx, tx, b.Run, "failed", time.Time{}, words.Batch(b.ID, len(b.Members))); err != nil {
			return err
		}
		return l.lanes().countFault(ctx, tx, lane, b.LastError)
	})
}

func setDue(ctx context.Context, tx pgx.Tx, batchID int64, at time.Time) error {
	_, err := tx.Exec(ctx, `UPDATE drumbeat.batches SET due_at = $2 WHERE id = $1`, batchID, at)
	return err
}

// abandonCall makes a locked batch's call unknown, if it has one, and leaves any other members waiting.
func (l Batches) abandonCall(ctx context.Context, tx pgx.Tx, b *Batch, reason string) (left []string, err error) {
	if b.Call.ID == "" {
		return b.Members, nil
	}
	part := Part{UserIDs: b.Claimed(), State: Unknown, Reason: reason, attempts: b.Attempts}
	if b.State == Sending && !b.Lane.Probing {
		part.attempts++
	}
	if err := l.note(ctx, tx, b.Run, "unknown", b.Call.At, words.Batch(b.ID, len(part.UserIDs))+": "+reason); err != nil {
		return nil, err
	}
	left, err = l.move(ctx, tx, b, b.Members, part)
	if err != nil || len(left) == 0 {
		return nil, err
	}
	_, err = l.move(ctx, tx, b, left, Part{UserIDs: left, State: Waiting, Reason: b.LastError, attempts: b.Attempts})
	return left, err
}
