package audience

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// view is the contacts view, as it was when described.
type view struct {
	*Source
	// columns is empty when there is no such view.
	columns []string
	// idType is what IDs are cast to, so that the view's index serves them.
	idType string
	// textIsJSON has the columns whose text is JSON already, which to_jsonb would take apart and build again.
	textIsJSON map[string]bool
	// times has the columns that hold a date or a time stamp.
	times []string
}

// Text in a collation that ignores case gets a longer name, so that it is not taken for plain text.
const describeSQL = `
	SELECT a.attname, CASE WHEN NOT c.collisdeterministic THEN 'pg_catalog.text' ELSE format_type(coalesce(nullif(t.typbasetype, 0), t.oid), -1) END
	FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_collation c ON c.oid = a.attcollation
	WHERE a.attrelid = to_regclass($1) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`

func (s *Source) describe(ctx context.Context) (*view, error) { return s.describeView(ctx, s.Contacts) }

func (s *Source) describeView(ctx context.Context, viewName string) (*view, error) {
	v := &view{Source: s, textIsJSON: map[string]bool{}}
	var name, kind string
	rows, _ := s.Pool.Query(ctx, describeSQL, viewName)
	_, err := pgx.ForEachRow(rows, []any{&name, &kind}, func() error {
		v.columns, v.textIsJSON[name] = append(v.columns, name), kind == "jsonb" || kind == "boolean" || widened(kind) == "bigint"
		if kind == "date" || strings.HasPrefix(kind, "timestamp") {
			v.times = append(v.times, name)
		}
		if name == "user_id" {
			v.idType = widened(kind)
		}
		return nil
	})
	return v, blame(err, "cannot read "+viewName)
}

// amongIDs is the condition that user_id is in $1. The subquery hides the array from the planner,
// which would otherwise cost each of its thousand elements, and on a small table choose to read all of it.
func (v *view) amongIDs() string {
	return fmt.Sprintf(`user_id = ANY ((SELECT $1::text[]::%s[])::%[1]s[])`, v.idType)
}

// widened returns a type that holds any ID and still compares through the column's index.
func widened(kind string) string {
	switch kind {
	case "smallint", "integer":
		return "bigint"
	case "character varying":
		return "text"
	}
	return kind
}

// check finds a view that is missing, or lacks a column that the request needs.
func (v *view) check(request Request) error {
	address := channel.Of(request.Channel).AddressColumn
	example := fmt.Sprintf("CREATE VIEW %s AS SELECT id AS user_id, %s, name FROM users", v.Contacts, cmp.Or(address, "email"))
	if len(v.columns) == 0 {
		return faultf("the contacts view %s does not exist; name yours in DRUMBEAT_CONTACTS, or make it: %s", v.Contacts, example)
	}
	if request.AnyColumns {
		address = "" // it may come with the message
	}
	for _, required := range []string{"user_id", address} {
		// A list's members may have such an address of their own.
		if required != "" && !slices.Contains(v.columns, required) && (required != listVariable(request.Channel) || request.List == "") {
			return faultf("%s has no column %s; make it like this: %s", v.Contacts, required, example)
		}
	}
	if request.Locale && !request.AnyColumns && !slices.Contains(v.columns, "locale") {
		return faultf("the content has translations, but %s has no column locale to choose by; add it", v.Contacts)
	}
	return nil
}

// Check finds what is wrong with the views that a channel reads. If nothing is, it reports whether an index serves user_id.
func (s *Source) Check(ctx context.Context, channelName string) (indexed bool, err error) {
	c, err := s.contacts(ctx, Request{Channel: channelName})
	if err != nil {
		return false, err
	}
	if _, err := c.Read(ctx, []string{}); err != nil {
		return false, err
	}
	return s.indexServes(ctx, "= ANY (", c.readSQL, []string{})
}

// indexServes reports whether an index could answer the condition of a query that has a mark in it.
func (s *Source) indexServes(ctx context.Context, mark, sql string, args ...any) (indexed bool, err error) {
	err = pgx.BeginTxFunc(ctx, s.Pool, postgres.ReadOnly(ctx, `SET LOCAL enable_seqscan = off`), func(tx pgx.Tx) error {
		var plan string
		err := tx.QueryRow(ctx, `EXPLAIN (FORMAT JSON) `+sql, args...).Scan(&plan)
		for line := range strings.Lines(plan) {
			indexed = indexed || strings.Contains(line, `"Index Cond"`) && strings.Contains(line, mark)
		}
		return err
	})
	return indexed, err
}

// Shape is the contacts view as a single message is checked against it.
type Shape struct{ view *view }

// Shape describes the contacts view, which must exist and have a user_id.
func (s *Source) Shape(ctx context.Context) (Shape, error) {
	v, err := s.describe(ctx)
	if err == nil {
		err = v.check(Request{Channel: channel.Webhook}) // which needs no column but user_id
	}
	return Shape{v}, err
}

// Has reports whether contacts have a column.
func (s Shape) Has(column string) bool { return slices.Contains(s.view.columns, column) }

// CheckAddresses finds a view that has no column for a channel's addresses.
func (s Shape) CheckAddresses(channelName string) error {
	return s.view.check(Request{Channel: channelName})
}

// UserID returns an ID as the view spells it. Its error says what it should have been.
func (s Shape) UserID(typed string) (string, error) {
	id, ok := castable(typed, s.view.idType)
	switch {
	case !ok:
		return "", fmt.Errorf("must be of the type of %s.user_id (%s), and at most %d bytes", s.view.Contacts, s.view.idType, maxIDBytes)
	case s.view.idType == "uuid":
		return strings.ToLower(strings.Join([]string{id[:8], id[8:12], id[12:16], id[16:20], id[20:]}, "-")), nil
	case s.view.idType == "bigint":
		number, _ := strconv.ParseInt(id, 10, 64) // castable has parsed it
		return strconv.FormatInt(number, 10), nil
	}
	return id, nil
}
