package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

func (s *stage) startServers(ctx context.Context) (err error) {
	if s.db, err = pgxpool.New(ctx, s.databaseURL); err != nil {
		return err
	}
	s.stops = append(s.stops, s.db.Close)

	redis := freeAddress(ctx)
	_, port, _ := net.SplitHostPort(redis)
	s.redisURL = "redis://" + redis
	if err := s.start(ctx, "redis", redis, nil, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""); err != nil {
		return err
	}
	sandbox := freeAddress(ctx)
	s.sandboxURL = "http://" + sandbox
	return s.start(ctx, "sandbox", sandbox, nil, filepath.Join(s.programs, "sandbox"), "--listen", sandbox)
}

// nextPort stays below those that the kernel hands out, so that no client takes one before its server does.
var nextPort = 30000 + rand.IntN(2000)

func freeAddress(ctx context.Context) string {
	for {
		nextPort++
		address := "127.0.0.1:" + strconv.Itoa(nextPort)
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err == nil && listener.Close() == nil || nextPort > 32700 {
			return address
		}
	}
}

// start runs a server until the rehearsal ends, and returns once it listens on address.
func (s *stage) start(ctx context.Context, name, address string, environ []string, program string, args ...string) error {
	log, err := os.Create(s.logPath(name))
	if err != nil {
		return err
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	cmd := exec.CommandContext(life, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.work, environ, log, log
	// The emulator needs the chance to end its function.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	s.stops = append(s.stops, func() {
		end()
		_, _ = cmd.Wait(), log.Close() // it was told to stop
	})
	if err := cmd.Start(); err != nil {
		return err
	}
	return eventually(ctx, func() error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return fmt.Errorf("%s does not listen: %w", name, err)
		}
		return conn.Close()
	})
}

func (s *stage) logPath(name string) string { return filepath.Join(s.work, name+".log") }

func (s *stage) showLogs() {
	paths, _ := filepath.Glob(s.logPath("*"))
	for _, path := range paths {
		log, _ := os.ReadFile(path)
		fmt.Fprintf(os.Stderr, "--- the end of %s\n%s\n", filepath.Base(path), log[max(len(log)-3000, 0):])
	}
}

// run returns a program's standard output, or an error with all that it printed.
func run(ctx context.Context, environ []string, program string, args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stderr = environ, &stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 30*time.Second
	stdout, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w\n%s%s", filepath.Base(program), strings.Join(args, " "), err, stdout[max(len(stdout)-3000, 0):], &stderr)
	}
	return stdout, nil
}

func request(ctx context.Context, method, url, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	return send(request)
}

func send(request *http.Request) ([]byte, error) {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", request.Method, request.URL, response.Status, answer)
	}
	return answer, err
}

func (s *stage) askSandbox(ctx context.Context, path string, answer any) error {
	body, err := request(ctx, http.MethodGet, s.sandboxURL+path, "")
	if err != nil {
		return err
	}
	return json.Unmarshal(body, answer)
}
