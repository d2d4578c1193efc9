package audience

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/spelling"
)

// Values is one person's further columns of audience_sql, packed: each column's text, and then its
// JSON if that differs, with a NUL between any two, which PostgreSQL's text cannot hold.
type Values string

const (
	valueSeparator = "\x00"
	largestValues  = 1 << 20
)

// valueSource returns the Values of those of some users who have any.
type valueSource func(ctx context.Context, userIDs []string) (map[string]Values, error)

// fromQuery is the variables that the audience's query gives.
type fromQuery struct {
	// columns are in the order in which they are packed.
	columns []string
	// places has, for each of a contact's Values, its column's place in columns, or -1.
	places []int
}

// columnFor returns the query's column that a variable may stand for. A contact's own comes first.
func (v *view) columnFor(variable string) (column string, may bool) {
	if column, explicit := strings.CutPrefix(variable, message.AudiencePrefix); explicit {
		return column, true
	}
	return variable, !slices.Contains(v.columns, variable) && (variable != message.UnsubscribeURL || !v.HasLinks)
}

// resolve finds the variables that are not the contact's: for a run among what it has stored, and otherwise in the statement.
func (c *query) resolve(ctx context.Context, request Request) (err error) {
	names := request.Names()
	if request.SQL == "" || !slices.ContainsFunc(names, func(name string) bool { _, may := c.columnFor(name); return may }) {
		return nil
	}
	var offered []string
	if request.RunID != 0 {
		err = c.Lists.QueryRow(ctx, `SELECT audience_columns FROM drumbeat.runs WHERE id = $1`, request.RunID).Scan(&c.given.columns)
		offered, c.values = c.given.columns, c.stored(request.RunID)
	} else {
		offered, err = c.statementColumns(ctx)
	}
	for _, name := range names {
		column, may := c.columnFor(name)
		if may && slices.Contains(offered, column) && !slices.Contains(c.given.columns, column) {
			c.given.columns = append(c.given.columns, column)
		}
		c.given.places = append(c.given.places, slices.IndexFunc(c.given.columns, func(given string) bool { return may && given == column }))
	}
	if c.offered = offered; request.RunID == 0 {
		c.values = c.lookUp // which takes a copy of c as it now is
	}
	return err
}

func (c *query) statementColumns(ctx context.Context) (columns []string, err error) {
	conn, err := c.Pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Release()
	ctx, cancel := postgres.WithDeadline(ctx)
	defer cancel()
	fields, err := audienceColumn.check(ctx, conn.Conn().PgConn(), trimStatement(c.sql))
	for _, field := range fields {
		columns = append(columns, field.Name)
	}
	return columns, err
}

// checkVariables finds a variable that neither the contacts nor the query has.
func (c *query) checkVariables(request Request) error {
	known := slices.Clone(c.columns)
	for _, column := range c.offered {
		known = append(known, column, message.AudiencePrefix+column)
	}
	variable, err := c.missing(request.Needs, known)
	if variable == "" {
		return err
	}
	uses := fmt.Sprintf("%s uses {{ %s }}", request.Where(variable), variable)
	if request.RunID != 0 {
		return faultf("%s, which %s lacks, and this run did not store at its snapshot; add the column there, or take it out of the content%s",
			uses, c.Contacts, spelling.Suggestion(variable, known))
	}
	return faultf("%s, but %s has no such column, nor has audience_sql; add it, or use one of: %.400s%s",
		uses, c.Contacts, strings.Join(slices.Concat(c.columns, c.offered), ", "), spelling.Suggestion(variable, known))
}

// valuesSQL returns the names by which a statement's leading columns go in a WITH, and what selects the packed columns from it.
func (c query) valuesSQL(fields []pgconn.FieldDescription) (aliases string, selected []string, err error) {
	names := []string{"drumbeat_id"}
	for _, column := range c.given.columns {
		isIt := func(field pgconn.FieldDescription) bool { return field.Name == column }
		place := slices.IndexFunc(fields, isIt)
		if place < 0 || slices.ContainsFunc(fields[place+1:], isIt) {
			return "", nil, faultf("audience_sql must have just one column %s, since the content uses it; name any other with AS", column)
		}
		for len(names) <= place {
			names = append(names, fmt.Sprint("drumbeat_", len(names)))
		}
		text := names[place] + `::text COLLATE "C"`
		selected = append(selected, text, fmt.Sprintf(`nullif(to_jsonb(%s)::text COLLATE "C", %s)`, names[place], text))
	}
	return strings.Join(names, ", "), selected, nil
}

