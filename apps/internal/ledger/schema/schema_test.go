package schema_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

const schemaFile = "schema.sql"

var update = flag.Bool("update", false, "rewrite "+schemaFile+" from the migrations")

// Each version of PostgreSQL prints SQL in its own way. So the file is not compared
// as text: it is loaded, and one server describes both it and a migrated database.
func TestSchemaFileMatchesTheMigrations(t *testing.T) {
	t.Parallel()
	migrated := testsite.New(t)
	want := describe(migrated.Database)
	if *update {
		migrated.Check(os.WriteFile(schemaFile, []byte(want), 0o644))
	}

	loaded := testsite.Connect(t, testenv.Database(t), nil)
	loaded.Exec(readFile(t, schemaFile))

	// The last line ends the shorter text, so that a missing tail is a difference too.
	gotLines, wantLines := strings.Split(describe(loaded)+"(the end)", "\n"), strings.Split(want+"(the end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("%s is out of date near line %d; run: make generate\nit has:              %s\nthe migrations give: %s",
				schemaFile, i+1, gotLines[i], wantLines[i])
		}
	}
}
