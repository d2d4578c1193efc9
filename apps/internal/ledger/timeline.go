package ledger

import (
	"context"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// note adds a step that ends now to a run's timeline. A zero began makes it an instant.
func (l *shared) note(ctx context.Context, db postgres.Querier, run Run, step string, began time.Time, detail string) error {
	return l.noteAsIs(ctx, db, run, step, began, clean(detail))
}

func (l *shared) noteAsIs(ctx context.Context, db postgres.Querier, run Run, step string, began time.Time, detail string) error {
	now := l.now()
	if began.IsZero() {
		began = now
	}
	_, err := db.Exec(ctx, `INSERT INTO drumbeat.timeline (lane, run_id, step, began_at, ended_at, detail) VALUES ($1, $2, $3, $4, $5, $6)`,
		run.Lane, run.ID, step, began, now, detail)
	return err
}
