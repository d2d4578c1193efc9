package servers

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestFailedScriptRunsEveryCleanupInReverse(t *testing.T) {
	t.Parallel()
	var order []string
	defer func() {
		if code := recover(); code != exitCode(3) || !slices.Equal(order, []string{"inner", "second", "first"}) {
			t.Errorf("ended with %v after %v, want 3 after inner, second and first", code, order)
		}
	}()
	(&Script{ctx: t.Context()}).Run(func(outer *Script) {
		outer.Cleanup(func() { order = append(order, "first") })
		outer.Cleanup(func() {
			order = append(order, "second")
			outer.Exit(3)
		})
		outer.Run(func(inner *Script) {
			inner.Cleanup(func() { order = append(order, "inner") })
			inner.Exit(2)
		})
	})
}

func TestProcessEndsWithItsTest(t *testing.T) {
	t.Parallel()
	var process *Process
	t.Run("owner", func(t *testing.T) {
		process = Program{Path: "sh"}.Start(t, "-c", "echo port 80 >&2; exec sleep 600")
		if got := process.AwaitLog(`port (\d+)\n`); got != "80" || process.Exited() {
			t.Errorf("got %q from %v, want 80 from a running process", got, process)
		}
	})
	if !process.Exited() {
		t.Errorf("its test has ended, but there is still %v", process)
	}
}

func TestFailureOfAProgramHasWhatItPrinted(t *testing.T) {
	t.Parallel()
	_, err := Program{Path: "sh"}.With("A=out", "B=err").Output(t.Context(), "-c", "echo $A; echo $B >&2; exit 4")
	if err == nil || !strings.HasSuffix(err.Error(), "exit status 4\nout\nerr\n") {
		t.Errorf("got %v, want the status and both streams", err)
	}
}

func TestTryReturnsAFailureButNotAnExit(t *testing.T) {
	t.Parallel()
	if err := Try(func() { Must(0, io.EOF) }); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want the error that Must was given", err)
	}
	defer func() {
		if code := recover(); code != exitCode(2) {
			t.Errorf("ended with %v, want 2", code)
		}
	}()
	_ = Try(func() { new(Script).Exit(2) })
}
