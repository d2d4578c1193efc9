package cli

import (
	"context"
	"fmt"
	"go/parser"
	"go/token"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/app/remote"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testlambda"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// laptop is a machine that has only AWS credentials, and the admin function of a site.
type laptop struct {
	*testlambda.Server
	function *remote.Function
	log      strings.Builder
}

func optionsOf(s *testsite.Site) app.Options {
	return app.Options{Environ: s.Environ, Clock: s.Clock, Transport: s.Box.Client().Transport, Resolver: testsite.Names{}}
}

func newLaptop(t *testing.T, options app.Options) *laptop {
	l := &laptop{Server: testlambda.New(t)}
	// The function must not invoke itself, even if it is given its own name.
	options.Environ = append(slices.Clip(options.Environ), "DRUMBEAT_ADMIN_BUCKET="+l.Bucket, "DRUMBEAT_ADMIN_FUNCTION="+testlambda.Name)
	options.Log = &l.log
	l.function = AdminFunction(options)
	l.function.AWS, l.function.UseZone = l.AWS, func(*time.Location) {}
	l.Handler = l.function
	return l
}

func (l *laptop) cli() *cli {
	return &cli{options: app.Options{Environ: []string{"DRUMBEAT_ADMIN_FUNCTION=" + testlambda.Name, "USER=ada"}}, version: "dev", aws: l.AWS}
}

type outcome struct {
	out, err string
	exitCode int
}

func outcomeOf(t *testing.T, c *cli, line string) outcome {
	var out, err strings.Builder
	c.out, c.options.Log = &out, &err
	exitCode := c.run(t.Context(), strings.Fields(line))
	return outcome{out.String(), err.String(), exitCode}
}

func folderOf(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

// everyCommand has the exit code of each line. A line with none is done to the site, and @ is the folder of files.
var everyCommand = []string{
	"0 migrate", "0 migrate --print", "0 doctor", "0 adopt", "0 events-secret", "1 blocklist accept",
	"0 keys create ada --role operator", "0 keys list", "0 keys revoke ada",
	"0 import guests @/guests.csv", "1 import guests @/missing.csv", "1 import guests @/unusable.csv",
	"0 suppress add bo@example.com", "0 suppress import @/guests.csv", "0 suppress list", "0 suppress remove bo@example.com", "0 suppress sync",
	"0 preferences set 4 off --channel sms", "0 preferences set --file @/guests.csv off --topic news", "1 preferences set --file @/missing.csv",
	"0 campaign apply @/terms.yaml", "1 campaign apply @/outside.yaml", "0 plan terms --no-links", "0 check terms",
	"0 test terms --to me@example.com --as 2", "2 test terms --to nobody", "0 pace", "0 start terms", "tick", "0 pause terms", "0 status terms",
	"1 winner terms b", "0 resume terms", "run", "0 status --watch --json", "1 status trems", "0 recipients terms", "0 who 2", "0 redrive terms", "0 settle terms",
	"0 resolve --all", "0 start terms --again", "0 cancel terms", "0 forget 2", "0 crawl WEB",
}

func TestEveryCommandDoesTheSameThroughTheFunction(t *testing.T) {
	t.Parallel()
	here, there := testsite.New(t, testsite.AllowLoopback), testsite.New(t, testsite.AllowLoopback)
	l := newLaptop(t, optionsOf(there))
	web := here.NewWeb()
	web.Page("/", "Home")
	folder := folderOf(t, map[string]string{
		"guests.csv": "email,name\ncy@example.com,Zoë\nnobody,X\n", "unusable.csv": "email\nnobody\n", "terms.html": "<p>Hi {{ name }}</p>",
		"terms.yaml":   "name: terms\ntopic: service\naudience_sql: SELECT id FROM users\nfrom_address: a@example.com\nsubject: Terms\nhtml_body_file: terms.html\n",
		"outside.yaml": "name: terms\ntopic: service\ntext_body_file: ../terms.html\n",
	})
	here.AddUsers(5)
	there.AddUsers(5)
	random := regexp.MustCompile(`(dk_|whsec_)\S+`)
	tried := map[string]bool{}
	for _, step := range everyCommand {
		exitCode, line, isCommand := strings.Cut(strings.NewReplacer("@/", folder+"/", "WEB", web.URL).Replace(step), " ")
		if !isCommand {
			for _, s := range []*testsite.Site{here, there} {
				if s.Tick(); step == "run" {
					s.Run()
				}
			}
			continue
		}
		want, got := outcomeOf(t, &cli{options: optionsOf(here)}, line), outcomeOf(t, l.cli(), line)
		want.out, got.out = random.ReplaceAllString(want.out, ""), random.ReplaceAllString(got.out, "")
		if got != want || fmt.Sprint(want.exitCode) != exitCode {
			t.Errorf("%s\nhere:  %+v\nthere: %+v", step, want, got)
		}
		command, _, _ := new(cli).root().Find(strings.Fields(line))
		tried[command.CommandPath()] = true
	}
	there.WantCounts("terms", "done sent=5", "cancelled")
	for commands := new(cli).root().Commands(); len(commands) > 0; commands = commands[1:] {
		name := commands[0].CommandPath()
		if commands = append(commands, commands[0].Commands()...); commands[0].HasSubCommands() || name == "drumbeat serve" || name == "drumbeat render" {
			continue
		}
		if !tried[name] {
			t.Errorf("add a line for %s to everyCommand", name)
		} else if !strings.Contains(l.log.String(), `"command":"`+name+`","caller":"ada"`) {
			t.Errorf("%s did not run in the function; do its work inside withLedger, withApp or work", name)
		}
	}
	if log := l.log.String(); random.MatchString(log) || strings.Contains(log, "example.com") || strings.Contains(log, "[address]") {
		t.Errorf("the function's log has a command's arguments or output:\n%s", log)
	}
	if left := l.Objects(); len(left) > 0 {
		t.Errorf("the bucket still has %v", left)
	}
}

func TestCommandsReachTheirMachineOnlyThroughTheCLI(t *testing.T) {
	names, _ := filepath.Glob("*.go")
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "place.go" || strings.HasSuffix(name, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, imported := range file.Imports {
			if path := imported.Path.Value; strings.HasPrefix(path, `"os`) || path == `"path/filepath"` || path == `"syscall"` {
				t.Errorf("%s imports %s, which in the admin function is the wrong machine; use c.files, c.out and c.options", name, path)
			}
		}
	}
}

func TestHelpMistakesAndServeNeedNoInvocation(t *testing.T) {
	t.Parallel()
	l := newLaptop(t, app.Options{})
	folder := folderOf(t, map[string]string{"bad.yaml": "nam: terms", "huge.csv": ""})
	if err := os.Truncate(folder+"/huge.csv", 1<<30+1); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"--help": "DRUMBEAT_ADMIN_FUNCTION", "--version": "drumbeat dev", "keys": "Usage:", "help status": "Usage:", "completion bash": "bash completion",
		"start": "CAMPAIGN is missing", "keys create ada --role king": "is not sender", "serve": "DRUMBEAT_DATABASE_URL is not set",
		"campaign apply " + folder + "/bad.yaml": "line 1", "import guests " + folder + "/huge.csv": "was not imported",
	} {
		if got := outcomeOf(t, l.cli(), line); !strings.Contains(got.out+got.err, want) || l.Invocations.Load() > 0 {
			t.Fatalf("%s: got %+v after %d invocations, want %q", line, got, l.Invocations.Load(), want)
		}
	}
}

func TestADatabaseOfYourOwnBesideTheAdminFunctionIsRefused(t *testing.T) {
	t.Parallel()
	l := newLaptop(t, app.Options{})
	c := l.cli()
	c.options.Environ = append(c.options.Environ, "DRUMBEAT_DATABASE_URL=postgres://127.0.0.1:0/staging")
	if got := outcomeOf(t, c, "start terms"); got.exitCode != 1 || !strings.Contains(got.err, "both set") || l.Invocations.Load() > 0 {
		t.Errorf("got %+v after %d invocations", got, l.Invocations.Load())
	}
}

// A client of another release may send what this one never would.
func TestFunctionRefusesServeItsOwnFilesAndWhatItDoesNotKnow(t *testing.T) {
	own := filepath.Join(folderOf(t, map[string]string{"own.csv": "email\nada@example.com\n"}), "own.csv")
	for line, want := range map[string]string{
		"serve": "cannot run in the admin function", "import guests " + own: remote.UseSameRelease, "status --newer-flag": remote.UseSameRelease,
	} {
		var printed strings.Builder
		stream := remote.Stream{Writer: &printed}
		result := runInFunction(t.Context(), app.Options{}, remote.Command{Args: strings.Fields(line), Out: stream, Err: stream})
		if result.ExitCode == 0 || !strings.Contains(printed.String(), want) {
			t.Errorf("%s: got %+v and %q, want %q", line, result, &printed, want)
		}
	}
}

func TestEmptyDatabaseToFirstCampaignWithoutSQL(t *testing.T) {
	t.Parallel()
	s := testsite.New(t)
	s.Exec(`DROP SCHEMA drumbeat CASCADE; DROP TABLE users CASCADE`)
	l := newLaptop(t, optionsOf(s))
	if got := outcomeOf(t, l.cli(), "status"); got.exitCode != 1 || !strings.Contains(got.err, "run: drumbeat migrate") {
		t.Errorf("before the migration: %+v", got)
	}
	for _, want := range []string{"Made the drumbeat schema", "is up to date"} {
		answer, err := l.function.Invoke(t.Context(), []byte(`{"body": 1, "migrate": true, "tf": {"action": "create"}}`))
		if err != nil || !strings.Contains(string(answer), want) {
			t.Fatalf("got %s and %v, want %q", answer, err, want)
		}
	}
	folder := folderOf(t, map[string]string{
		"people.csv": "email,name\nada@example.com,Ada\nbo@example.com,Bo\n",
		"first.yaml": "name: first\ntopic: service\nlist: first\nfrom_address: a@example.com\nsubject: Hello\ntext_body: Hello, {{ name }}.\n",
	})
	s.Restart()
	for _, line := range []string{
		"import first " + folder + "/people.csv", "campaign apply " + folder + "/first.yaml", "plan first --no-links",
		"test first --to me@example.com", "start first", "keys create ada --role operator",
	} {
		if got := outcomeOf(t, l.cli(), line); got.exitCode != 0 {
			t.Errorf("%s: %+v", line, got)
		}
	}
	s.Run()
	s.WantCounts("first", "done sent=2")
}

func TestFunctionAsksLambdaForTheGatewaysURL(t *testing.T) {
	o := midSend(t)
	options := optionsOf(o.Site)
	options.Environ = append(slices.Clip(options.Environ), "DRUMBEAT_GATEWAY_FUNCTION=drumbeat-gateway")
	l := newLaptop(t, options)
	var denied atomic.Bool
	l.Before = func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/functions/drumbeat-gateway/url") {
			return false
		}
		if denied.Load() {
			testlambda.Refuse(w, http.StatusForbidden, "AccessDeniedException")
		} else {
			_, _ = io.WriteString(w, `{"FunctionUrl": "https://gateway.test/"}`)
		}
		return true
	}
	if got := outcomeOf(t, l.cli(), "doctor"); !strings.Contains(got.out, "https://gateway.test") || strings.Contains(got.out, "/webhooks/") || strings.Contains(got.err, "warning") {
		t.Errorf("got %+v", got)
	}
	denied.Store(true)
	if got := outcomeOf(t, l.cli(), "pause terms"); got.exitCode != 0 || !strings.Contains(got.err, "the gateway's URL cannot be read") {
		t.Errorf("without the URL: %+v", got)
	}
}

