package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// exec runs a statement whose result does not matter.
func exec(ctx context.Context, db postgres.Querier, sql string, args ...any) error {
	_, err := db.Exec(ctx, sql, args...)
	return err
}

// rows is a query's result. It has been read whole, so the connection is free for more statements.
type rows[T any] struct {
	all []T
	err error
}

// query reads rows that have a column for each field of T, in order.
func query[T any](ctx context.Context, db postgres.Querier, sql string, args ...any) rows[T] {
	all, err := postgres.Collect[T](db.Query(ctx, sql, args...))
	return rows[T]{all, err}
}

// each calls do for every row, and stops at the first error.
func (r rows[T]) each(do func(T) error) error {
	for _, row := range r.all {
		if err := do(row); err != nil {
			return err
		}
	}
	return r.err
}

// first returns the first row, if there is one.
func (r rows[T]) first() (row T, found bool, err error) {
	if len(r.all) == 0 {
		return row, false, r.err
	}
	return r.all[0], true, nil
}

// idRow is a row that has only an ID.
type idRow struct{ ID int64 }

// noRowsAs replaces the error of a statement that matched no row.
func noRowsAs(instead, err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return instead
	}
	return err
}

// guarded is for a statement that checks the state which it leaves: if no row matched, that state has moved on.
func guarded(err error) error { return noRowsAs(ErrStale, err) }

// UnlessStale drops the error that only means that another process has done the work.
func UnlessStale(err error) error {
	if errors.Is(err, ErrStale) {
		return nil
	}
	return err
}

// wrap says what was being done when err happened. It keeps nil as nil.
func wrap(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf(format+": %w", append(args, err)...)
}
