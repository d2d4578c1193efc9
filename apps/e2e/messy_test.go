package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

const (
	messyPeople    = 25_000
	refusedID      = 24_990
	refusedAddress = "user24990@example.com"
)

// name is a stored name, and how it must read in each part of a message.
type name struct {
	stored              any
	subject, text, html string
}

var names = []name{
	{"Ada", "Ada", "Ada", "Ada"},
	{nil, "there", "there", "there"},
	{"", "there", "there", "there"},
	{"김민준 🥁", "김민준 🥁", "김민준 🥁", "김민준 🥁"},
	{`Bo's <Tea> & "Co" \`, `Bo's <Tea> & "Co" \`, `Bo's <Tea> & "Co" \`, `Bo&#39;s &lt;Tea&gt; &amp; &#34;Co&#34; \`},
	{"Cy\nBcc: all", "Cy Bcc: all", "Cy\nBcc: all", "Cy\nBcc: all"},
	{"%recipient.v0% {{ id }}", "%recipient.v0% {{ id }}", "%recipient.v0% {{ id }}", "%recipient.v0% {{ id }}"},
}

// messyRow returns a person's stored address, and the outcome that it must lead to.
func messyRow(id int) (email any, outcome string) {
	switch kind := id % 250; {
	case id == refusedID:
		return refusedAddress, "failed"
	case kind == 1:
		return nil, "skipped no_address"
	case kind == 2:
		return "", "skipped no_address"
	case kind == 3:
		return fmt.Sprintf("user%d@example.com;", id), "skipped invalid_address"
	case kind == 4:
		return fmt.Sprintf("user%d@example.com, boss@example.com", id), "skipped invalid_address"
	case kind == 5:
		return fmt.Sprintf("user%d@Mail.Blocked.example", id), "skipped blocked_domain"
	case kind == 6 && id > 5000: // the mailbox of someone several batches earlier
		return fmt.Sprintf("USER%d@Example.com", id-4990), "skipped duplicate_address"
	case kind == 7:
		return fmt.Sprintf("pat.o'hara+%d@example.com", id), "sent accepted"
	case kind == 8:
		return nil, "skipped no_contact"
	}
	return fmt.Sprintf("user%d@example.com", id), "sent accepted"
}

func TestEachOf25000MessyRowsGetsOneMessageOrOneReason(t *testing.T) {
	t.Parallel()
	s := newSite(t, "LOG_LEVEL=debug")
	var rows [][]any
	for id := 1; id <= messyPeople; id++ {
		if email, outcome := messyRow(id); outcome != "skipped no_contact" {
			rows = append(rows, []any{id, email, names[id%len(names)].stored})
		}
	}
	_, err := s.Pool.CopyFrom(t.Context(), pgx.Identifier{"users"}, []string{"id", "email", "name"}, pgx.CopyFromRows(rows))
	s.Check(err)
	s.Exec(`INSERT INTO drumbeat.blocked_domains VALUES ('blocked.example')`)
	const greeting = `{{ name | default: "there" }}`
	s.AddCampaign("terms", testsite.Columns{
		"audience_sql": "SELECT generate_series(1, 25000) UNION ALL SELECT id FROM users WHERE id % 9 = 0; -- some twice",
		"subject":      "For " + greeting + "!", "text_body": "Hi " + greeting + ", no. {{ user_id }}", "html_body": "<p>Hi " + greeting + "</p>",
	})
	// The refusal quotes an address and the key, so that the log has both to leave out.
	s.box.OnSend(func(call sandbox.Call) sandbox.Answer {
		if !slices.Contains(call.To, refusedAddress) {
			return sandbox.Answer{}
		}
		return sandbox.Answer{Status: http.StatusBadRequest,
			Body: `{"message": "to parameter is not a valid address: ` + refusedAddress + ` (` + sandbox.DefaultAPIKey + `)"}`}
	})

	serve := s.serveUntilIdle().wantExit(0)
	sent := s.wantMessyOutcomes()
	s.WantCounts("terms", fmt.Sprintf("done sent=%d skipped=%d failed=1", sent, messyPeople-sent-1))
	s.wantOneCopyEach(sent)
	s.wantOneReport("Audience: 25,000")
	s.wantDiscreetLog(serve.output())

	calls, posts := s.box.Stats().Calls, len(s.box.SlackPosts())
	s.serveUntilIdle().wantExit(0)
	if s.box.Stats().Calls != calls || len(s.box.SlackPosts()) != posts {
		t.Errorf("a second serve made %d calls and %d posts, want none", s.box.Stats().Calls-calls, len(s.box.SlackPosts())-posts)
	}
}

func (s *site) wantMessyOutcomes() (sent int) {
	s.T.Helper()
	outcomes := s.Outcomes("terms")
	for id := 1; id <= messyPeople; id++ {
		email, want := messyRow(id)
		if got := outcomes[strconv.Itoa(id)]; !strings.HasPrefix(got, want) {
			s.T.Fatalf("user %d at %v is %q, want %q", id, email, got, want)
		}
		if want != "sent accepted" {
			continue
		}
		sent++
		messages := s.box.MessagesTo(email.(string))
		if len(messages) != 1 {
			s.T.Fatalf("%s got %d messages, want 1", email, len(messages))
		}
		m, n := messages[0], names[id%len(names)]
		if !slices.Equal(m.VisibleTo, []string{email.(string)}) || m.Subject != "For "+n.subject+"!" ||
			m.Text != fmt.Sprintf("Hi %s, no. %d", n.text, id) || m.HTML != "<p>Hi "+n.html+"</p>" {
			s.T.Fatalf("user %d, named %q, got %+v", id, n.stored, m)
		}
	}
	return sent
}

func (s *site) wantDiscreetLog(log string) {
	s.T.Helper()
	sendLines := 0
	for line := range strings.Lines(log) {
		has := func(text string) bool { return strings.Contains(line, text) }
		if has("@") || has(sandbox.DefaultAPIKey) || has(s.boxURL+"/slack") {
			s.T.Errorf("the log has an address or a secret: %s", line)
		}
		if !has(" step=") || has(" step=sender") && (!has(" run=") || !has(" batch=")) {
			s.T.Errorf("a log line does not say where it is from: %s", line)
		}
		if has(" step=sender") {
			sendLines++
		}
	}
	if calls := s.box.Stats().Calls; sendLines < calls {
		s.T.Errorf("the log has %d lines from the sender, for %d calls", sendLines, calls)
	}
}
