package ledger

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
)

// ErrNotPaused is what Resume returns for a run that is already going on.
var ErrNotPaused = errors.New("it is not paused")

// steer runs do with the run locked, and gives it the run's state.
func (l *Ledger) steer(ctx context.Context, run Run, do func(tx pgx.Tx, state RunState) error) error {
	return l.inLane(ctx, run.Lane, func(tx pgx.Tx, _ Lane) error {
		var state RunState
		if err := tx.QueryRow(ctx, `SELECT state FROM drumbeat.runs WHERE id = $1 FOR NO KEY UPDATE`, run.ID).Scan(&state); err != nil {
			return err
		}
		return do(tx, state)
	})
}

func (s RunState) active() bool { return s == RunExtracting || s == RunSending }

func wrongState(run Run, state RunState, verb string) error {
	return fmt.Errorf("run %d of campaign %q is %s, so there is nothing to %s", run.ID, run.Campaign, state, verb)
}

// Pause stops a run before its next call.
func (l *Ledger) Pause(ctx context.Context, run Run) error {
	return l.steer(ctx, run, func(tx pgx.Tx, state RunState) error {
		if !state.active() && state != RunPaused {
			return wrongState(run, state, "pause")
		}
		_, err := l.pause(ctx, tx, run.ID)
		return err
	})
}

// PauseAll stops every run before its next call, and returns those that it stopped.
func (l *Ledger) PauseAll(ctx context.Context) (paused []Run, err error) {
	err = l.inAllLanes(ctx, func(tx pgx.Tx) error {
		paused, err = l.pause(ctx, tx, 0)
		return err
	})
	return paused, err
}

// A run that is paused for a fault keeps its reason.
const pauseSQL = `
	UPDATE drumbeat.runs SET state = 'paused', detail = $2, disabled = false
	WHERE finished_at IS NULL AND $1::bigint IN (0, id) AND (state IN ('extracting', 'sending') OR state = 'paused' AND disabled)
	RETURNING id, campaign, lane`

func (l *Ledger) pause(ctx context.Context, tx pgx.Tx, runID int64) ([]Run, error) {
	why := "someone ran drumbeat pause"
	if l.actor != nil {
		why = l.actor.Name + " paused it in the console"
	}
	runs, err := collect[Run](tx.Query(ctx, pauseSQL, runID, why))
	for i := 0; err == nil && i < len(runs); i++ {
		err = l.noteAction(ctx, tx, runs[i], "paused", "by drumbeat pause", "")
	}
	return runs, err
}

// PauseLane stops the runs of a channel that nothing would send, and tells Slack why.
func (l *Ledger) PauseLane(ctx context.Context, lane, why string) error {
	return l.inLane(ctx, lane, func(tx pgx.Tx, _ Lane) error {
		runs, err := collect[Run](tx.Query(ctx, `UPDATE drumbeat.runs r SET state = 'paused', detail = $2
			WHERE finished_at IS NULL AND lane = $1 AND (state = 'extracting'
				OR state = 'sending' AND EXISTS (SELECT FROM drumbeat.batches WHERE run_id = r.id AND state = 'waiting'))
			RETURNING id, campaign, lane`, lane, clean(why)))
		for i := 0; err == nil && i < len(runs); i++ {
			err = l.tellOfPause(ctx, tx, runs[i], why, pausedNotice(runs[i], clean(why)))
		}
		return err
	})
}

func (l *Ledger) tellOfPause(ctx context.Context, tx pgx.Tx, run Run, why, notice string) error {
	return errors.Join(l.note(ctx, tx, run, "paused", time.Time{}, why), outbox.Add(ctx, tx, outbox.ToSlack, notice+l.link(RunPage(run.ID))))
}

// PauseForFault stops the batch's run and tells Slack why, unless the run has been edited since.
func (l *Ledger) PauseForFault(ctx context.Context, b *Batch, why string) error {
	return l.inLane(ctx, b.Run.Lane, func(tx pgx.Tx, _ Lane) error { return l.pauseForFault(ctx, tx, b, why) })
}

func (l *Ledger) pauseForFault(ctx context.Context, tx pgx.Tx, b *Batch, why string) error {
	why = clean(why)
	tag, err := tx.Exec(ctx, `UPDATE drumbeat.runs SET state = 'paused', detail = $3 WHERE id = $1 AND revision = $2 AND state = 'sending'`,
		b.Run.ID, b.RunRevision, why)
	if err != nil || tag.RowsAffected() == 0 {
		return err
	}
	return l.tellOfPause(ctx, tx, b.Run, why, pausedNotice(b.Run, why))
}

