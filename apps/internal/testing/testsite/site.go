// Package testsite is a whole Drumbeat for one test: its own database, the
// sandbox, queues in memory, and a clock that moves only when told to.
//
//	site := testsite.New(t, "BATCH_SIZE=10")
//	site.AddUsers(30)
//	site.AddCampaign("terms")
//	site.Run()
//	site.WantCounts("terms", "done sent=30")
package testsite

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/schema"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
	"github.com/drumbeat-mail/drumbeat/scripts/history"
)

// Start is what every site's clock reads at first, a Tuesday.
var Start = time.Date(2027, time.January, 5, 9, 0, 0, 0, time.UTC)

// Site is one installation. Its methods end the test on an error.
type Site struct {
	Database
	*Process
	Providers
	Clock *clock.Manual
	// Environ is the site's settings.
	Environ []string

	log logBuffer
}

// Process is one start of Drumbeat, with queues of its own.
type Process struct {
	App     *app.App
	Steps   *app.Steps
	Queues  app.MemoryQueues
	Gateway http.Handler
}

// Email returns the email lane's handlers.
func (p *Process) Email() *app.Lane { return p.Steps.Lanes["email"] }

// New returns a migrated site with an empty users table. Settings are written without DRUMBEAT_.
func New(t testing.TB, settings ...string) *Site {
	t.Helper()
	s := NewAt(t, testenv.DatabaseAfter(t, schema.Script(schema.Version())), settings...)
	s.Exec(ownInstallationSQL, s.App.Schema.Deployment)
	return s
}

// ownInstallationSQL gives a copied schema the owner and the secrets that migrating would have.
const ownInstallationSQL = `
	WITH rekeyed AS (UPDATE drumbeat.contact_key SET key = sha256(uuid_send(gen_random_uuid())))
	UPDATE drumbeat.installation SET deployment = $1, events_secret = 'whsec_' || encode(sha256(uuid_send(gen_random_uuid())), 'base64')`

// NewAt is New on a given database, which it migrates.
func NewAt(t testing.TB, databaseURL string, settings ...string) *Site {
	t.Helper()
	s := &Site{Providers: Providers{t: t}, Clock: clock.NewManual(Start)}
	s.Database = Connect(t, databaseURL, s.Clock)
	s.Box, s.Backup = sandbox.New(sandbox.Options{Now: s.Clock.Now}), sandbox.New(sandbox.Options{Now: s.Clock.Now})
	// The sandbox's client never dials, and nothing listens on port 0.
	s.Environ = Environ(databaseURL, "http://127.0.0.1:0", settings...)
	t.Cleanup(func() {
		if log := s.Logged(); t.Failed() {
			t.Logf("Slack:\n%s\nlog:\n%s", strings.Join(s.Box.SlackPosts(), "\n--\n"), log[max(len(log)-4000, 0):])
		}
	})
	s.Process = s.NewProcess(app.Options{})
	_, err := s.App.Schema.Migrate(t.Context())
	s.Check(err)
	s.CreateUsers()
	return s
}

// Environ returns the settings that lead to a database and a sandbox, then the given ones.
func Environ(databaseURL, sandboxURL string, settings ...string) []string {
	return prefixed(append([]string{
		"DATABASE_URL=" + databaseURL, "MAILGUN_URL=" + sandboxURL, "SLACK_WEBHOOK_URL=" + sandboxURL + "/slack",
		"MAILGUN_API_KEY=" + sandbox.DefaultAPIKey, "MAILGUN_DOMAIN=" + sandbox.DefaultDomain,
	}, settings...))
}

func prefixed(settings []string) (environ []string) {
	for _, setting := range settings {
		environ = append(environ, "DRUMBEAT_"+setting)
	}
	return environ
}

// NewProcess starts another process on the site. Options that are not given are the site's.
func (s *Site) NewProcess(options app.Options) *Process {
	s.T.Helper()
	options.Environ, options.Log, options.JSONLog = slices.Concat(s.Environ, options.Environ), &s.log, true
	options.Clock = cmp.Or[clock.Clock](options.Clock, s.Clock)
	options.Transport = cmp.Or(options.Transport, http.RoundTripper(Network{s}))
	options.Resolver = Names{}
	a, err := app.Open(s.T.Context(), options)
	s.Check(err)
	s.T.Cleanup(a.Close)
	p := &Process{App: a, Queues: a.MemoryQueues()}
	p.Gateway = a.Gateway(a.InProcess(p.Queues))
	p.Steps, err = a.Steps(s.T.Context(), a.InProcess(p.Queues))
	s.Check(err)
	return p
}

// Restart replaces the site's process, and so its queues, with one that also has these settings.
func (s *Site) Restart(settings ...string) {
	s.T.Helper()
	s.App.Close()
	s.Environ = append(s.Environ, prefixed(settings)...)
	s.Process = s.NewProcess(app.Options{})
	for _, channel := range s.App.Channels() {
		s.Check(s.App.Ledger.Lanes.ForgetQueues(s.T.Context(), channel))
	}
}

// Logged returns all that the site's processes have logged, as lines of JSON.
func (s *Site) Logged() string { return strings.Join(s.log.All(), "") }

type logBuffer struct{ history.List[string] }

func (b *logBuffer) Write(p []byte) (int, error) {
	b.Add(string(p))
	return len(p), nil
}

// Database is a test's own way into a database, for tests of the real binary too.
type Database struct {
	T    testing.TB
	URL  string
	Pool *pgxpool.Pool

	clock clock.Clock
}

// Connect returns a way into a database, whose campaigns are due by the given clock.
func Connect(t testing.TB, url string, c clock.Clock) Database {
	t.Helper()
	d := Database{T: t, URL: url, clock: c}
	var err error
	d.Pool, err = postgres.Open(t.Context(), url, 4, nil)
	d.Check(err)
	t.Cleanup(d.Pool.Close)
	return d
}

// Check ends the test on an error.
func (d Database) Check(err error) {
	d.T.Helper()
	if err != nil {
		d.T.Fatal(err)
	}
}
