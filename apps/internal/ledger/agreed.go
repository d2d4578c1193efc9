package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

// ErrChanged means that an action was left undone, because it would have done more than was agreed to.
var ErrChanged = errors.New("nothing was done, because things have changed since you were asked")

// Agreed does what somebody in the console was told that it would, and no more. It compares under the lock
// that the action takes, and records the action as theirs in the same transaction.
type Agreed struct{ runs Runs }

// AgreedBy returns the actions of one key.
func (l *Ledger) AgreedBy(actor Actor) Agreed { return Agreed{l.Runs.By(actor)} }

// provided returns Runs whose actions on a run, r, of a campaign, c, need a condition to hold. Its arguments begin at $2.
func (a Agreed) provided(condition string, args ...any) Runs {
	a.runs.guard = func(ctx context.Context, tx pgx.Tx, run lockedRun) error {
		var holds bool
		err := tx.QueryRow(ctx, `SELECT `+condition+` FROM drumbeat.runs r LEFT JOIN drumbeat.campaigns c ON c.id = r.campaign_id WHERE r.id = $1`,
			append([]any{run.ID}, args...)...).Scan(&holds)
		if err == nil && !holds {
			return ErrChanged
		}
		return err
	}
	return a.runs
}

// Resume lifts the pauses, and takes the content, that terms stand for. They are report.RunFacts.ResumeTerms.
func (a Agreed) Resume(ctx context.Context, run Run, terms string, people int64) (Resumed, error) {
	// The terms cover the audience too.
	return a.provided(`r.state <> 'paused' OR `+clause.ResumeTerms+` = $2 AND (SELECT pending FROM drumbeat.tally(r.id)) <= $3`, terms, people).Resume(ctx, run, true)
}

// Cancel skips at most so many people. Those in a call count too, since they are skipped if it fails.
func (a Agreed) Cancel(ctx context.Context, run Run, people int64) error {
	return a.provided(`r.state = 'cancelled' OR (SELECT pending FROM drumbeat.tally(r.id)) <= $2`, people).Cancel(ctx, run)
}

// Redrive sends again to at most so many people, for somebody who knows of the later run, which is 0 if there is none.
// It never includes the unknown while a search could still spare them a second copy.
func (a Agreed) Redrive(ctx context.Context, run Run, unknown bool, people, later int64) (Redriven, error) {
	return a.provided(clause.LaterRun+` <= $2 AND (
		SELECT coalesce(sum(size), 0) <= $3 AND count(due_at) FILTER (WHERE state = 'unknown') = 0
		FROM drumbeat.batches WHERE run_id = r.id AND (state = 'failed' OR state = 'unknown' AND $4))`, later, people, unknown).
		Redrive(ctx, run, RedriveOptions{Unknown: unknown, Again: later != 0})
}

// LookAgain has at most so many people looked for. A search can end in a send, so later is as for Redrive, and on_unknown must not have changed.
func (a Agreed) LookAgain(ctx context.Context, run Run, people, later int64, onUnknown string) (int64, error) {
	return a.provided(`(SELECT unknown FROM drumbeat.tally(r.id)) <= $2 AND `+clause.LaterRun+` <= $3 AND coalesce(c.on_unknown, 'hold') = $4`, people, later, onUnknown).
		LookAgain(ctx, run)
}

// ChooseWinner sends a variant to at most so many more people, provided that the run's content is still that revision.
// The choice resumes a run that was paused for want of one, so terms are then as for Resume.
func (a Agreed) ChooseWinner(ctx context.Context, run Run, variant, terms string, people, revision int64) (int64, error) {
	return a.provided(`r.revision = $3 AND (SELECT coalesce(sum(size), 0) FROM drumbeat.batches b WHERE run_id = r.id AND `+clause.AwaitsWinner+`) <= $2
		AND (NOT `+clause.Pauses+` @> '[{"cause": "`+string(CauseNoWinner)+`"}]' OR `+clause.ResumeTerms+` = $4)`, people, revision, terms).
		ChooseWinner(ctx, run, variant)
}

