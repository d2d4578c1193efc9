package ledger

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// Actor is the key that someone is signed in to the console with.
type Actor struct{ KeyID, Name string }

// By returns a ledger that records each action as the actor's, in the action's own transaction.
func (l *Ledger) By(actor Actor) *Ledger {
	theirs := *l
	theirs.actor = &actor
	return &theirs
}

// noteAction adds what a person did to a run's timeline, with one detail for the command and another for the console.
func (l *Ledger) noteAction(ctx context.Context, tx pgx.Tx, run Run, step, ofCommand, ofConsole string) error {
	if l.actor == nil {
		return l.note(ctx, tx, run, step, time.Time{}, ofCommand)
	}
	_, err := l.record(ctx, tx, run, step, ofConsole)
	return err
}

// record takes a run with no ID for an action on a campaign that has none under way.
func (l *Ledger) record(ctx context.Context, tx pgx.Tx, run Run, step, detail string) (id int64, err error) {
	err = tx.QueryRow(ctx, `
		INSERT INTO drumbeat.actions (at, key_id, key_name, action, campaign, run_id, detail)
		VALUES ($1, $2, $3, $4, $5, nullif($6::bigint, 0), $7) RETURNING id`,
		l.Clock.Now(), l.actor.KeyID, l.actor.Name, step, run.Campaign, run.ID, detail).Scan(&id)
	if err != nil || run.ID == 0 {
		return id, err
	}
	// As it is, since a key may be named by its owner's address.
	return id, l.noteAsIs(ctx, tx, run, step, time.Time{}, strings.TrimSuffix("by "+l.actor.Name+" in the console: "+detail, ": "))
}

// RecordTest records a test send before it calls send, so that none goes unrecorded, and adds the result afterwards.
func (l *Ledger) RecordTest(ctx context.Context, actor Actor, c Campaign, send func() (result string)) error {
	var id int64
	err := l.inTx(ctx, func(tx pgx.Tx) (err error) {
		id, err = l.By(actor).record(ctx, tx, Run{c.RunID, c.Definition.Campaign, c.Definition.Channel}, "test send", "")
		return err
	})
	if err != nil {
		return fmt.Errorf("record a test send: %w", err)
	}
	result := send()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if _, err = l.Pool.Exec(ctx, `UPDATE drumbeat.actions SET detail = $2 WHERE id = $1`, id, result); err != nil {
		return errors.Join(ErrResultLost, err)
	}
	return nil
}

// ErrResultLost means that a test send was made and recorded, but not its result.
var ErrResultLost = errors.New("the result of a test send was not recorded")

// Action is a row of drumbeat.actions.
type Action struct {
	At                        time.Time
	KeyName, Action, Campaign string
	RunID                     int64
	Detail                    string
}

// Actions returns the latest, newest first, of one campaign or, when campaign is empty, of all.
func (l *Ledger) Actions(ctx context.Context, campaign string, limit int) ([]Action, error) {
	return collect[Action](l.Pool.Query(ctx, `SELECT at, key_name, action, campaign, coalesce(run_id, 0), detail
		FROM drumbeat.actions WHERE $1 IN ('', campaign) ORDER BY id DESC LIMIT $2`, campaign, limit))
}