// pack appends a row's packed columns.
func pack(packed []byte, fields [][]byte) []byte {
	for i, field := range fields {
		if i > 0 {
			packed = append(packed, valueSeparator...)
		}
		packed = append(packed, field...)
	}
	return packed
}

func (c query) differ(userID []byte, a, b Values) error {
	others := strings.Split(string(b), valueSeparator)
	place := 0
	for i, field := range strings.Split(string(a), valueSeparator) {
		if field != others[i] {
			place = i / 2
		}
	}
	return faultf("audience_sql gives user %s two rows that differ in %s, which the content uses; "+
		"make that one row, with GROUP BY and a function such as sum or jsonb_agg, or with DISTINCT ON", userID, c.given.columns[place])
}

// Read implements People.
func (c query) Read(ctx context.Context, userIDs []string) ([]Contact, error) {
	found, err := c.contacts.Read(ctx, userIDs)
	if err != nil || len(c.given.places) == 0 || len(c.given.columns) == 0 {
		return found, err
	}
	values, err := c.values(ctx, userIDs)
	if err != nil {
		return nil, err
	}
	var fields []string
	for i, id := range userIDs {
		if packed, has := values[id]; has && found[i].Found {
			fields = slices.AppendSeq(fields[:0], strings.SplitSeq(string(packed), valueSeparator))
			c.lay(fields, found[i].Values)
		}
	}
	return found, nil
}

func (c query) lay(fields, values []string) {
	for i, place := range c.given.places {
		switch {
		case place < 0:
		case i < c.texts || fields[2*place+1] == "":
			values[i] = fields[2*place]
		default:
			values[i] = fields[2*place+1]
		}
	}
}

// WithValues implements People.
func (c query) WithValues(columns []string, values map[string]Values) People {
	places := slices.Clone(c.given.places)
	for i, place := range places {
		if place >= 0 {
			places[i] = slices.Index(columns, c.given.columns[place])
		}
	}
	c.given = fromQuery{columns, places}
	c.values = func(context.Context, []string) (map[string]Values, error) { return values, nil }
	return c
}

// ValueColumns implements People.
func (c query) ValueColumns() []string { return c.given.columns }

// The lateral join forces a look-up by key, since a run's rows have no statistics at first.
const storedValuesSQL = `
	SELECT id, v.packed FROM unnest($2::text[]) id, LATERAL (SELECT packed FROM drumbeat.audience_values WHERE run_id = $1 AND user_id = id LIMIT 1) v`

func (c query) stored(runID int64) valueSource {
	return func(ctx context.Context, userIDs []string) (map[string]Values, error) {
		values, bytes := make(map[string]Values, len(userIDs)), 0
		rows, _ := c.Lists.Query(ctx, storedValuesSQL, pgx.QueryResultFormats{pgx.BinaryFormatCode}, runID, userIDs)
		defer rows.Close()
		for rows.Next() {
			if c.mostBytes > 0 && bytes > c.mostBytes {
				return nil, Oversize{BytesEach: bytes / len(values)}
			}
			row := rows.RawValues()
			values[string(row[0])], bytes = Values(row[1]), bytes+len(row[1])
		}
		return values, rows.Err()
	}
}

// lookUp runs the query for a few people, as for a test send.
func (c query) lookUp(ctx context.Context, userIDs []string) (map[string]Values, error) {
	values := map[string]Values{}
	err := c.run(ctx, userIDs, func(p person) error {
		values[string(p.userID)] = Values(p.values)
		return nil
	})
	if err == nil && len(values) < len(userIDs) {
		err = Fault("that user is not in the audience, and so has none of the values that the content takes from audience_sql")
	}
	return values, err
}
