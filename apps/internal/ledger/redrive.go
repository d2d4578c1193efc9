package ledger

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
)

// Redriven counts the people that a redrive sends to.
type Redriven struct {
	Failed, Unknown int64
	// Paused and Disabled say that they wait for a resume, or for enabled = true.
	Paused, Disabled bool
	// Later is a run of the same campaign that may have reached them since, or 0.
	Later int64
}

// RedriveOptions are the flags of drumbeat redrive.
type RedriveOptions struct {
	// Unknown adds those who may already have the message.
	Unknown bool
	// Again goes on though a later run of a one-off campaign has mailed people.
	Again  bool
	DryRun bool
}

const laterRunSQL = `
	SELECT NOT c.enabled, CASE WHEN c.cron IS NULL AND c.source IS NULL THEN ` + clause.LaterRun + ` ELSE 0 END
	FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id WHERE r.id = $1`

// Redrive makes a run's failed people pending again.
func (l Runs) Redrive(ctx context.Context, run Run, o RedriveOptions) (r Redriven, err error) {
	err = l.withRun(ctx, run, func(tx pgx.Tx, locked lockedRun) error {
		r.Paused = locked.state == RunPaused
		if err := l.checkReopenable(ctx, tx, locked, "redrive"); err != nil {
			return err
		}
		if o.Unknown {
			if err := requireNoCallEvents(ctx, tx, run.ID); err != nil {
				return err
			}
		}
		const chosen = `run_id = $1 AND (state = 'failed' OR state = 'unknown' AND $2)`
		err := tx.QueryRow(ctx, `
			SELECT coalesce(sum(size) FILTER (WHERE state = 'failed'), 0), coalesce(sum(size) FILTER (WHERE state = 'unknown'), 0)
			FROM drumbeat.batches WHERE `+chosen, run.ID, o.Unknown).Scan(&r.Failed, &r.Unknown)
		if err != nil || r.Failed+r.Unknown == 0 {
			return err
		}
		err = tx.QueryRow(ctx, laterRunSQL, run.ID).Scan(&r.Disabled, &r.Later)
		if r.Later != 0 && !o.Again {
			return fmt.Errorf("run %d of the same campaign came after run %d, so these people could get two copies; to send all the same, add --again", r.Later, run.ID)
		} else if err != nil || o.DryRun {
			return err
		}
		return cmp.Or(
			exec(ctx, tx, `UPDATE drumbeat.batches
				SET state = 'waiting', attempts = 0, reason = NULL, call_id = NULL, not_before = 'epoch', due_at = NULL, closed_at = NULL
				WHERE `+chosen, run.ID, o.Unknown),
			l.reopen(ctx, tx, run, "redriven", r.Failed+r.Unknown),
			exec(ctx, tx, closeLettersSQL, run.ID, l.now()))
	})
	return r, err
}

// LookAgain has a run's unknown people looked for in the provider's log once more, and returns how many there are.
func (l Runs) LookAgain(ctx context.Context, run Run) (people int64, err error) {
	err = l.withRun(ctx, run, func(tx pgx.Tx, locked lockedRun) error {
		if err := l.checkReopenable(ctx, tx, locked, "settle"); err != nil {
			return err
		}
		err := tx.QueryRow(ctx, `
			WITH due AS (UPDATE drumbeat.batches SET due_at = $2 WHERE run_id = $1 AND state = 'unknown' RETURNING size)
			SELECT coalesce(sum(size), 0) FROM due`, run.ID, l.now()).Scan(&people)
		if err != nil || people == 0 {
			return err
		}
		return l.reopen(ctx, tx, run, "looking again", people)
	})
	return people, err
}

func (l Runs) reopen(ctx context.Context, tx pgx.Tx, run Run, step string, people int64) error {
	err := exec(ctx, tx, `UPDATE drumbeat.runs r SET state = 'sending', detail = NULL, finished_at = NULL, steered_at = $2,
			awaits_since = NULL, awaits = (SELECT `+awaitsLinksSQL+` FROM drumbeat.campaigns c WHERE c.id = r.campaign_id)
		WHERE id = $1 AND state = 'done'`, run.ID, l.now())
	return cmp.Or(err, l.noteAction(ctx, tx, run, step, words.People(people), words.People(people)))
}

func (l Runs) checkReopenable(ctx context.Context, tx pgx.Tx, run lockedRun, verb string) error {
	if run.state != RunDone && run.state != RunSending && run.state != RunPaused {
		return wrongState(run, verb)
	}
	var pruned, deleted, expired bool
	err := tx.QueryRow(ctx, `
		SELECT r.pruned, c.id IS NULL, coalesce(c.expires_at <= $2, false)
		FROM drumbeat.runs r LEFT JOIN drumbeat.campaigns c ON c.id = r.campaign_id WHERE r.id = $1`, run.ID, l.now()).
		Scan(&pruned, &deleted, &expired)
	switch {
	case pruned:
		return PrunedError(run.Run)
	case deleted:
		return fmt.Errorf("campaign %q has been deleted, so run %d sends nothing more; to close its dead letters, run: drumbeat resolve --run %[2]d", run.Campaign, run.ID)
	case expired:
		return errExpired(run.Campaign)
	}
	return err
}
