package schema_test

import (
	"context"
	"flag"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/schema"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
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
	t.Run("after the migration", func(t *testing.T) { sendAfterMigration(t, program) })
	t.Run("during the migration", func(t *testing.T) { sendDuringMigration(t, program) })
	t.Run("single messages of a new kind", func(t *testing.T) { leaveNewSinglesAlone(t, program) })
}

func sendAfterMigration(t *testing.T, program string) {
	site := testsite.New(t)
	site.AddUsers(30)

	// Today's code pauses a run, which the release must leave alone.
	site.AddCampaign("paused")
	site.Tick()
	site.Check(site.App.Ledger.Runs.Pause(t.Context(), site.RunOf("paused")))
	// The site's clock is not the binary's, which would take the gap for a restore.
	site.Exec(`UPDATE drumbeat.installation SET last_tick_at = now()`)
	testsite.Connect(t, site.URL, clock.System{}).AddCampaign("terms")

	serveUntilIdle(t, program, site.URL, site.Box)()

	site.WantCounts("terms", "done sent=30")
	site.WantCounts("paused", "paused pending=30")
	site.WantOneCopyEach(30)
}

// The release knows nothing of to, send_at or drumbeat.notify, and would send such a message at once to the contact's address.
func leaveNewSinglesAlone(t *testing.T, program string) {
	site := testsite.New(t)
	site.AddUsers(4)
	site.Exec(`INSERT INTO drumbeat.templates (name, from_address, subject, text_body) VALUES ('hi', 'a@example.com', 'Hi', 'Hi')`)
	singles := site.NewProcess(app.Options{Clock: clock.System{}}).App.Ledger.Singles
	for i, request := range []ledger.SingleRequest{{}, {Envelope: ledger.Envelope{To: "new@example.org"}}, {SendAt: new(time.Now().Add(time.Hour))}} {
		request.EventID, request.UserID, request.Template, request.Channel, request.Life = fmt.Sprint(i), fmt.Sprint(i+1), "hi", "email", time.Hour
		_, err := singles.Accept(t.Context(), request)
		site.Check(err)
	}
	site.Exec(`SELECT drumbeat.notify('3', 4, 'hi'); UPDATE drumbeat.notifications SET due_at = now() WHERE due_at < 'infinity'`)

	serve, _ := startRelease(t, program, site.URL, site.Box)
	await(site.Database, `EXISTS (SELECT FROM drumbeat.notifications WHERE state = 'sent')`)
	site.Exec(`UPDATE drumbeat.notifications SET expires_at = now() + interval '2 seconds'`) // so that it comes to rest
	site.Check(serve.Wait())

	site.WantOneCopyEach(1)
	if got := site.Text(`SELECT string_agg(reason, ' ' ORDER BY event_id), count(data) FROM drumbeat.notifications`); got != "accepted expired expired expired 0" {
		t.Errorf("the messages ended as %s", got)
	}
}

func sendDuringMigration(t *testing.T, program string) {
	const people = 10_000
	db := testsite.Connect(t, releasedDatabase(t).URL, clock.System{})
	db.CreateUsers()
	db.AddUsers(people)
	db.AddCampaign("terms")
	box := sandbox.New(sandbox.Options{})
	wait := serveUntilIdle(t, program, db.URL, box, "CONCURRENCY=8")
	await(db, `EXISTS (SELECT FROM drumbeat.batches WHERE state = 'sent')`)

	_, err := schema.Schema{Pool: db.Pool, Deployment: "default"}.Migrate(t.Context())
	db.Check(err)

	if sent := box.Stats().Addresses; sent == people {
		t.Error("the migration got its locks only once the run was over")
	}
	wait()
	db.WantCounts("terms", fmt.Sprint("done sent=", people))
	if stats := box.Stats(); stats.Addresses != people || stats.Duplicates != 0 {
		t.Errorf("%d people got a message, with %d second copies", stats.Addresses, stats.Duplicates)
	}
}

func startRelease(t *testing.T, program, databaseURL string, box *sandbox.Server, settings ...string) (*exec.Cmd, *strings.Builder) {
	t.Helper()
	server := httptest.NewServer(box)
	t.Cleanup(server.Close)
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	t.Cleanup(cancel)
	serve := exec.CommandContext(ctx, program, "serve", "--until-idle")
	serve.Env = append(testsite.Environ(databaseURL, server.URL, append(settings, "PACE=off", "BATCH_SIZE=10")...),
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=http://127.0.0.1:0", "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test")
	var output strings.Builder
	serve.Stdout, serve.Stderr = &output, &output
	if err := serve.Start(); err != nil {
		t.Fatal(err)
	}
	return serve, &output
}

// serveUntilIdle starts the release. wait ends the test if it has failed, or logged an error.
func serveUntilIdle(t *testing.T, program, databaseURL string, box *sandbox.Server, settings ...string) (wait func()) {
	t.Helper()
	serve, output := startRelease(t, program, databaseURL, box, settings...)
	return func() {
		t.Helper()
		// A chore that fails, such as the brake, is only logged, and the sending goes on.
		err := serve.Wait()
		if log := output.String(); err != nil || strings.Contains(log, "level=ERROR") || strings.Contains(log, "deadlock") {
			t.Fatalf("a migration must keep what the last release uses, but that fails on today's schema (%s):\n%.3000s",
				serve.ProcessState, log[max(strings.Index(log, "level=ERROR"), 0):])
		}
	}
}

func buildRelease(t *testing.T) (program string) {
	t.Helper()
	program = filepath.Join(t.TempDir(), "drumbeat")
	if printed, err := exec.CommandContext(t.Context(), "../../../../scripts/build-commit.sh", releaseCommit, program).CombinedOutput(); err != nil {
		t.Fatalf("build the last release: %v\n%s", err, printed)
	}
	return program
}
