package ledger

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5"
)

// ErrMoreThanAgreed is what CancelAtMost returns when it leaves the run as it was.
var ErrMoreThanAgreed = errors.New("nothing was cancelled, because more people are pending than you agreed to")

// Cancel skips everyone who is still pending. A call in flight ends as it will.
func (l Runs) Cancel(ctx context.Context, run Run) error {
	return l.CancelAtMost(ctx, run, math.MaxInt64)
}

// CancelAtMost is Cancel for somebody who agreed to a number of people. They are counted with the run locked, so no redrive can add to them.
func (l Runs) CancelAtMost(ctx context.Context, run Run, agreed int64) error {
	return l.withRun(ctx, run, func(tx pgx.Tx, r lockedRun) error {
		if r.state == RunCancelled {
			return nil
		} else if !r.state.inProgress() {
			return wrongState(r, "cancel")
		}
		var pending int64
		if err := tx.QueryRow(ctx, `SELECT pending FROM drumbeat.tally($1)`, run.ID).Scan(&pending); err != nil {
			return err
		} else if pending > agreed {
			return fmt.Errorf("%w (%d, not %d); ask for the cancel again", ErrMoreThanAgreed, pending, agreed)
		}
		if _, err := tx.Exec(ctx, `UPDATE drumbeat.runs SET state = 'cancelled', pauses = '[]', detail = NULL WHERE id = $1`, run.ID); err != nil {
			return err
		}
		return errors.Join(l.skipCancelled(ctx, tx, run.Lane), l.noteAction(ctx, tx, run, "cancelled", "", ""))
	})
}