func TestFailedMigrationIsAnErrorAndTheWakeNeverIs(t *testing.T) {
	t.Parallel()
	function := AdminFunction(app.Options{Environ: []string{"DRUMBEAT_DATABASE_URL=" + testenv.Database(t) + "&default_transaction_read_only=on"}, Log: io.Discard})
	for event, want := range map[string]string{`{"migrate": true}`: "read-only transaction", `{"migrate": false}`: "the event is not", `[`: "the event is not"} {
		if _, err := function.Invoke(t.Context(), []byte(event)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", event, err, want)
		}
	}
	if _, err := AdminFunction(app.Options{Log: io.Discard}).Invoke(t.Context(), []byte(`{"wake": true}`)); err != nil {
		t.Error(err)
	}
}

// limitClock ends the invocation when a command first waits.
type limitClock struct {
	clock.Clock
	end context.CancelCauseFunc
}

func (c limitClock) Sleep(context.Context, time.Duration) error {
	c.end(remote.ErrOutOfTime)
	return context.Canceled
}

// invokeBriefly runs a command in a function that is soon out of time, for a caller at a terminal.
func invokeBriefly(s *testsite.Site, line, state string) (remote.Result, string) {
	ctx, end := context.WithCancelCause(s.T.Context())
	defer end(nil)
	options := optionsOf(s)
	options.Clock = limitClock{s.Clock, end}
	var printed strings.Builder
	stream := remote.Stream{Writer: &printed, Terminal: true}
	return runInFunction(ctx, options, remote.Command{Args: strings.Fields(line), State: state, Out: stream, Err: stream}), printed.String()
}

