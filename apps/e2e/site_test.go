package e2e

import (
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

// Only a test that is failing waits this long.
const patience = 90 * time.Second

// site is a database and a sandbox, and the settings that lead the binary to them.
type site struct {
	testsite.Database
	box     *sandbox.Server
	boxURL  string
	environ []string
}

// newSite returns a migrated site with an empty users table and the pace off. Settings are written without DRUMBEAT_.
func newSite(t *testing.T, settings ...string) *site {
	t.Helper()
	return emptySite(t, testenv.Database(t), settings...).migrated()
}

func emptySite(t *testing.T, databaseURL string, settings ...string) *site {
	t.Helper()
	s := &site{Database: testsite.Connect(t, databaseURL, clock.System{}), box: sandbox.New(sandbox.Options{})}
	server := httptest.NewServer(s.box)
	t.Cleanup(server.Close)
	s.boxURL = server.URL
	s.environ = append(testsite.Environ(databaseURL, server.URL, append([]string{"PACE=off", "RETRY_DELAY=200ms"}, settings...)...),
		servers.AWSEnv(servers.NoAWS)...)
	return s
}

func (s *site) migrated() *site {
	s.T.Helper()
	s.start("migrate").wantExit(0)
	s.CreateUsers()
	return s
}

// with returns the same site with more settings.
func (s *site) with(settings ...string) *site {
	changed := *s
	changed.environ = append([]string(nil), s.environ...)
	for _, setting := range settings {
		changed.environ = append(changed.environ, "DRUMBEAT_"+setting)
	}
	return &changed
}

func (s *site) await(what string, happened func() bool) {
	s.T.Helper()
	if !servers.Poll(s.T.Context(), 25*time.Millisecond, patience, happened) {
		s.T.Fatalf("waited %v for %s", patience, what)
	}
}

func (s *site) awaitSQL(condition string, args ...any) {
	s.T.Helper()
	s.await(condition, func() bool { return s.Text("SELECT "+condition, args...) == "true" })
}

// awaitBlocked waits until so many sessions are waiting for a lock.
func (s *site) awaitBlocked(sessions int) {
	s.T.Helper()
	s.awaitSQL(`count(*) = $1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`, sessions)
}

// inOpenTransaction runs a statement, and keeps its locks until rollBack.
func (s *site) inOpenTransaction(statement string) (rollBack func()) {
	s.T.Helper()
	tx, err := s.Pool.Begin(s.T.Context())
	s.Check(err)
	rollBack = func() { _ = tx.Rollback(s.T.Context()) } // a failure closes the connection, with the same effect
	s.T.Cleanup(rollBack)
	_, err = tx.Exec(s.T.Context(), statement)
	s.Check(err)
	return rollBack
}

func (s *site) wantOneCopyEach(mailboxes int) {
	s.T.Helper()
	if stats := s.box.Stats(); stats.Addresses != mailboxes || stats.Duplicates != 0 {
		s.T.Fatalf("%d mailboxes got a message, with %d second copies; want %d, with none", stats.Addresses, stats.Duplicates, mailboxes)
	}
}

func (s *site) wantOneReport(text string) {
	s.T.Helper()
	if posts := strings.Join(s.box.SlackPosts(), "\n--\n"); strings.Count(posts, " is done ") != 1 || !strings.Contains(posts, text) {
		s.T.Errorf("want one report with %q, but Slack has:\n%s", text, posts)
	}
}

// heldCall is a send that the sandbox has read, and leaves undecided until the test answers it.
type heldCall struct {
	site    *site
	arrived atomic.Bool
	answers chan sandbox.Answer
}

// holdCall holds the nth send from now.
func (s *site) holdCall(nth int64) *heldCall {
	held := &heldCall{site: s, answers: make(chan sandbox.Answer, 1)}
	var calls atomic.Int64
	s.box.OnSend(func(sandbox.Call) sandbox.Answer {
		if calls.Add(1) != nth {
			return sandbox.Answer{}
		}
		held.arrived.Store(true)
		select {
		case answer := <-held.answers:
			return answer
		case <-s.T.Context().Done():
			return sandbox.Answer{HangUp: true}
		}
	})
	return held
}

func (c *heldCall) await() {
	c.site.T.Helper()
	c.site.await("a call to the provider", c.arrived.Load)
}

func (c *heldCall) answer(answer sandbox.Answer) { c.answers <- answer }

func (c *heldCall) accept() { c.answer(sandbox.Answer{}) }
