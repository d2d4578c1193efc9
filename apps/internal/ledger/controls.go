package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
)

// ErrNotPaused is what Resume returns for a run that is already going on.
var ErrNotPaused = errors.New("it is not paused")

func wrongState(r lockedRun, verb string) error {
	return fmt.Errorf("run %d of campaign %q is %s, so there is nothing to %s", r.ID, r.Campaign, r.state, verb)
}

// Pause stops a run before its next call.
func (l Runs) Pause(ctx context.Context, run Run) error {
	return l.withRun(ctx, run, func(tx pgx.Tx, r lockedRun) error {
		if !r.state.inProgress() {
			return wrongState(r, "pause")
		}
		_, err := l.pauseForOperator(ctx, tx, run)
		return err
	})
}

// PauseAll stops every run before its next call, and returns those that were not already waiting for a person.
func (l Runs) PauseAll(ctx context.Context) ([]Run, error) { return l.pauseEach(ctx, `true`) }

func (l Runs) pauseEach(ctx context.Context, condition string, args ...any) (paused []Run, err error) {
	err = l.lanes().withAllLanes(ctx, func(tx pgx.Tx) error {
		return query[Run](ctx, tx, `SELECT id, campaign, lane FROM drumbeat.runs WHERE finished_at IS NULL AND `+condition+` ORDER BY id`, args...).each(func(run Run) error {
			stopped, err := l.pauseForOperator(ctx, tx, run)
			if stopped {
				paused = append(paused, run)
			}
			return err
		})
	})
	return paused, err
}

func (l Runs) pauseForOperator(ctx context.Context, tx pgx.Tx, run Run) (stopped bool, err error) {
	why := "someone ran drumbeat pause"
	if l.actor != nil {
		why = l.actor.Name + " paused it in the console"
	}
	before, added, err := addPause(ctx, tx, run, Pause{CauseOperator, why})
	if err != nil || !added {
		return false, err
	}
	return !before.needPerson(), l.noteAction(ctx, tx, run, "paused", "by drumbeat pause", "")
}

const stillToSendSQL = `
	SELECT id, campaign, lane FROM drumbeat.runs r WHERE finished_at IS NULL AND lane = $1 AND (state = 'extracting'
		OR state = 'sending' AND EXISTS (SELECT FROM drumbeat.batches WHERE run_id = r.id AND state = 'waiting'))`

// PauseLane stops the runs of a channel that nothing would send, and tells Slack why.
func (l Runs) PauseLane(ctx context.Context, lane, why string) error {
	return l.lanes().withLane(ctx, lane, func(tx pgx.Tx, _ Lane) error {
		return query[Run](ctx, tx, stillToSendSQL, lane).each(func(run Run) error {
			return l.pause(ctx, tx, run, CauseNoSender, run.notice().Fault(clean(why)))
		})
	})
}

// PauseForFault stops the batch's run and tells Slack why, unless the run has been edited since.
func (l Runs) PauseForFault(ctx context.Context, b *Batch, why string) error {
	return l.lanes().withLane(ctx, b.Run.Lane, func(tx pgx.Tx, _ Lane) error { return l.pauseForFault(ctx, tx, b, why) })
}

func (l Runs) pauseForFault(ctx context.Context, tx pgx.Tx, b *Batch, why string) error {
	r, err := lockRun(ctx, tx, b.Run)
	if err != nil || r.revision != b.RunRevision {
		return err
	}
	return l.pause(ctx, tx, b.Run, CauseFault, b.Run.notice().Fault(clean(why)))
}

// Resumed is what a resume did.
type Resumed struct {
	Lifted Pauses
	// Risk is who may get a second copy, if the ledger may be a restored one.
	Risk notice.Risk
}

// Resume lifts all of a run's pauses, and lets it go on with its campaign's current content.
// Unless keepAudience is set, it refuses a run whose campaign now names another audience.
func (l Runs) Resume(ctx context.Context, run Run, keepAudience bool) (resumed Resumed, err error) {
	if err := l.checkDeployment(ctx); err != nil {
		return resumed, err
	}
	// There may have been no tick since a restore, so look for one here too.
	if err := l.lanes().withAllLanes(ctx, func(tx pgx.Tx) error { return l.pauseAfterSilence(ctx, tx) }); err != nil {
		return resumed, err
	}
	err = l.withRun(ctx, run, func(tx pgx.Tx, r lockedRun) error {
		if err := r.checkResumable(); err != nil {
			return err
		}
		var warnings []string
		if r.otherAudience && !keepAudience {
			return errors.New("it stays paused: " + run.notice().OtherAudience())
		} else if r.otherAudience {
			warnings = append(warnings, "with its first audience")
		}
		risk, err := l.secondCopies(ctx, tx, run)
		if err != nil {
			return err
		}
		if risk.Since != nil {
			warnings = append(warnings, risk.String())
		}
		if err := l.resume(ctx, tx, r, new(l.now())); errors.Is(err, ErrStale) {
			return fmt.Errorf("campaign %q is disabled or deleted; set enabled = true, or run: drumbeat cancel --run %d", run.Campaign, run.ID)
		} else if err != nil {
			return err
		}
		resumed = Resumed{r.pauses, risk}
		return l.noteAction(ctx, tx, run, "resumed", "by drumbeat resume", strings.Join(warnings, "; "))
	})
	return resumed, err
}

func (r lockedRun) checkResumable() error {
	switch r.state {
	case RunPaused:
		return nil
	case RunFailed:
		return fmt.Errorf("run %d of campaign %q failed before it sent anything; once that is mended, run: drumbeat start %s",
			r.ID, r.Campaign, words.Argument(r.Campaign))
	case RunExtracting, RunSending:
		return fmt.Errorf("%w: run %d of campaign %q is %s", ErrNotPaused, r.ID, r.Campaign, r.state)
	}
	return wrongState(r, "resume")
}

// Cancel skips everyone who is still pending. A call in flight ends as it will.
func (l Runs) Cancel(ctx context.Context, run Run) error {
	return l.withRun(ctx, run, func(tx pgx.Tx, r lockedRun) error {
		if r.state == RunCancelled {
			return nil
		} else if !r.state.inProgress() {
			return wrongState(r, "cancel")
		}
		return cmp.Or(
			exec(ctx, tx, `UPDATE drumbeat.runs SET state = 'cancelled', pauses = '[]', detail = NULL WHERE id = $1`, run.ID),
			l.skipCancelled(ctx, tx, run.Lane),
			Sequences{l.shared}.dropDue(ctx, tx, run),
			l.noteAction(ctx, tx, run, "cancelled", "", ""))
	})
}
