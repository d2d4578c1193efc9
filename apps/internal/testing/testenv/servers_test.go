package testenv_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
)

func TestPostgresKeepsOnlyCommittedRowsThroughACrash(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	conn := connect(t, server.URL)
	// Recovery empties an unlogged table, and a clean stop does not.
	execute(t, conn, `
		CREATE TABLE people AS SELECT 'ada' AS name;
		CREATE UNLOGGED TABLE scratch AS SELECT 'scratch' AS name`)
	execute(t, conn, "BEGIN; INSERT INTO people VALUES ('uncommitted')")

	server.Crash()
	if _, err := pgx.Connect(t.Context(), server.URL); err == nil {
		t.Fatal("the server answers after its crash")
	}
	server.Start()

	conn = connect(t, server.URL)
	if got := queryText(t, conn, "SELECT string_agg(name, ' ') FROM (TABLE people UNION TABLE scratch) t"); got != "ada" {
		t.Errorf("rows after the crash are %q, want ada alone", got)
	}
	if got := queryText(t, conn, "SHOW fsync"); got != "on" {
		t.Errorf("fsync is %s, want on", got)
	}
}

func TestRedisComesBackEmptyAtTheSameURL(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	options, err := redis.ParseURL(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	options.MaxRetries, options.DialerRetries = -1, 1
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	if err := client.Set(t.Context(), "key", "value", 0).Err(); err != nil {
		t.Fatal(err)
	}

	server.Stop()
	if client.Ping(t.Context()).Err() == nil {
		t.Fatal("the server answers after it stopped")
	}
	server.Start()

	if keys, err := client.DBSize(t.Context()).Result(); keys != 0 || err != nil {
		t.Errorf("after the restart: %d keys and error %v, want neither", keys, err)
	}
}

// failureRecorder keeps a helper's failure from failing the real test.
type failureRecorder struct {
	testing.TB
	message chan string
}

func (r failureRecorder) Fatalf(format string, args ...any) {
	r.message <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestMissingServerFailsAndSaysWhatToRun(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("DRUMBEAT_TEST_DATABASE_URL", "")
	for name, helper := range map[string]func(testing.TB){
		"Database": func(t testing.TB) { testenv.Database(t) },
		"Postgres": func(t testing.TB) { testenv.Postgres(t) },
		"Redis":    func(t testing.TB) { testenv.Redis(t) },
	} {
		recorder := failureRecorder{TB: t, message: make(chan string)}
		go func() {
			defer close(recorder.message)
			helper(recorder)
		}()
		if got := <-recorder.message; !strings.Contains(got, "make test") {
			t.Errorf("%s failed with %q, want advice to run make test", name, got)
		}
	}
}
