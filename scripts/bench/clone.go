package main

// A large ledger is made of copies of one real run, so its rows are as Drumbeat
// writes them, whichever columns they have.

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

// copyRows inserts the rows that from selects, in which the table is named original.
// differs gives the SQL for the columns in which a copy differs.
func (s *site) copyRows(table string, differs map[string]string, from string) {
	columns := servers.Value[[]string](s.Site, `SELECT array_agg(quote_ident(attname)) FROM pg_attribute
		WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped AND attidentity = '' AND attgenerated = ''`, table)
	values := make([]string, len(columns))
	for i, column := range columns {
		values[i] = cmp.Or(differs[column], "original."+column)
	}
	s.Exec(fmt.Sprintf(`INSERT INTO %[1]s (%s) SELECT %s FROM %[1]s original, %[4]s`, table, strings.Join(columns, ", "), strings.Join(values, ", "), from))
	s.Exec(`VACUUM ANALYZE ` + table)
}

// cloneRun adds copies of the ledger's only run.
func (s *site) cloneRun(copies int) {
	s.copyRows("drumbeat.runs", map[string]string{"scheduled_for": `original.scheduled_for - n * interval '1 hour'`},
		fmt.Sprintf(`generate_series(1, %d) n`, copies))
	s.copyRows("drumbeat.batches", map[string]string{"run_id": "run.id"},
		`drumbeat.runs run WHERE run.id <> original.run_id ORDER BY run.id, original.id`)
}

// reopenRun makes the ledger's only run so many times as large, with all that is added still to send.
func (s *site) reopenRun(scale int) {
	waiting := map[string]string{"state": "'waiting'"}
	for _, column := range []string{"reason", "call_id", "call_account", "called_at", "closed_at"} {
		waiting[column] = "NULL"
	}
	s.copyRows("drumbeat.batches", waiting, fmt.Sprintf(`generate_series(2, %d) n ORDER BY n, original.id`, scale))
	s.Exec(`UPDATE drumbeat.runs SET state = 'sending', finished_at = NULL, sent = 0, audience = audience * $1`, scale)
}
