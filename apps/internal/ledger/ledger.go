// Package ledger is the record of what happened to each person, and the only
// code that changes it.
//
// Every change checks the state that it leaves, so a late, repeated or
// concurrent caller changes nothing. Locks are taken in one order: lane, run, batch.
//
// A batch moves like this, and is split when its members' fates differ:
//
//	waiting -> queued -> sending -> sent
//	   ^         |  ^       |-----> unknown -> sent, or waiting
//	   '---------'  '-------'       failed  -> waiting, by a redrive
package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// ErrOvertaken means that the state had moved on, so nothing was changed.
var ErrOvertaken = errors.New("another process got there first")

// Ledger reads and changes the drumbeat schema.
type Ledger struct {
	Pool  *pgxpool.Pool
	Clock clock.Clock

	// Deployment is this installation's name. The ledger of another sends nothing.
	Deployment             string
	BatchSize, MaxAttempts int
	RetryDelay             time.Duration
	// LostAfter is how long a message may go unheard of before its work is offered again.
	LostAfter time.Duration
	// Events lists where batch.sent goes.
	Events []outbox.Destination
	// Results says whether a finished run's files are written.
	Results bool
	// Retention is how long a finished run keeps its user IDs. Zero is for ever.
	Retention time.Duration
	// DomainPaces holds for every call to those domains.
	DomainPaces pace.Domains
	// HasLinks says whether mail gets an unsubscribe link.
	HasLinks bool
	// PublicURL is where the gateway is, for the links in notices. It may be empty.
	PublicURL string

	// actor is nil but in the copy that By returns.
	actor *Actor
}

func (l *Ledger) inTx(ctx context.Context, do func(tx pgx.Tx) error) error {
	return postgres.InTx(ctx, l.Pool, do)
}

// The planner takes a query on a large run for one worth compiling, which then takes several times as long as running it.
const beginReadSQL = `BEGIN READ ONLY; SET LOCAL jit = off`

func (l *Ledger) inRead(ctx context.Context, do func(tx pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, l.Pool, pgx.TxOptions{BeginQuery: beginReadSQL}, do)
}

// survey is collect for a query that reads all of a run's batches while someone waits.
func survey[T any](ctx context.Context, l *Ledger, sql string, args ...any) (all []T, err error) {
	err = l.inRead(ctx, func(tx pgx.Tx) (err error) {
		all, err = collect[T](tx.Query(ctx, sql, args...))
		return err
	})
	return all, err
}

func (l *Ledger) often() postgres.Often { return postgres.Often{Pool: l.Pool} }

// guarded turns "no row matched" into ErrOvertaken.
func guarded(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return ErrOvertaken
	}
	return err
}

// collect returns a query's rows as structs, with a column for each field in order.
func collect[T any](rows pgx.Rows, err error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[T])
}

// column returns the values of a query's only column.
func column[T any](rows pgx.Rows, err error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowTo[T])
}

// EventsSecret returns the key, made by the first migration, that signs events when none is set.
func (l *Ledger) EventsSecret(ctx context.Context) (secret string, err error) {
	err = l.Pool.QueryRow(ctx, `SELECT events_secret FROM drumbeat.installation`).Scan(&secret)
	return secret, err
}
