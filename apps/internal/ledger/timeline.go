package ledger

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/logging"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// note adds a step that ends now to a run's timeline. began is nil for one that took no time.
func (l *shared) note(ctx context.Context, db postgres.Querier, run Run, step string, began *time.Time, detail string) error {
	return l.noteAsIs(ctx, db, run, step, began, clean(detail))
}

func (l *shared) noteAsIs(ctx context.Context, db postgres.Querier, run Run, step string, began *time.Time, detail string) error {
	now := l.now()
	return exec(ctx, db, `INSERT INTO drumbeat.timeline (lane, run_id, step, began_at, ended_at, detail) VALUES ($1, $2, $3, $4, $5, $6)`,
		run.Lane, run.ID, step, cmp.Or(began, &now), now, detail)
}

// Actor is the key that someone is signed in to the console with.
type Actor struct{ KeyID, Name string }

// By returns Runs that record each action as the actor's, in the action's own transaction.
func (l Runs) By(actor Actor) Runs {
	l.actor = &actor
	return l
}

// noteAction adds what a person did to a run's timeline, with one detail for the command and another for the console.
func (l Runs) noteAction(ctx context.Context, tx pgx.Tx, run Run, step, ofCommand, ofConsole string) error {
	if l.actor == nil {
		return l.note(ctx, tx, run, step, nil, ofCommand)
	}
	_, err := l.recordAction(ctx, tx, run, step, ofConsole)
	return err
}

// recordAction takes a run with no ID for an action on a campaign that has none under way.
func (l Runs) recordAction(ctx context.Context, tx pgx.Tx, run Run, step, detail string) (id int64, err error) {
	err = tx.QueryRow(ctx, `
		INSERT INTO drumbeat.actions (at, key_id, key_name, action, campaign, run_id, detail)
		VALUES ($1, $2, $3, $4, $5, nullif($6::bigint, 0), $7) RETURNING id`,
		l.now(), l.actor.KeyID, l.actor.Name, step, run.Campaign, run.ID, detail).Scan(&id)
	if err != nil || run.ID == 0 {
		return id, err
	}
	// It is not cleaned, since a key may be named by its owner's address.
	return id, l.noteAsIs(ctx, tx, run, step, nil, strings.TrimSuffix("by "+l.actor.Name+" in the console: "+detail, ": "))
}

// RecordTest records a test send before it calls send, so that none goes unrecorded, and adds the result afterwards.
// The run has no ID if the campaign has none under way.
func (l Runs) RecordTest(ctx context.Context, actor Actor, run Run, send func() (result string)) error {
	return Agreed{l.By(actor)}.RecordAround(ctx, run, "test send", send)
}

// ErrResultLost means that an action was done and recorded, but not its result.
var ErrResultLost = errors.New("the result of an action was not recorded")

const longestReason = 1000

// clean makes an outside error fit to store: one line, short, and without addresses.
func clean(text string) string {
	return words.Cut(logging.WithoutAddresses(strings.Join(strings.Fields(postgres.Storable(text)), " ")), longestReason)
}
