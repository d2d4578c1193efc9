package ledger

// A restored backup or a cloned database has forgotten who was mailed since it
// was taken. These are the two signs of one that can be seen.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
)

const (
	// drumbeat.may_send has the same hour.
	longestSilence = time.Hour
	// Ticks that come sooner than this are not recorded.
	heartbeatEvery = 10 * time.Second
)

// ErrOtherDeployment means that the ledger was made under another DRUMBEAT_DEPLOYMENT.
var ErrOtherDeployment = errors.New("if this deployment is to send from it, run: drumbeat adopt")

// Installation is what the ledger knows of who runs it.
type Installation struct {
	// Deployment is empty until the first migrate or tick.
	Deployment string
	LastTick   *time.Time
}

const installationSQL = `SELECT coalesce(deployment, ''), last_tick_at FROM drumbeat.installation`

// Installation reads it.
func (l *Ledger) Installation(ctx context.Context) (i Installation, err error) {
	err = l.Pool.QueryRow(ctx, installationSQL).Scan(&i.Deployment, &i.LastTick)
	return i, err
}

// CheckDeployment refuses a ledger that belongs to another deployment.
func (l *Ledger) CheckDeployment(ctx context.Context) error {
	i, err := l.Installation(ctx)
	if err != nil {
		return err
	}
	return l.owns(i)
}

func (l *Ledger) owns(i Installation) error {
	if i.Deployment == "" || i.Deployment == l.Deployment {
		return nil
	}
	return fmt.Errorf("this database belongs to the deployment %q, and DRUMBEAT_DEPLOYMENT is %q, so nothing is sent; %w",
		i.Deployment, l.Deployment, ErrOtherDeployment)
}

// Heartbeat records a tick. After a long silence it first pauses the runs in
// progress. A tick whose heartbeat fails must do nothing else.
func (l *Ledger) Heartbeat(ctx context.Context) error {
	now := l.Clock.Now()
	i, err := l.Installation(ctx)
	if err != nil {
		return fmt.Errorf("read the last tick: %w", err)
	}
	if err := l.owns(i); err != nil {
		return errors.Join(err, outbox.Alert(ctx, l.Pool, now, "deployment:"+l.Deployment, "Drumbeat is stopped: "+err.Error()))
	}
	if i.LastTick != nil && now.Sub(*i.LastTick) < heartbeatEvery {
		return nil
	}
	return l.inAllLanes(ctx, func(tx pgx.Tx) error {
		if err := l.pauseAfterSilence(ctx, tx); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `UPDATE drumbeat.installation SET deployment = coalesce(deployment, $1), last_tick_at = greatest(last_tick_at, $2)`,
			l.Deployment, now)
		return err
	})
}

func (l *Ledger) inAllLanes(ctx context.Context, do func(tx pgx.Tx) error) error {
	return l.inTx(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT FROM drumbeat.lanes ORDER BY name FOR NO KEY UPDATE`); err != nil {
			return err
		}
		return do(tx)
	})
}

// pauseAfterSilence spares a run that a person has only just asked for.
func (l *Ledger) pauseAfterSilence(ctx context.Context, tx pgx.Tx) error {
	var i Installation
	recently := l.Clock.Now().Add(-longestSilence)
	if err := tx.QueryRow(ctx, installationSQL).Scan(&i.Deployment, &i.LastTick); err != nil || i.LastTick == nil || !i.LastTick.Before(recently) {
		return err
	}
	why := fmt.Sprintf("no tick has come since %s, as when a backup is restored", Moment(*i.LastTick))
	_, err := l.doubtRuns(ctx, tx, *i.LastTick, recently, why)
	return err
}

const doubtSQL = `
	UPDATE drumbeat.runs SET state = 'paused', disabled = false, doubted_since = $1
	WHERE finished_at IS NULL AND state <> 'cancelled' AND doubted_since IS NULL AND steered_at <= $2
	RETURNING id, campaign, lane`

func (l *Ledger) doubtRuns(ctx context.Context, tx pgx.Tx, since, steeredBy time.Time, why string) ([]Run, error) {
	runs, err := collect[Run](tx.Query(ctx, doubtSQL, since, steeredBy))
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		risk, err := l.secondCopies(ctx, tx, run)
		if err != nil {
			return nil, err
		}
		detail := why + ". " + risk.String()
		if _, err := tx.Exec(ctx, `UPDATE drumbeat.runs SET detail = $2 WHERE id = $1`, run.ID, detail); err != nil {
			return nil, err
		}
		if err := l.tellOfPause(ctx, tx, run, why, doubtedNotice(run, detail)); err != nil {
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
		who = "up to " + People(*r.People)
	}
	return fmt.Sprintf("If another copy of this database went on sending after %s, %s could get a second copy.", Moment(*r.Since), who)
}

// The other copy kept the lane's pace, and may have had one more call under way.
const secondCopiesSQL = `
	SELECT r.doubted_since, CASE WHEN r.audience IS NOT NULL THEN least(t.pending,
		1000 + ceil(extract(epoch FROM $2 - r.doubted_since) / nullif(l.seconds_each, 0)))::bigint END
	FROM drumbeat.runs r JOIN drumbeat.lanes l ON l.name = r.lane, drumbeat.tally(r.id) t WHERE r.id = $1`

func (l *Ledger) secondCopies(ctx context.Context, tx pgx.Tx, run Run) (r Risk, err error) {
	err = tx.QueryRow(ctx, secondCopiesSQL, run.ID, l.Clock.Now()).Scan(&r.Since, &r.People)
	return r, err
}

// Adopt gives the ledger to this deployment, and pauses the runs that the other
// had in progress. It returns the other's name, or "" if there was none.
func (l *Ledger) Adopt(ctx context.Context) (from string, paused []Run, err error) {
	now := l.Clock.Now()
	err = l.inAllLanes(ctx, func(tx pgx.Tx) error {
		var i Installation
		if err := tx.QueryRow(ctx, installationSQL).Scan(&i.Deployment, &i.LastTick); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `UPDATE drumbeat.installation SET deployment = $1`, l.Deployment); err != nil || l.owns(i) == nil {
			return err
		}
		if from = i.Deployment; i.LastTick == nil {
			return nil // nothing has ever been sent from it
		}
		paused, err = l.doubtRuns(ctx, tx, *i.LastTick, now, fmt.Sprintf("it was begun by the deployment %q", from))
		return err
	})
	return from, paused, err
}
