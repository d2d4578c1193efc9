// Package postgres opens connection pools and tells kinds of database error apart.
package postgres

import (
	"context"
	"errors"
	"io"
	"net"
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
	if config.PingTimeout == 0 {
		config.PingTimeout = pingTimeout
	}
	conn := config.ConnConfig
	conn.Tracer = tracer
	modeChosen := strings.Contains(url, "default_query_exec_mode")
	// The two modes that do not ask for a statement's types cannot run ours. This one passes the same poolers.
	if !modeChosen || conn.DefaultQueryExecMode == pgx.QueryExecModeExec || conn.DefaultQueryExecMode == pgx.QueryExecModeSimpleProtocol {
		// Named prepared statements fail behind PgBouncer and pin RDS Proxy's connections.
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		useTextArrayCodec(conn.TypeMap())
		useUUIDArrayCodec(conn.TypeMap())
		if modeChosen {
			return nil
		}
		return noteIfDirect(ctx, conn)
	}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "drumbeat"
	}
	conn.RuntimeParams["client_encoding"] = "UTF8"
	return pgxpool.NewWithConfig(ctx, config)
}

// A process that freezes inside a transaction must not keep its locks.
const beginSQL = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s'`

// InTx runs do in a transaction, which is committed unless do fails.
func InTx(ctx context.Context, pool *pgxpool.Pool, do func(tx pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{BeginQuery: beginSQL}, do)
}

// SQLSTATE codes that Drumbeat explains to its users.
const (
	ReadOnlyTransaction = "25006"
	UndefinedTable      = "42P01"
	UndefinedColumn     = "42703"
	QueryCanceled       = "57014"
	CannotConnectNow    = "57P03"
)

// Code returns the SQLSTATE of err, or "" when the server did not send it.
func Code(err error) string {
	if serverError, ok := errors.AsType[*pgconn.PgError](err); ok {
		return serverError.Code
	}
	return ""
}

// Refusal returns the server's words when it refused the statement itself, so
// that running it again cannot help. A lost connection, a time-out or a
// conflict is not a refusal.
func Refusal(err error) (string, bool) {
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); connecting {
		return "", false
	}
	serverError, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || len(serverError.Code) < 2 {
		return "", false
	}
	switch serverError.Code[:2] {
	case "08", "40", "53", "55", "57", "58", "XX": // connection, rollback, resources, locks, operator, system, internal
		return "", false
	}
	if serverError.Hint != "" {
		return serverError.Message + " (" + strings.TrimSuffix(serverError.Hint, ".") + ")", true
	}
	return serverError.Message, true
}

// Storable returns text as PostgreSQL can hold it: valid UTF-8 without NUL.
func Storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// Failed reports whether err comes from a server or the network, and not from a rule of Drumbeat's.
func Failed(err error) bool {
	_, refused := errors.AsType[*pgconn.PgError](err)
	_, unreached := errors.AsType[*pgconn.ConnectError](err)
	_, cutOff := errors.AsType[net.Error](err)
	return refused || unreached || cutOff || pgconn.SafeToRetry(err) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.Canceled)
}
