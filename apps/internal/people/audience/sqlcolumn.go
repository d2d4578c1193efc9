package audience

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// sqlColumn is a campaign's column that holds a statement whose first column is a user ID.
type sqlColumn struct{ name, rule string }

// readOnly runs an author's statement where it can change nothing, and cannot outlast the time-out.
func (s *Source) readOnly(ctx context.Context, do func(context.Context, pgx.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout+timeoutGrace)
	defer cancel()
	// A proxy may drop a cancel request, so the server keeps the time itself.
	tx, err := s.Pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: fmt.Sprintf(
		`BEGIN READ ONLY; SET LOCAL statement_timeout = %d; SET LOCAL idle_in_transaction_session_timeout = %d; SET LOCAL standard_conforming_strings = on`,
		s.Timeout.Milliseconds(), (s.Timeout + timeoutGrace).Milliseconds())})
	if err != nil {
		return err
	}
	// Never committed, so that not even a setting outlives the query.
	defer func() { _ = tx.Rollback(ctx) }()
	return do(ctx, tx)
}

// check has the server parse the statement alone, which proves that it
// is one whole statement and so cannot reach outside the brackets it is put in.
func (c sqlColumn) check(ctx context.Context, conn *pgconn.PgConn, sql string) ([]pgconn.FieldDescription, error) {
	description, err := conn.Prepare(ctx, "", sql, nil)
	if serverError, ok := errors.AsType[*pgconn.PgError](err); ok && strings.Contains(serverError.Message, "multiple commands") {
		return nil, faultf("%s, but it has several statements", c.rule)
	} else if err != nil {
		return nil, blame(err, c.name+" is refused")
	}
	switch verb, _ := nextToken(sql + " "); {
	case len(description.Fields) == 0 || !slices.Contains([]string{"select", "with", "values", "table", "("}, strings.ToLower(sql[:verb])):
		return nil, Fault(c.rule)
	case len(description.ParamOIDs) > 0:
		return nil, faultf("%s has a parameter such as $1; write the value in its place", c.name)
	}
	switch first := description.Fields[0]; first.DataTypeOID {
	case pgtype.BoolOID, pgtype.RecordOID, pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID, pgtype.JSONOID, pgtype.JSONBOID,
		pgtype.Int4ArrayOID, pgtype.Int8ArrayOID, pgtype.TextArrayOID, pgtype.UUIDArrayOID:
		return nil, faultf("the first column of %s, %s, is not an integer, a UUID or text; put the user ID first", c.name, first.Name)
	}
	return description.Fields, nil
}

// explain words the error of the statement, which may be nil.
func (c sqlColumn) explain(err error, timeout time.Duration) error {
	words, _ := postgres.Refusal(err)
	switch code := postgres.Code(err); {
	case code == postgres.ReadOnlyTransaction || strings.Contains(words, "data-modifying"):
		return faultf("%s, but it writes", c.rule)
	case code == postgres.QueryCanceled || errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s was cancelled or took longer than DRUMBEAT_SNAPSHOT_TIMEOUT (%v); add an index or simplify it: %w", c.name, timeout, err)
	}
	return blame(err, c.name+" failed")
}
