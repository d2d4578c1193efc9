package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// T is the part of testing.TB that a [Script] also has.
type T interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Fatalf(format string, args ...any)
}

// Script is to a program what testing.T is to a test. Another goroutine may fail only within [Try].
type Script struct {
	name         string
	ctx, signals context.Context
	cleanups     []func()
}

// These two panics unwind a script, so that its cleanups run. A failure becomes an exitCode once it has been printed.
type (
	failure  struct{ error }
	exitCode int
)

// Main runs a script. Its context ends on SIGINT, SIGTERM, SIGHUP or one of the further signals.
func Main(name string, run func(*Script), further ...os.Signal) {
	signals := slices.DeleteFunc(append(further, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP), signal.Ignored)
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	// A reader that leaves early, such as head, must not prevent the cleanups.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case exitCode:
			os.Exit(int(cause))
		default:
			panic(cause)
		}
	}()
	(&Script{name: name, ctx: ctx, signals: ctx}).Run(run)
}

// Run runs a part of the script, and then that part's cleanups.
func (s *Script) Run(part func(*Script)) {
	ctx, cancel := context.WithCancel(s.ctx)
	inner := &Script{name: s.name, ctx: ctx, signals: s.signals}
	defer func() {
		cancel()
		for _, cleanup := range inner.cleanups {
			defer func() { s.exitOn(Try(cleanup)) }() // in reverse, and even if another fails
		}
	}()
	err := Try(func() { part(inner) })
	if err != nil && s.signals.Err() != nil {
		err = errors.New("interrupted")
	}
	s.exitOn(err)
}

func (s *Script) exitOn(err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", s.name, err)
		s.Exit(1)
	}
}

// Try returns the failure of do, which would otherwise end the script.
func Try(do func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	do()
	return nil
}

// Must returns value, and fails the script unless err is nil.
func Must[V any](value V, err error) V {
	if err != nil {
		panic(failure{err})
	}
	return value
}

// Helper does nothing, since a script's failures have no line numbers.
func (*Script) Helper() {}

// Context ends just before the cleanups run, or on a signal.
func (s *Script) Context() context.Context { return s.ctx }

// Cleanup adds a function to call at the end, before those that were added earlier.
func (s *Script) Cleanup(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// Exit runs the cleanups, and ends the program.
func (*Script) Exit(code int) { panic(exitCode(code)) }

// Fatalf fails the script: it prints the reason, runs the cleanups and exits with 1.
func (*Script) Fatalf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

// Check fails the script unless err is nil.
func (s *Script) Check(err error) { check(s, err) }

func check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// TempDir returns a directory that is removed when t ends. Unlike with testing's, other users may pass through its parent.
func TempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "drumbeat-")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) }) // a leftover is no reason to fail
	return dir
}

// Patience is long enough for anything on a slow and busy machine.
const Patience = 2 * time.Minute

// Poll calls done at intervals, and reports whether it returned true before ctx ended or the timeout passed.
func Poll(ctx context.Context, every, timeout time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for !done() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(every):
		}
	}
	return true
}
