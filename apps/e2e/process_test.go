package e2e

import (
	"context"
	"os"
	"strings"
	"syscall"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

// process is one start of the binary. It is killed when its test ends.
type process struct {
	*servers.Process

	site *site
}

func (s *site) start(args ...string) *process {
	s.T.Helper()
	p := &process{servers.Program{Path: program, Env: s.environ}.Start(s.T, args...), s}
	// Before any cleanup, which might otherwise wait on a request of the process.
	context.AfterFunc(s.T.Context(), p.Kill)
	s.T.Cleanup(func() {
		if s.T.Failed() {
			s.T.Logf("%v to %v", args, p)
		}
	})
	return p
}

func (s *site) serveUntilIdle() *process {
	s.T.Helper()
	return s.start("serve", "--until-idle")
}

// output is both streams so far.
func (p *process) output() string { return p.Log() }

func (p *process) hasExited() bool { return p.Exited() }

func (p *process) awaitOutput(text string) {
	p.site.T.Helper()
	p.site.await("the output "+text, func() bool { return p.hasExited() || strings.Contains(p.output(), text) })
	p.wantOutput(text)
}

func (p *process) wantOutput(texts ...string) {
	p.site.T.Helper()
	for _, text := range texts {
		if !strings.Contains(p.output(), text) {
			p.site.T.Fatalf("the output lacks %q", text)
		}
	}
}

// wantExit takes -1 for death by a signal.
func (p *process) wantExit(code int) *process {
	p.site.T.Helper()
	p.site.await("the process to exit", p.hasExited)
	if p.Cmd.ProcessState.ExitCode() != code {
		p.site.T.Fatalf("%v ended with %v, want %d", p.Cmd.Args[1:], p.Cmd.ProcessState, code)
	}
	return p
}

func (p *process) signal(signal os.Signal) {
	p.site.T.Helper()
	p.site.Check(p.Cmd.Process.Signal(signal))
}

// kill fails the test if the process had already ended.
func (p *process) kill() {
	p.site.T.Helper()
	p.signal(syscall.SIGKILL)
	p.wantExit(-1)
}