func TestWatchGoesOnFromOneInvocationToTheNext(t *testing.T) {
	o := midSend(t)
	// Otherwise the ETA would move with the database's clock, which is real.
	o.Exec(`UPDATE drumbeat.lanes SET next_call_at = $1`, o.Clock.Now().Add(10*time.Minute))
	first, printed := invokeBriefly(o.Site, "status --watch", "")
	if !first.Unfinished || !strings.HasPrefix(printed, homeAndClear+"RUN") {
		t.Fatalf("at first: %+v, %q", first, printed)
	}
	second, printed := invokeBriefly(o.Site, "status --watch", first.State)
	if second != first || printed != "" {
		t.Fatalf("with no change: %+v, %q", second, printed)
	}
	o.Run()
	if last, printed := invokeBriefly(o.Site, "status --watch", second.State); last.Unfinished || last.ExitCode != 0 || !strings.Contains(printed, "done") {
		t.Errorf("at the end: %+v, %q", last, printed)
	}
}

func TestCrawlGoesOnAndListsEachPageOnce(t *testing.T) {
	o := newOperator(t, testsite.AllowLoopback)
	w := o.NewWeb()
	w.Page("/", "Home", "/a", "/b")
	w.Page("/a", "A")
	w.Page("/b", "B")
	var all string
	invocations := 0
	for result := (remote.Result{Unfinished: true}); result.Unfinished && invocations < 20; invocations++ {
		var printed string
		result, printed = invokeBriefly(o.Site, "crawl --afresh "+w.URL, result.State)
		all += printed
		o.Clock.Advance(time.Minute)
	}
	if invocations < 3 || strings.Count(all, "200  fetched") != 3 || !strings.HasSuffix(all, "3 pages: 3 fetched.\n") {
		t.Errorf("%d invocations printed:\n%s", invocations, all)
	}
}

func TestAnyOtherCommandThatIsOutOfTimeSaysSo(t *testing.T) {
	o := newOperator(t)
	ctx, end := context.WithCancelCause(t.Context())
	end(remote.ErrOutOfTime)
	var printed strings.Builder
	stream := remote.Stream{Writer: &printed}
	result := runInFunction(ctx, optionsOf(o.Site), remote.Command{Args: []string{"keys", "list"}, Out: stream, Err: stream})
	if result.ExitCode != 1 || result.Unfinished || !strings.Contains(printed.String(), "cut off at the admin function's time limit") {
		t.Errorf("got %+v and %q", result, &printed)
	}
}
