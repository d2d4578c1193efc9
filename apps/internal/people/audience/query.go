package audience

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

const (
	maxIDBytes = 128
	// The client waits this much longer than the server, whose error says more.
	timeoutGrace         = 5 * time.Second
	conflictWithRecovery = "40001"
)

var audienceColumn = sqlColumn{"audience_sql", "audience_sql must be one read-only SELECT whose first column is the user ID"}

// query is the people that a campaign's audience_sql returns.
type query struct {
	*contacts
	sql    string
	group  func(Contact) uint32
	refuse refuseFunc

	// offered is the query's columns that the content could use.
	offered []string
	given   fromQuery
	values  valueSource
}

// Stream implements People. It runs the query once, and leaves out any ID that is NULL.
func (c query) Stream(ctx context.Context, do func(Member) error) error {
	ctx = postgres.Allow(ctx, c.Timeout+timeoutGrace)
	d := c.newDeduplicator(c.channel.Name, c.group)
	defer d.close()
	d.hasValues, d.refuse = len(c.given.columns) > 0, c.refuse
	err := c.run(ctx, nil, d.add)
	if err == nil {
		err = d.each(ctx, c.unbounded().Read, do)
	}
	return explainConflict(err)
}

// explainConflict names the settings that let a long read finish on a replica.
func explainConflict(err error) error {
	if postgres.Code(err) != conflictWithRecovery {
		return err
	}
	return fmt.Errorf("the replica cancelled the audience's query, which held up its replay; on the replica, turn hot_standby_feedback on, "+
		"or raise max_standby_streaming_delay above the time that the query takes: %w", err)
}

// run gives add each person in the audience or, unless only is nil, each of those.
func (c query) run(ctx context.Context, only []string, add func(person) error) error {
	return c.readOnly(ctx, func(ctx context.Context, tx pgx.Tx) error { return c.runIn(ctx, tx, only, add) })
}

func (c query) runIn(ctx context.Context, tx pgx.Tx, only []string, add func(person) error) error {
	sql := trimStatement(c.sql)
	fields, err := audienceColumn.check(ctx, tx.Conn().PgConn(), sql)
	if err == nil {
		sql, err = c.snapshotSQL(sql, fields, len(only))
	}
	if err != nil {
		return err
	}
	streamCtx, stop := context.WithCancel(ctx)
	defer stop()
	var parameters [][]byte
	for _, userID := range only {
		parameters = append(parameters, []byte(userID))
	}
	rows := tx.Conn().PgConn().ExecParams(streamCtx, sql, parameters, nil, nil, nil)
	err = c.addRows(rows, add)
	if err != nil {
		stop() // or closing would read the rest of the audience
	}
	_, queryErr := rows.Close()
	if err == nil {
		return c.explain(queryErr)
	}
	return err
}

// usualIDTypes has the idType of each type that needs no cast.
var usualIDTypes = map[uint32]string{pgtype.Int2OID: "bigint", pgtype.Int4OID: "bigint", pgtype.Int8OID: "bigint", pgtype.UUIDOID: "uuid"}

// People come in order of ID, which keeps each batch's look-up within a few pages.
const snapshotSQL = `
	WITH drumbeat_audience (%[1]s) AS (%[2]s
	) SELECT %[3]s FROM (SELECT DISTINCT %[4]s FROM drumbeat_audience WHERE %[5]s) a
	LEFT JOIN %[6]s c ON c.user_id = a.id %[7]s ORDER BY 1`

