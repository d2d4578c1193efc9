// Package postgres is how Drumbeat uses pgx. [Open] makes a pool, [InTx] runs a transaction on it, and [Collect] and
// [Column] read a query's rows. [Code], [Constraint], [Refusal] and [Failed] tell kinds of error apart.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	connectTimeout = 10 * time.Second
	// A connection that was dropped in silence, as while a Lambda was frozen, is given up after this.
	pingTimeout = 5 * time.Second
)

// RowQuerier is a Querier, or Prepared.
type RowQuerier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Querier is a pool or a transaction.
type Querier interface {
	RowQuerier
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// Open returns a pool that connects on first use. tracer may be nil.
func Open(ctx context.Context, url string, maxConns int, tracer pgx.QueryTracer) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The driver's error quotes the URL, and cannot always find the password in a malformed one.
		return nil, errors.New("not a PostgreSQL URL; write postgres://user:password@host:5432/database, " +
			"with any special characters in the password percent-encoded")
	}
	config.MaxConns = max(config.MaxConns, int32(maxConns))
	config.MaxConnIdleTime = 5 * time.Minute
	config.PingTimeout = cmp.Or(config.PingTimeout, pingTimeout)
	conn := config.ConnConfig
	conn.Tracer = tracer
	modeChosen := strings.Contains(url, "default_query_exec_mode")
	// The two modes that do not ask for a statement's types cannot run ours. This one passes the same poolers.
	if !modeChosen || conn.DefaultQueryExecMode == pgx.QueryExecModeExec || conn.DefaultQueryExecMode == pgx.QueryExecModeSimpleProtocol {
		// Named prepared statements fail behind PgBouncer and pin RDS Proxy's connections.
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		useArrayCodec(conn.TypeMap())
		if modeChosen {
			return nil
		}
		return noteIfDirect(ctx, conn)
	}
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "drumbeat")
	conn.RuntimeParams["client_encoding"] = "UTF8"
	return pgxpool.NewWithConfig(ctx, config)
}

// A process that freezes inside a transaction must not keep its locks.
const beginSQL = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s'`

// InTx runs do in a transaction, which is committed unless do fails.
func InTx(ctx context.Context, pool *pgxpool.Pool, do func(tx pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{BeginQuery: beginSQL}, do)
}

// Collect returns a query's rows as structs, with a column for each field in order.
// It takes both results of Query, whose error pgx also reports through the rows.
func Collect[T any](rows pgx.Rows, _ error) ([]T, error) {
	return pgx.CollectRows(rows, pgx.RowToStructByPos[T])
}

// Column returns the values of a query's only column.
func Column[T any](rows pgx.Rows, _ error) ([]T, error) {
	return pgx.CollectRows(rows, pgx.RowTo[T])
}

// Storable returns text as PostgreSQL can hold it: valid UTF-8 without NUL.
func Storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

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
