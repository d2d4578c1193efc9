package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
	"testing"
)

// PostgresServer is a cluster that belongs to one test.
type PostgresServer struct {
	// URL names an empty database, and stays the same across restarts.
	URL    string
	daemon *daemon
}

// Postgres starts a cluster on loopback with fsync on, and removes it when the
// test ends. It is for tests that crash the server; [Database] is much cheaper.
func Postgres(t testing.TB) *PostgresServer {
	t.Helper()
	initdb, postgres := findProgram(t, "initdb"), findProgram(t, "postgres")
	owner := clusterOwner(t)
	dir := clusterDir(t, owner)
	asOwner := func(ctx context.Context, program string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Dir = dir
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
		return cmd
	}

	create := asOwner(t.Context(), initdb, "-D", dir, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
	if output, err := create.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	// SIGQUIT is PostgreSQL's immediate shutdown.
	d := &daemon{t: t, stopSignal: syscall.SIGQUIT, command: func(ctx context.Context, port int) *exec.Cmd {
		return asOwner(ctx, postgres, "-D", dir, "-p", strconv.Itoa(port),
			"-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories=", "-c", "fsync=on")
	}}
	d.startOnFreePort()
	return &PostgresServer{
		URL:    fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable", d.port),
		daemon: d,
	}
}

// Crash stops the server at once, with no checkpoint. It is safe to call twice.
func (s *PostgresServer) Crash() { s.daemon.halt() }

// Start brings a crashed server back on the same port, and returns once it has recovered.
func (s *PostgresServer) Start() {
	s.daemon.t.Helper()
	s.daemon.restart()
}

// clusterOwner is nil, meaning the current user, except for root, whom PostgreSQL refuses.
func clusterOwner(t testing.TB) *syscall.Credential {
	t.Helper()
	if os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		account, err = user.Lookup("nobody")
	}
	if err != nil {
		t.Fatalf("PostgreSQL does not run as root, and there is no user postgres or nobody: %v", err)
	}
	uid, uidErr := strconv.Atoi(account.Uid)
	gid, gidErr := strconv.Atoi(account.Gid)
	if uidErr != nil || gidErr != nil {
		t.Fatalf("user %s has the IDs %q and %q, want numbers", account.Username, account.Uid, account.Gid)
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

// clusterDir avoids t.TempDir, whose parent is closed to other users.
func clusterDir(t testing.TB, owner *syscall.Credential) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "drumbeat-postgres-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	if owner != nil {
		if err := os.Chown(dir, int(owner.Uid), int(owner.Gid)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