// snapshotSQL selects an ID, an address, any groupColumns and any values. It has so many parameters, which are the only IDs wanted.
func (c query) snapshotSQL(sql string, fields []pgconn.FieldDescription, only int) (string, error) {
	// By way of text, so that 1.5 is refused and not rounded to someone else.
	cast := "drumbeat_id::text::" + c.idType
	if usualIDTypes[fields[0].DataTypeOID] == c.idType {
		cast = "drumbeat_id" // so that its index can give the order
	}
	address := c.asText(c.channel.AddressColumn)
	columns, grouping := "a.id, "+address, ""
	switch c.idType {
	case "bigint", "uuid":
	case "text":
		columns = `a.id COLLATE "C", ` + address
	default:
		// A type such as citext has several spellings of one ID; the contact's is the one that Read will meet.
		columns, grouping = `coalesce(min(c.user_id::text), a.id::text) COLLATE "C", min(nullif(`+address+`, '') COLLATE "C")`, "GROUP BY a.id"
	}
	for _, column := range c.groupColumns() {
		if grouping != "" {
			column = "min(" + column + ")"
		}
		columns += ", " + column
	}
	aliases, values, err := c.valuesSQL(fields)
	distinct := cast + " AS id"
	for i, value := range values {
		name := fmt.Sprint("drumbeat_value_", i)
		if distinct, columns = distinct+", "+value+" AS "+name, columns+", "+name; grouping != "" {
			grouping += ", " + name
		}
	}
	wanted := "drumbeat_id IS NOT NULL"
	if only > 0 {
		parameters := make([]string, only)
		for i := range parameters {
			parameters[i] = fmt.Sprintf("$%d::text::%s", i+1, c.idType)
		}
		wanted = cast + " IN (" + strings.Join(parameters, ", ") + ")"
	}
	return fmt.Sprintf(snapshotSQL, aliases, sql, columns, distinct, wanted, c.Contacts, grouping), err
}

// groupColumns selects the locale and the time zone, or nothing if no group goes by them.
func (c query) groupColumns() []string {
	if c.group == nil || !c.locale && !c.timezone {
		return nil
	}
	columns := []string{"NULL::text", "NULL::text"}
	if c.locale {
		columns[0] = c.asText("locale")
	}
	if c.timezone {
		columns[1] = c.asText("timezone")
	}
	return columns
}

// addRows adds each person once, though the view may have several rows for them.
func (c query) addRows(rows *pgconn.ResultReader, add func(person) error) error {
	var p person
	var values []byte
	started, firstValue := false, 2+len(c.groupColumns())
	for rows.NextRow() {
		row := rows.Values()
		values = pack(values[:0], row[firstValue:])
		samePerson := started && bytes.Equal(row[0], p.userID)
		switch {
		case len(row[0]) > maxIDBytes:
			return faultf("audience_sql returned an ID of %d bytes, and the limit is %d; put the user ID in its first column", len(row[0]), maxIDBytes)
		case len(values) > largestValues:
			return faultf("audience_sql gives user %s over %d MiB in the columns that the content uses; select less", row[0], largestValues>>20)
		case samePerson && !bytes.Equal(values, p.values):
			return c.differ(p.userID, Values(p.values), Values(values))
		case samePerson && !preferred(string(row[1]), string(p.address)):
			continue
		case started && !samePerson:
			if err := add(p); err != nil {
				return err
			}
		}
		p.userID, p.address, p.values, started = append(p.userID[:0], row[0]...), append(p.address[:0], row[1]...), append(p.values[:0], values...), true
		if firstValue > 2 {
			p.locale, p.timezone = string(row[2]), string(row[3])
		}
	}
	if !started {
		return nil
	}
	return add(p)
}

func (c query) explain(err error) error {
	words, _ := postgres.Refusal(err)
	switch {
	case strings.HasPrefix(words, "invalid input syntax") && len(c.given.columns) > 0:
		kind, _, _ := strings.Cut(words, ":") // the rest is somebody's value
		return faultf("audience_sql failed: %s; check its casts, and that its first column fits %s.user_id", kind, c.Contacts)
	case strings.HasPrefix(words, "invalid input syntax"):
		return faultf("audience_sql failed: %s; its first column must fit %s.user_id", words, c.Contacts)
	}
	return audienceColumn.explain(err, c.Timeout)
}
