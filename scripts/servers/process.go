package servers

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Program says how to run a binary.
type Program struct {
	Path, Dir string
	// Env is the whole environment, or nil for our own. Of two entries with one name, the later counts.
	Env []string
	// Stdout, if it is set, takes the standard output of a [Process] in place of its log.
	Stdout io.Writer
	// StopSignal is SIGTERM by default. SIGKILL follows after 30 seconds.
	StopSignal syscall.Signal

	user *syscall.Credential
}

// With returns the program with more in its Env.
func (p Program) With(env ...string) Program {
	p.Env = slices.Concat(p.Env, env)
	return p
}

func (p Program) command(ctx context.Context, args []string) *exec.Cmd {
	signal := cmp.Or(p.StopSignal, syscall.SIGTERM)
	cmd := exec.CommandContext(ctx, p.Path, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = p.Dir, p.Env, &syscall.SysProcAttr{Credential: p.user}
	cmd.Cancel = func() error { return cmd.Process.Signal(signal) }
	cmd.WaitDelay = 30 * time.Second
	signalWhenOrphaned(cmd, signal)
	return cmd
}

// Output runs the program to its end. It returns the standard output, or an error with what was printed.
func (p Program) Output(ctx context.Context, args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := p.command(ctx, args)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w\n%s%s", filepath.Base(p.Path), strings.Join(args, " "), err, tail(string(stdout)), &stderr)
	}
	return stdout, nil
}

// Run is like [Program.Output], but fails t.
func (p Program) Run(t T, args ...string) string {
	t.Helper()
	stdout, err := p.Output(t.Context(), args...)
	check(t, err)
	return string(stdout)
}

func tail(text string) string { return text[max(len(text)-3000, 0):] }

// Process is one start of a [Program].
type Process struct {
	// Cmd has its ProcessState once the process has exited.
	Cmd *exec.Cmd

	t      T
	ctx    context.Context
	log    *os.File
	stop   func()
	exited chan struct{}
}

// Start runs the program until it is stopped or t ends.
func (p Program) Start(t T, args ...string) *Process {
	t.Helper()
	process := p.start(t, args)
	t.Cleanup(process.Stop)
	return process
}

func (p Program) start(t T, args []string) *Process {
	t.Helper()
	// Unlike a pipe, a file needs no reader, which would take CPU from a measurement. It lasts as long as the Process.
	log, err := os.CreateTemp("", "drumbeat-*.log")
	check(t, err)
	check(t, os.Remove(log.Name()))

	// The process outlives t's context, since cleanups may need it.
	life, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	cmd := p.command(life, args)
	cmd.Stdout, cmd.Stderr = cmp.Or[io.Writer](p.Stdout, log), log
	// On Ctrl-C a script stops its processes in order. A test runs no cleanup, so its processes must get the signal too.
	_, cmd.SysProcAttr.Setpgid = t.(interface{ Exit(code int) })
	check(t, cmd.Start())

	ctx, cancel := context.WithCancel(t.Context())
	process := &Process{Cmd: cmd, t: t, ctx: ctx, log: log, stop: stop, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ProcessState has the result
		close(process.exited)
		cancel()
	}()
	return process
}

// Context ends when the process exits, or with its T's.
func (p *Process) Context() context.Context { return p.ctx }

// Exited reports whether the process has gone.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Stop sends the stop signal, and returns once the process has gone. It is safe to call twice.
func (p *Process) Stop() {
	p.stop()
	<-p.exited
}

// Kill is like [Process.Stop], with SIGKILL.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // it may have exited
	<-p.exited
}

// Log is both streams so far.
func (p *Process) Log() string {
	text, _ := io.ReadAll(io.NewSectionReader(p.log, 0, math.MaxInt64)) // the file is our own, and open
	return string(text)
}

// String gives the process's name and state, and the end of its log.
func (p *Process) String() string {
	state := "running"
	if p.Exited() {
		state = p.Cmd.ProcessState.String()
	}
	return fmt.Sprintf("%s (%s):\n%s", filepath.Base(p.Cmd.Path), state, tail(p.Log()))
}

// Wait fails T unless the process exits with 0.
func (p *Process) Wait() {
	p.t.Helper()
	<-p.ctx.Done()
	if !p.Exited() || !p.Cmd.ProcessState.Success() {
		p.t.Fatalf("%v", p)
	}
}

// Await waits for something that the process does. It fails T if the process exits first.
func (p *Process) Await(what string, happened func() bool) {
	p.t.Helper()
	if !Poll(p.ctx, 20*time.Millisecond, Patience, happened) {
		p.t.Fatalf("gave up waiting for %s, from %v", what, p)
	}
}

// AwaitLog waits for the log to match a pattern, and returns the pattern's first group.
func (p *Process) AwaitLog(pattern string) string {
	p.t.Helper()
	expression := regexp.MustCompile(pattern)
	p.Await("the output "+pattern, func() bool { return expression.MatchString(p.Log()) })
	return expression.FindStringSubmatch(p.Log())[1]
}

// AwaitListening waits until the address takes a connection.
func (p *Process) AwaitListening(address string) {
	p.t.Helper()
	p.Await("a listener at "+address, func() bool {
		conn, err := new(net.Dialer).DialContext(p.ctx, "tcp", address)
		return err == nil && conn.Close() == nil
	})
}