// LeaveUnknown records that so many people, for whom the search has ended, are to get nothing more. They stay unknown.
func (a Agreed) LeaveUnknown(ctx context.Context, run Run, people int64) error {
	return a.runs.withRun(ctx, run, func(tx pgx.Tx, _ lockedRun) error {
		var undecided int64
		err := tx.QueryRow(ctx, `SELECT coalesce(sum(size), 0) FROM drumbeat.batches b WHERE run_id = $1 AND `+clause.Undecided, run.ID).Scan(&undecided)
		if err != nil || undecided == 0 {
			return err
		} else if undecided > people {
			return ErrChanged
		}
		return a.runs.noteAction(ctx, tx, run, clause.LeftUnknown, "", words.People(undecided))
	})
}

// CloseLetters closes a run's dead letters or, for the zero Run, those that belong to none. It leaves any that came after the latest.
func (a Agreed) CloseLetters(ctx context.Context, run Run, latest int64) error {
	return a.runs.inTx(ctx, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, closeLettersSQL+` AND coalesce(run_id, 0) = $1 AND id <= $3`, run.ID, a.runs.now(), latest)
		if err != nil || tag.RowsAffected() == 0 {
			return err
		}
		return a.runs.noteAction(ctx, tx, run, "closed dead letters", "", words.Number(tag.RowsAffected()))
	})
}

// PauseAll pauses those of some runs that are still in progress.
func (a Agreed) PauseAll(ctx context.Context, runIDs []int64) ([]Run, error) {
	return a.runs.pauseEach(ctx, `id = ANY ($1)`, runIDs)
}

// SetPace changes a lane's pace, provided that the one in force is still was.
func (a Agreed) SetPace(ctx context.Context, lane string, chosen *pace.Pace, was string) error {
	_, _, err := a.runs.lanes().setPace(ctx, lane, chosen, func(tx pgx.Tx, before, after LanePace) error {
		if before.InForce().String() != was {
			return ErrChanged
		}
		return a.runs.noteAction(ctx, tx, Run{}, "changed a pace", "", fmt.Sprintf("%s, from %s to %s", lane, was, after.InForce()))
	})
	return err
}

// Record does something that is about no campaign. It is recorded, in the same transaction, unless its detail is empty.
func (a Agreed) Record(ctx context.Context, action string, do func(pgx.Tx) (detail string, err error)) error {
	return a.runs.inTx(ctx, func(tx pgx.Tx) error {
		detail, err := do(tx)
		if err != nil || detail == "" {
			return err
		}
		return a.runs.noteAction(ctx, tx, Run{}, action, "", detail)
	})
}

// RecordAround is Record for what takes several transactions. It records first, so that nothing goes unrecorded, and adds the result afterwards.
func (a Agreed) RecordAround(ctx context.Context, run Run, action string, do func() (result string)) error {
	var id int64
	err := a.runs.inTx(ctx, func(tx pgx.Tx) (err error) {
		id, err = a.runs.recordAction(ctx, tx, run, action, "")
		return err
	})
	if err != nil {
		return fmt.Errorf("record %q: %w", action, err)
	}
	result := do()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if err := exec(ctx, a.runs.pool, `UPDATE drumbeat.actions SET detail = $2 WHERE id = $1`, id, result); err != nil {
		return errors.Join(ErrResultLost, err)
	}
	return nil
}

// Obstacle is why neither a resume nor a redrive would have a run send anything, or nil. It takes no lock.
func (l *Ledger) Obstacle(ctx context.Context, run Run) error {
	return l.inTx(ctx, func(tx pgx.Tx) error {
		var disabled error
		var enabled bool
		r := lockedRun{Run: run}
		// A run that is paused before its snapshot is judged like any other.
		err := tx.QueryRow(ctx, `SELECT replace(r.state, 'extracting', 'sending'), c.enabled IS NOT FALSE
			FROM drumbeat.runs r LEFT JOIN drumbeat.campaigns c ON c.id = r.campaign_id WHERE r.id = $1`, run.ID).Scan(&r.state, &enabled)
		if err != nil {
			return err
		} else if !enabled {
			disabled = fmt.Errorf("campaign %q is disabled, so run %d sends nothing until it has enabled = true", run.Campaign, run.ID)
		}
		return cmp.Or(l.Runs.checkReopenable(ctx, tx, r, "send again"), disabled)
	})
}
