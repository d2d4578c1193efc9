package testenv_test

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
)

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func execute(t *testing.T, conn *pgx.Conn, sql string) {
	t.Helper()
	if _, err := conn.Exec(t.Context(), sql); err != nil {
		t.Fatal(err)
	}
}

func queryText(t *testing.T, conn *pgx.Conn, sql string) string {
	t.Helper()
	var text string
	if err := conn.QueryRow(t.Context(), sql).Scan(&text); err != nil {
		t.Fatal(err)
	}
	return text
}

func TestDatabasesShareNothing(t *testing.T) {
	t.Parallel()
	execute(t, connect(t, testenv.Database(t)), "CREATE TABLE people ()")

	other := connect(t, testenv.Database(t))

	if got := queryText(t, other, "SELECT count(*)::text FROM pg_stat_user_tables"); got != "0" {
		t.Errorf("a new database has %s tables, want none", got)
	}
}

func TestAScriptRunsOnceAndItsDatabasesShareNothing(t *testing.T) {
	t.Parallel()
	const script = "CREATE TABLE draws AS SELECT gen_random_uuid()::text AS draw"
	first := connect(t, testenv.DatabaseAfter(t, script))
	want := queryText(t, first, "DELETE FROM draws RETURNING draw")

	second := connect(t, testenv.DatabaseAfter(t, script))

	if got := queryText(t, second, "SELECT draw FROM draws"); got != want {
		t.Errorf("the second database has %s, want the first's %s", got, want)
	}
}

func TestDatabaseIsDroppedThoughStillInUse(t *testing.T) {
	t.Parallel()
	var url string
	// Cleanups run in reverse, so this one follows the drop.
	t.Cleanup(func() {
		_, err := pgx.Connect(context.Background(), url)
		const noSuchDatabase = "3D000"
		if refusal, ok := errors.AsType[*pgconn.PgError](err); url != "" && (!ok || refusal.Code != noSuchDatabase) {
			t.Errorf("connecting after the test gave %v, want no such database", err)
		}
	})
	url = testenv.Database(t)

	if _, err := pgx.Connect(t.Context(), url); err != nil {
		t.Fatal(err)
	}
}

func TestDatabaseIsNewThoughTheServerURLNamesOneInItsQuery(t *testing.T) {
	server := testenv.Postgres(t)
	t.Setenv("DRUMBEAT_TEST_DATABASE_URL", server.URL+"&dbname=postgres")

	if got := queryText(t, connect(t, testenv.Database(t)), "SELECT current_database()"); got == "postgres" {
		t.Errorf("got the database of %s, want a new one", os.Getenv("DRUMBEAT_TEST_DATABASE_URL"))
	}
}
