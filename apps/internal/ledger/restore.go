package ledger

// A restored backup has forgotten who was mailed since it was taken. Its sign is a long time without a tick.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

const (
	// drumbeat.may_send has the same hour.
	longestSilence = time.Hour
	// Ticks that come sooner than this are not recorded.
	heartbeatEvery = 10 * time.Second
)

// Heartbeat records a tick. After a long silence it first pauses the runs in
// progress. A tick whose heartbeat fails must do nothing else.
func (l *Ledger) Heartbeat(ctx context.Context) error {
	now := l.now()
	i, err := l.Installation(ctx)
	if err != nil {
		return fmt.Errorf("read the last tick: %w", err)
	}
	if err := l.owns(i); err != nil {
		return errors.Join(err, l.alert(ctx, l.pool, "deployment:"+l.options.Deployment, notice.OtherDeployment(err)))
	}
	if i.LastTick != nil && now.Sub(*i.LastTick) < heartbeatEvery {
		return nil
	}
	return l.lanes().withAllLanes(ctx, func(tx pgx.Tx) error {
		if err := l.runs().pauseAfterSilence(ctx, tx); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `UPDATE drumbeat.installation SET deployment = coalesce(deployment, $1), last_tick_at = greatest(last_tick_at, $2)`,
			l.options.Deployment, now)
		return err
	})
}

// pauseAfterSilence spares a run that a person has only just asked for.
func (l Runs) pauseAfterSilence(ctx context.Context, tx pgx.Tx) error {
	recently := l.now().Add(-longestSilence)
	i, err := readInstallation(ctx, tx)
	if err != nil || i.LastTick == nil || !i.LastTick.Before(recently) {
		return err
	}
	why := fmt.Sprintf("no tick has come since %s, as when a backup is restored", words.Moment(*i.LastTick))
	_, err = l.pauseAsRestored(ctx, tx, *i.LastTick, recently, why)
	return err
}

const restoredSQL = `
	UPDATE drumbeat.runs SET doubted_since = $1
	WHERE finished_at IS NULL AND state <> 'cancelled' AND doubted_since IS NULL AND steered_at <= $2
	RETURNING id, campaign, lane`

func (l Runs) pauseAsRestored(ctx context.Context, tx pgx.Tx, since, steeredBy time.Time, why string) ([]Run, error) {
	runs, err := postgres.Collect[Run](tx.Query(ctx, restoredSQL, since, steeredBy))
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		risk, err := l.secondCopies(ctx, tx, run)
		if err != nil {
			return nil, err
		}
		detail := why + ". " + risk.String()
		before, added, err := addPause(ctx, tx, run, Pause{CauseRestore, detail})
		if err == nil && added {
			err = l.tellOfPause(ctx, tx, run, why, run.notice().Restored(detail).Beside(before.details()))
		}
		if err != nil {
			return nil, err
		}
	}
	return runs, nil
}

// Risk is who another copy of the ledger may have mailed.
type Risk struct {
	// Since is nil when there is no reason to think that there was one.
	Since *time.Time
	// People is nil when the run has no snapshot yet.
	People *int64
}

func (r Risk) String() string {
	who := "its whole audience"
	if r.People != nil {
		who = "up to " + words.People(*r.People)
	}
	return fmt.Sprintf("If another copy of this database went on sending after %s, %s could get a second copy.", words.Moment(*r.Since), who)
}

// The other copy kept the lane's pace, and may have had one more call under way.
const secondCopiesSQL = `
	SELECT r.doubted_since, CASE WHEN r.audience IS NOT NULL THEN least(t.pending,
		1000 + ceil(extract(epoch FROM $2 - r.doubted_since) / nullif(l.seconds_each, 0)))::bigint END
	FROM drumbeat.runs r JOIN drumbeat.lanes l ON l.name = r.lane, drumbeat.tally(r.id) t WHERE r.id = $1`

func (l Runs) secondCopies(ctx context.Context, tx pgx.Tx, run Run) (r Risk, err error) {
	err = tx.QueryRow(ctx, secondCopiesSQL, run.ID, l.now()).Scan(&r.Since, &r.People)
	return r, err
}
