package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const directKey = "drumbeat.direct"

// noteIfDirect marks a connection that has a server process to itself. A pooler makes up the process ID that it announces.
func noteIfDirect(ctx context.Context, conn *pgx.Conn) error {
	var pid uint32
	err := conn.QueryRow(ctx, `SELECT pg_backend_pid()::oid`, pgx.QueryExecModeExec).Scan(&pid)
	conn.PgConn().CustomData()[directKey] = pid == conn.PgConn().PID()
	return err
}

// Prepared is a pool for the statements that run for every batch, which cost more to
// plan than to run. It keeps them prepared, except behind a pooler.
type Prepared struct{ Pool *pgxpool.Pool }

// QueryRow is that of the pool.
func (p Prepared) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return scanner(func(into ...any) error {
		return p.Pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
			if conn.Conn().PgConn().CustomData()[directKey] == true {
				args = append([]any{pgx.QueryExecModeCacheStatement}, args...)
			}
			return conn.QueryRow(ctx, sql, args...).Scan(into...)
		})
	})
}

type scanner func(into ...any) error

func (s scanner) Scan(into ...any) error { return s(into...) }
