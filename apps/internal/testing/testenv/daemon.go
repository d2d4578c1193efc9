package testenv

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const startTimeout = 2 * time.Minute

var errPortTaken = errors.New("the port is taken")

// daemon is a server that runs as a child of the test, and keeps its port across restarts.
type daemon struct {
	t          testing.TB
	command    func(ctx context.Context, port int) *exec.Cmd
	stopSignal syscall.Signal

	port int
	// stop returns once the process has gone, and is nil while there is none.
	stop func()
}

// startOnFreePort stays below the ports that the kernel hands out, so that no
// client's connection takes this one while the server is down.
func (d *daemon) startOnFreePort() {
	d.t.Helper()
	d.t.Cleanup(d.halt)
	err := errPortTaken
	for attempt := 0; attempt < 20 && errors.Is(err, errPortTaken); attempt++ {
		d.port = 10000 + rand.IntN(10000)
		err = d.launch()
	}
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *daemon) restart() {
	d.t.Helper()
	if d.stop != nil {
		return
	}
	if err := d.launch(); err != nil {
		d.t.Fatal(err)
	}
}

func (d *daemon) halt() {
	if d.stop != nil {
		d.stop()
		d.stop = nil
	}
}

func (d *daemon) launch() error {
	// Not the test's context: cleanups that run after it ends may still need the server.
	ctx, cancel := context.WithCancel(context.Background())
	output := &serverLog{ready: make(chan struct{})}
	cmd := d.command(ctx, d.port)
	cmd.Env = append(os.Environ(), "LC_ALL=C") // the log is read in English
	cmd.Stdout, cmd.Stderr = output, output
	cmd.Cancel = func() error { return cmd.Process.Signal(d.stopSignal) }
	cmd.WaitDelay = 30 * time.Second
	signalWhenOrphaned(cmd, d.stopSignal)
	if err := cmd.Start(); err != nil {
		cancel()
		return fmt.Errorf("start %s: %w", cmd.Path, err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the log says more than the status
		close(exited)
	}()
	stop := func() {
		cancel()
		<-exited
	}

	select {
	case <-output.ready:
		d.stop = stop
		return nil
	case <-exited:
	case <-time.After(startTimeout):
	}
	stop()
	if strings.Contains(output.String(), " in use") {
		return fmt.Errorf("start %s on port %d: %w", cmd.Path, d.port, errPortTaken)
	}
	return fmt.Errorf("%s did not start:\n%s", cmd.Path, output)
}

// serverLog keeps a server's output up to the words with which both PostgreSQL
// and Redis announce themselves. Dialling the port might find another server.
type serverLog struct {
	ready chan struct{}

	mu      sync.Mutex
	text    strings.Builder
	isReady bool
}

func (l *serverLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.isReady {
		l.text.Write(p)
		l.isReady = strings.Contains(strings.ToLower(l.text.String()), "ready to accept connections")
		if l.isReady {
			close(l.ready)
		}
	}
	return len(p), nil
}

func (l *serverLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func findProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("this test needs %s, which is not on PATH; %s", name, howToRun)
	}
	return path
}
