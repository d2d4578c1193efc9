package servers

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// DatabaseAfter is [Database] with a script already run in it. The server runs each script once,
// and keeps the result as a template, since copying that is several times as quick.
func DatabaseAfter(t T, script string) string {
	t.Helper()
	server, template := sharedServer(t), fmt.Sprintf("drumbeat_template_%.8x", sha256.Sum256([]byte(script)))
	if err := server.keepTemplate(template, script); err != nil {
		t.Fatalf("make the database %s: %v; the server must be running, and the role must have CREATEDB", template, err)
	}
	return server.copyOf(t, template)
}

// keepTemplate makes one unless it is there. It gets its name last, so one that was cut off is never copied.
func (s databaseServer) keepTemplate(name, script string) error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.String())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }() // this frees the lock
	// Each package's tests are a process of their own.
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock(hashtext($1))`, name); err != nil {
		return err
	}
	var exists bool
	if err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)`, name).Scan(&exists); err != nil || exists {
		return err
	}
	draft := name + "_draft"
	for _, step := range []struct{ url, sql string }{
		{s.String(), "DROP DATABASE IF EXISTS " + draft + " WITH (FORCE)"},
		{s.String(), createSQL(draft, "template0")},
		{s.urlOf(draft), script},
		{s.String(), "ALTER DATABASE " + draft + " RENAME TO " + name},
	} {
		if err := execute(step.url, step.sql); err != nil {
			return err
		}
	}
	return nil
}
