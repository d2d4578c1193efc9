// Package report reads the ledger for people: the command, the console, alarms and result files.
// It changes nothing, takes no lock, and no decision to send depends on it.
//
//	r := report.New(pool, clock)
//	run, err := r.Runs.Current(ctx, "new-terms")
//	status, err := r.Runs.Status(ctx, run.ID)
package report

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Report groups the readers by what they are asked about.
type Report struct {
	Runs        Runs
	Campaigns   Campaigns
	People      People
	System      System
	Sequences   Sequences
	Experiments Experiments
	Drafts      Drafts
}

type (
	// Runs answers for one run, or lists them.
	Runs reader
	// Campaigns answers for campaigns, and the starts that are to come.
	Campaigns reader
	// People says what happened to one person.
	People reader
	// System answers for the lanes, the dead letters and the alarms.
	System reader
	// Sequences answers for steps, and who waits for them.
	Sequences reader
	// Experiments answers for variants, holdouts and goals.
	Experiments reader
)

type reader struct {
	pool  *pgxpool.Pool
	clock clock.Clock
}

// New returns the readers of a ledger.
func New(pool *pgxpool.Pool, clock clock.Clock) Report {
	r := reader{pool, clock}
	return Report{Runs(r), Campaigns(r), People(r), System(r), Sequences(r), Experiments(r), Drafts(r)}
}

// inRead turns JIT off. For a large run the planner would compile the query, which takes several times as long as running it.
func inRead(ctx context.Context, pool *pgxpool.Pool, do func(tx pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, pool, postgres.ReadOnly(ctx, `SET LOCAL jit = off`), do)
}

// collect returns the rows of a query that reads all of a run's batches.
func collect[T any](ctx context.Context, pool *pgxpool.Pool, sql string, args ...any) (all []T, err error) {
	err = inRead(ctx, pool, func(tx pgx.Tx) (err error) {
		all, err = postgres.Collect[T](tx.Query(ctx, sql, args...))
		return err
	})
	return all, err
}
