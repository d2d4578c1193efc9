package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// ErrOtherDeployment means that the ledger was made under another DRUMBEAT_DEPLOYMENT.
var ErrOtherDeployment = errors.New("if this deployment is to send from it, run: drumbeat adopt")

// Installation is what the ledger knows of who runs it.
type Installation struct {
	// Deployment is empty until the first migrate or tick.
	Deployment string
	LastTick   *time.Time
}

func readInstallation(ctx context.Context, db postgres.RowQuerier) (i Installation, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce(deployment, ''), last_tick_at FROM drumbeat.installation`).Scan(&i.Deployment, &i.LastTick)
	return i, err
}

// Installation reads it.
func (l *Ledger) Installation(ctx context.Context) (Installation, error) {
	return readInstallation(ctx, l.pool)
}

// EventsSecret returns the key, made by the first migration, that signs events when none is set.
func (l *Ledger) EventsSecret(ctx context.Context) (secret string, err error) {
	err = l.pool.QueryRow(ctx, `SELECT events_secret FROM drumbeat.installation`).Scan(&secret)
	return secret, err
}

// CheckDeployment refuses a ledger that belongs to another deployment.
func (l *Ledger) CheckDeployment(ctx context.Context) error { return l.checkDeployment(ctx) }

func (l *shared) checkDeployment(ctx context.Context) error {
	i, err := readInstallation(ctx, l.pool)
	if err != nil {
		return err
	}
	return l.owns(i)
}

func (l *shared) owns(i Installation) error {
	if i.Deployment == "" || i.Deployment == l.options.Deployment {
		return nil
	}
	return fmt.Errorf("this database belongs to the deployment %q, and DRUMBEAT_DEPLOYMENT is %q, so nothing is sent; %w",
		i.Deployment, l.options.Deployment, ErrOtherDeployment)
}

// Adopt gives the ledger to this deployment, and pauses the runs that the other
// had in progress. It returns the other's name, or "" if there was none.
func (l *Ledger) Adopt(ctx context.Context) (from string, paused []Run, err error) {
	now := l.now()
	err = l.lanes().withAllLanes(ctx, func(tx pgx.Tx) error {
		i, err := readInstallation(ctx, tx)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `UPDATE drumbeat.installation SET deployment = $1`, l.options.Deployment); err != nil || l.owns(i) == nil {
			return err
		}
		from = i.Deployment
		if i.LastTick == nil {
			return nil // nothing has ever been sent from it
		}
		paused, err = l.runs().pauseAsRestored(ctx, tx, *i.LastTick, now, fmt.Sprintf("it was begun by the deployment %q", from))
		return err
	})
	return from, paused, err
}