// otherAudienceSQL holds when a run, r, has stored an audience that its campaign, c, no longer names, or without the canary that c now asks for.
const otherAudienceSQL = `(r.audience IS NOT NULL AND
	(r.definition ->> 'audience_sql', r.definition ->> 'list') IS DISTINCT FROM (c.audience_sql, c.list)
	OR r.audience IS NOT NULL AND c.canary IS NOT NULL AND NOT r.definition ? 'canary')`

// OtherAudience says why such a run is not simply resumed.
func OtherAudience(runID int64) string {
	return fmt.Sprintf("the audience of run %d was fixed when it started, and the campaign's has been edited since, or given a canary. "+
		"To go on to its first audience, which only_if can narrow: drumbeat resume --keep-audience --run %[1]d", runID)
}

// resumeSQL is the assignments that resume a run, r, with the content of its campaign, c.
const resumeSQL = `
	state = CASE WHEN r.audience IS NULL THEN 'extracting' ELSE 'sending' END, detail = NULL, disabled = false,
	definition = drumbeat.definition(c) || ` + digestSQL + ` || CASE WHEN r.audience IS NULL THEN '{}'
		ELSE jsonb_build_object('audience_sql', r.definition -> 'audience_sql', 'list', r.definition -> 'list') END,
	awaits_since = NULL, awaits = CASE WHEN c.source IS NOT NULL AND r.audience IS NULL AND NOT EXISTS (` + runsNewsSQL + `)
		THEN 'source' ELSE ` + awaitsLinksSQL + ` END,
	revision = r.revision + 1, snapshot_attempts = 0, snapshot_due_at = 'epoch'`

// Resume lets a paused run go on, with its campaign's current content. It
// returns who may get a second copy, if the ledger may be a restored one.
// Unless keepAudience is set, it refuses a run whose campaign now names another audience.
func (l *Ledger) Resume(ctx context.Context, run Run, keepAudience bool) (risk Risk, err error) {
	if err := l.CheckDeployment(ctx); err != nil {
		return risk, err
	}
	// A tick would, but there may have been none since the restore.
	if err := l.inAllLanes(ctx, func(tx pgx.Tx) error { return l.pauseAfterSilence(ctx, tx) }); err != nil {
		return risk, err
	}
	err = l.steer(ctx, run, func(tx pgx.Tx, state RunState) error {
		switch {
		case state == RunFailed:
			return fmt.Errorf("run %d of campaign %q failed before it sent anything; once that is mended, run: drumbeat start %s",
				run.ID, run.Campaign, Argument(run.Campaign))
		case state.active():
			return fmt.Errorf("%w: run %d of campaign %q is %s", ErrNotPaused, run.ID, run.Campaign, state)
		case state != RunPaused:
			return wrongState(run, state, "resume")
		}
		var other bool
		err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id
			WHERE r.id = $1 AND `+otherAudienceSQL+`)`, run.ID).Scan(&other)
		if other && !keepAudience {
			return fmt.Errorf("it stays paused: %s\nTo end it instead: drumbeat cancel --run %d", OtherAudience(run.ID), run.ID)
		}
		if err == nil {
			risk, err = l.secondCopies(ctx, tx, run)
		}
		if err != nil {
			return err
		}
		tag, err := tx.Exec(ctx, `UPDATE drumbeat.runs r SET doubted_since = NULL, steered_at = $2, `+resumeSQL+`
			FROM drumbeat.campaigns c WHERE r.id = $1 AND c.id = r.campaign_id AND c.enabled`, run.ID, l.Clock.Now())
		if err == nil && tag.RowsAffected() == 0 {
			return fmt.Errorf("campaign %q is disabled or deleted; set enabled = true, or run: drumbeat cancel --run %d", run.Campaign, run.ID)
		} else if err != nil {
			return err
		}
		var warnings []string
		if other {
			warnings = append(warnings, "with its first audience")
		}
		if risk.Since != nil {
			warnings = append(warnings, risk.String())
		}
		return errors.Join(rejudgeQuiet(ctx, tx, run), l.noteAction(ctx, tx, run, "resumed", "by drumbeat resume", strings.Join(warnings, "; ")))
	})
	return risk, err
}

func (l *Ledger) noteResumed(ctx context.Context, tx pgx.Tx, run Run, how string) error {
	return errors.Join(rejudgeQuiet(ctx, tx, run), l.note(ctx, tx, run, "resumed", time.Time{}, how))
}

// rejudgeQuiet has those in quiet hours judged again, since the hours may have been edited.
func rejudgeQuiet(ctx context.Context, tx pgx.Tx, run Run) error {
	_, err := tx.Exec(ctx, `UPDATE drumbeat.batches SET not_before = 'epoch' WHERE run_id = $1 AND state = 'waiting' AND reason = 'quiet_hours'`, run.ID)
	return err
}
