package schema_test

import (
	"context"
	"flag"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

var withRelease = flag.Bool("release", false, "build the last release, and send with it on today's schema")

// Migrations are applied before the code that needs them, so for a while the last release runs on the new schema.
func TestLastReleaseSendsSafelyOnTodaysSchema(t *testing.T) {
	t.Parallel()
	if len(migrationFiles(t)) == len(released) {
		t.Skip("there is no migration since the last release, and building that is slow")
	}
	if !*withRelease {
		t.Skip("make compatibility builds the last release and runs it")
	}
	if err := exec.CommandContext(t.Context(), "git", "cat-file", "-e", releaseCommit).Run(); err != nil {
		t.Skipf("this checkout lacks commit %s, the last release; fetch the whole history", releaseCommit)
	}
	program := buildRelease(t)
	site := testsite.New(t)
	site.AddUsers(30)

	// Today's code pauses a run, which the release must leave alone.
	site.AddCampaign("paused")
	site.Tick()
	site.Check(site.App.Ledger.Runs.Pause(t.Context(), site.RunOf("paused")))
	// The site's clock is not the binary's, which would take the gap for a restore.
	site.Exec(`UPDATE drumbeat.installation SET last_tick_at = now()`)
	testsite.Connect(t, site.URL, clock.System{}).AddCampaign("terms")

	server := httptest.NewServer(site.Box)
	defer server.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	defer cancel()
	serve := exec.CommandContext(ctx, program, "serve", "--until-idle")
	serve.Env = append(testsite.Environ(site.URL, server.URL, "PACE=off", "BATCH_SIZE=10"),
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=http://127.0.0.1:0", "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test")
	output, err := serve.CombinedOutput()
	// A chore that fails, such as the brake, is only logged, and the sending goes on.
	if err != nil || strings.Contains(string(output), "level=ERROR") {
		t.Fatalf("a migration must keep what the last release uses, but that fails on today's schema (%s):\n%.3000s", serve.ProcessState, output)
	}

	site.WantCounts("terms", "done sent=30")
	site.WantCounts("paused", "paused pending=30")
	site.WantOneCopyEach(30)
}

func buildRelease(t *testing.T) (program string) {
	t.Helper()
	dir := t.TempDir()
	archive, program := filepath.Join(dir, "release.tar"), filepath.Join(dir, "drumbeat")
	root := runIn(t, ".", "git", "rev-parse", "--show-toplevel")
	runIn(t, root, "git", "archive", "--output", archive, releaseCommit)
	runIn(t, dir, "tar", "-xf", archive)
	runIn(t, dir, "go", "build", "-buildvcs=false", "-o", program, "./apps/drumbeat")
	return program
}

func runIn(t *testing.T, dir string, command ...string) (output string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("build the last release, which needs a clone that has commit %s: %s: %v\n%s", releaseCommit, strings.Join(command, " "), err, printed)
	}
	return strings.TrimSpace(string(printed))
}
