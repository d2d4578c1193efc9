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

import (
	"os"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

// Database returns the URL of a new, empty database on the server that all tests share.
func Database(t testing.TB) string {
	t.Helper()
	return servers.Database(t)
}

// DatabaseAfter is [Database] with a script already run in it. Whatever the script draws at random is the same in each.
func DatabaseAfter(t testing.TB, script string) string {
	t.Helper()
	return servers.DatabaseAfter(t, script)
}

// PostgresServer is a cluster that belongs to one test.
type PostgresServer struct{ *servers.Server }

// Postgres starts a cluster with fsync on. It is for tests that crash the server; [Database] is much cheaper.
func Postgres(t testing.TB) *PostgresServer {
	t.Helper()
	return &PostgresServer{servers.Postgres(t, servers.PostgresOptions{Durable: true})}
}

// Crash stops the server at once, with no checkpoint.
func (s *PostgresServer) Crash() { s.Stop() }

// RedisServer is a Redis that belongs to one test. It loses its keys when it stops.
type RedisServer = servers.Server

// Redis starts an empty Redis.
func Redis(t testing.TB) *RedisServer {
	t.Helper()
	return servers.Redis(t)
}

// AWS returns a configuration that leads every client to moto, and moto's URL.
// It skips the test when DRUMBEAT_TEST_AWS_URL is not set. All tests share one
// moto, so give each resource a unique name.
func AWS(t testing.TB) (config aws.Config, endpointURL string) {
	t.Helper()
	endpointURL = os.Getenv("DRUMBEAT_TEST_AWS_URL")
	if endpointURL == "" {
		t.Skip("this test needs moto, but DRUMBEAT_TEST_AWS_URL is not set; put moto_server on PATH and run `make test`")
	}
	return AWSAt(endpointURL), endpointURL
}

// AWSAt returns a configuration for a stand-in at endpointURL. It cannot reach a real account.
func AWSAt(endpointURL string) aws.Config { return servers.AWSConfig(endpointURL) }
