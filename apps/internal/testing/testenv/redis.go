package testenv

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
)

// RedisServer is a Redis that belongs to one test.
type RedisServer struct {
	// URL stays the same across restarts.
	URL    string
	daemon *daemon
}

// Redis starts an empty Redis on loopback, and stops it when the test ends.
func Redis(t testing.TB) *RedisServer {
	t.Helper()
	program, dir := findProgram(t, "redis-server"), t.TempDir()
	d := &daemon{t: t, stopSignal: syscall.SIGKILL, command: func(ctx context.Context, port int) *exec.Cmd {
		return exec.CommandContext(ctx, program,
			"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", dir, "--save", "")
	}}
	d.startOnFreePort()
	return &RedisServer{URL: fmt.Sprintf("redis://127.0.0.1:%d", d.port), daemon: d}
}

// Stop kills the server, and its keys with it. It is safe to call twice.
func (s *RedisServer) Stop() { s.daemon.halt() }

// Start brings a stopped server back on the same port, and returns once it answers.
func (s *RedisServer) Start() {
	s.daemon.t.Helper()
	s.daemon.restart()
}
