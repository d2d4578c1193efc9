package servers

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Database returns the URL of a new, empty database on the server named by
// DRUMBEAT_TEST_DATABASE_URL. It is dropped when t ends, even if in use.
func Database(t T) string {
	t.Helper()
	// Unlike template1, template0 is always empty and never busy.
	return sharedServer(t).copyOf(t, "template0")
}

// databaseServer is the URL of any database on a server.
type databaseServer struct{ url.URL }

func sharedServer(t T) databaseServer {
	t.Helper()
	setting := os.Getenv("DRUMBEAT_TEST_DATABASE_URL")
	if setting == "" {
		t.Fatalf("DRUMBEAT_TEST_DATABASE_URL is not set; %s", howToRun)
	}
	server, err := url.Parse(setting)
	if err != nil || (server.Scheme != "postgres" && server.Scheme != "postgresql") {
		t.Fatalf("name the PostgreSQL server with a URL, such as postgres://user:password@127.0.0.1:5432/postgres")
	}
	return databaseServer{*server}
}

// copyOf returns the URL of a copy of a template, which lasts until t ends.
func (s databaseServer) copyOf(t T, template string) string {
	t.Helper()
	name := "drumbeat_test_" + strings.ToLower(rand.Text())
	if err := execute(s.String(), createSQL(name, template)); err != nil {
		t.Fatalf("make a scratch database: %v; the server must be running, and the role must have CREATEDB", err)
	}
	t.Cleanup(func() {
		if err := execute(s.String(), "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
			t.Fatalf("drop the database %s: %v", name, err)
		}
	})
	return s.urlOf(name)
}

func createSQL(name, template string) string {
	return "CREATE DATABASE " + name + " TEMPLATE " + template + " ENCODING 'UTF8'"
}

func (s databaseServer) urlOf(name string) string {
	s.Path = "/" + name
	// These would override the path, and lead into the server's own database.
	if query := s.Query(); query.Has("dbname") || query.Has("database") {
		query.Del("dbname")
		query.Del("database")
		s.RawQuery = query.Encode()
	}
	return s.String()
}

// execute has a context of its own, because T's has ended by its cleanup.
func execute(server, statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	_, err = conn.Exec(ctx, statement)
	return err
}

// Site is a script's own database, and the drumbeat binary that is set to use it.
type Site struct {
	*Script

	DB *pgxpool.Pool
	// Drumbeat has none of the user's own settings.
	Drumbeat Program
}

// NewSite makes a site with an empty [Database].
func NewSite(t *Script, drumbeat string) *Site {
	database := Database(t)
	pool := Must(pgxpool.New(t.Context(), database))
	t.Cleanup(pool.Close)
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "DRUMBEAT_") })
	return &Site{Script: t, DB: pool, Drumbeat: Program{Path: drumbeat, Env: append(env, "DRUMBEAT_DATABASE_URL="+database)}}
}

// Set adds settings, as NAME=value, for each later start of Drumbeat.
func (s *Site) Set(settings ...string) { s.Drumbeat = s.Drumbeat.With(settings...) }

// Exec runs a statement.
func (s *Site) Exec(sql string, args ...any) { Must(s.DB.Exec(s.Context(), sql, args...)) }

// Scan reads the first row of a query that has no arguments.
func (s *Site) Scan(sql string, into ...any) { s.Check(s.DB.QueryRow(s.Context(), sql).Scan(into...)) }

// Value returns the first value that a query gives.
func Value[V any](s *Site, sql string, args ...any) (value V) {
	s.Check(s.DB.QueryRow(s.Context(), sql, args...).Scan(&value))
	return value
}
