package audience

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

const conversionsAtOnce = 25_000

var goalColumn = sqlColumn{"goal_sql", "goal_sql must be one read-only SELECT whose first columns are a user ID and a time"}

// Goal asks for the rows of a goal_sql whose times are within a span.
type Goal struct {
	SQL         string
	From, Until time.Time
}

// The ID is spelt as the snapshot spells it. The order keeps each lot of users close together.
const goalSQL = `
	WITH drumbeat_goal (drumbeat_id, drumbeat_at) AS NOT MATERIALIZED (%s
	) SELECT id::text, at FROM (SELECT %s AS id, drumbeat_at::timestamptz AS at FROM drumbeat_goal
		WHERE drumbeat_at BETWEEN $1::timestamptz AND $2::timestamptz AND drumbeat_id IS NOT NULL) g ORDER BY g.id, at`

// Conversions runs a goal's statement once, and gives do the users' times, each in order, a bounded lot at a time. One user may be in several lots.
func (s *Source) Conversions(ctx context.Context, goal Goal, do func(ctx context.Context, times map[string][]time.Time) error) error {
	v, err := s.describe(ctx)
	if err != nil {
		return err
	}
	err = s.readOnly(postgres.Allow(ctx, s.Timeout+timeoutGrace), func(ctx context.Context, tx pgx.Tx) error {
		sql, err := v.conversionsSQL(ctx, tx, trimStatement(goal.SQL))
		if err != nil {
			return err
		}
		queryCtx, stop := context.WithCancel(ctx)
		rows, _ := tx.Query(queryCtx, sql, goal.From, goal.Until)
		defer rows.Close()
		defer stop() // first, or closing would read the rest
		return s.inLots(ctx, rows, do)
	})
	return explainConflict(err)
}

func (v *view) conversionsSQL(ctx context.Context, tx pgx.Tx, sql string) (string, error) {
	fields, err := goalColumn.check(ctx, tx.Conn().PgConn(), sql)
	if err != nil {
		return "", err
	}
	if len(fields) < 2 || !slices.Contains([]uint32{pgtype.TimestamptzOID, pgtype.TimestampOID}, fields[1].DataTypeOID) {
		return "", faultf("%s; make its second column a timestamptz, as in SELECT user_id, created_at FROM orders", goalColumn.rule)
	}
	id := "drumbeat_id::text"
	// A text may be a list's contact, which no cast to the view's type would take.
	if usualIDTypes[fields[0].DataTypeOID] != "" {
		id = "drumbeat_id"
	} else if v.idType == "uuid" {
		id = "lower(drumbeat_id::text)"
	}
	return fmt.Sprintf(goalSQL, sql, id), nil
}

func (s *Source) inLots(ctx context.Context, rows pgx.Rows, do func(context.Context, map[string][]time.Time) error) error {
	times, count := map[string][]time.Time{}, 0
	for rows.Next() {
		var id string
		var at time.Time
		if err := rows.Scan(&id, &at); err != nil {
			return err
		} else if len(id) > maxIDBytes {
			return faultf("goal_sql returned an ID of %d bytes, and the limit is %d; put the user ID in its first column", len(id), maxIDBytes)
		}
		if times[id], count = append(times[id], at), count+1; count%conversionsAtOnce == 0 {
			if err := do(ctx, times); err != nil {
				return err
			}
			clear(times)
		}
	}
	if err := rows.Err(); err != nil || len(times) == 0 {
		return goalColumn.explain(err, s.Timeout)
	}
	return do(ctx, times)
}

// CheckGoal finds a fault in a goal_sql by running it for one instant.
func (s *Source) CheckGoal(ctx context.Context, sql string, at time.Time) error {
	return s.Conversions(ctx, Goal{sql, at, at}, func(context.Context, map[string][]time.Time) error { return nil })
}
