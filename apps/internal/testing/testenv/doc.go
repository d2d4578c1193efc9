// Package testenv gives a test real servers, and removes them when it ends.
//
// Most tests need only a database of their own:
//
//	pool, err := pgxpool.New(t.Context(), testenv.Database(t))
//
// A test of an outage takes a whole server, from [Postgres] or [Redis]:
//
//	server := testenv.Postgres(t)
//	server.Crash()
//	server.Start()
//
// Run the tests with `make test`, or some of them with
// `scripts/with-servers.sh go test ./apps/internal/platform/queue`.
package testenv

const howToRun = "run `make test` or `scripts/with-servers.sh go test ...`"
