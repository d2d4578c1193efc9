package testenv

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Database returns the URL of a new, empty database on the server named by
// DRUMBEAT_TEST_DATABASE_URL. It is dropped when the test ends, even if in use.
func Database(t testing.TB) string {
	t.Helper()
	server := os.Getenv("DRUMBEAT_TEST_DATABASE_URL")
	if server == "" {
		t.Fatalf("this test needs PostgreSQL, but DRUMBEAT_TEST_DATABASE_URL is not set; %s", howToRun)
	}
	database, err := url.Parse(server)
	if err != nil || (database.Scheme != "postgres" && database.Scheme != "postgresql") {
		t.Fatalf("DRUMBEAT_TEST_DATABASE_URL must be a postgres:// URL; or unset it and %s", howToRun)
	}

	name := "drumbeat_test_" + strings.ToLower(rand.Text())
	// Unlike template1, template0 is always empty and never busy.
	if err := execute(server, "CREATE DATABASE "+name+" TEMPLATE template0"); err != nil {
		t.Fatalf("create a database on DRUMBEAT_TEST_DATABASE_URL: %v; unset it and %s", err, howToRun)
	}
	t.Cleanup(func() {
		if err := execute(server, "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
			t.Errorf("drop database %s: %v", name, err)
		}
	})

	database.Path = "/" + name
	// These would override the path, and lead the test into the server's own database.
	if query := database.Query(); query.Has("dbname") || query.Has("database") {
		query.Del("dbname")
		query.Del("database")
		database.RawQuery = query.Encode()
	}
	return database.String()
}

// execute has a context of its own, because a test's has ended by its cleanup.
func execute(server, statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	_, err = conn.Exec(ctx, statement)
	return err
}
