package testsite

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

// PublicURL is where a site's links lead. Nothing listens on port 0.
const PublicURL = "https://127.0.0.1:0"

// WithGateway returns the settings for links and webhooks, and then the given ones.
func WithGateway(settings ...string) []string {
	return append([]string{"PUBLIC_URL=" + PublicURL, "MAILGUN_WEBHOOK_KEY=" + sandbox.DefaultWebhookKey}, settings...)
}

// Request is answered by the site's gateway, with no socket. headers are names and values in turn.
func (s *Site) Request(method, url, body string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(s.T.Context(), method, url, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response := httptest.NewRecorder()
	s.Gateway.ServeHTTP(response, request)
	return response
}

// WantStatus makes a request, checks its status, and returns its body.
func (s *Site) WantStatus(want int, method, url, body string, headers ...string) string {
	s.T.Helper()
	response := s.Request(method, url, body, headers...)
	if response.Code != want {
		s.T.Fatalf("%s %.200s: %d, want %d: %.500s", method, url, response.Code, want, response.Body)
	}
	return response.Body.String()
}

// WantGot checks which users have had a subject, such as "1 2 2" for one copy to user 1 and two to user 2.
func (s *Site) WantGot(subject, want string) {
	s.T.Helper()
	var users []string
	for _, m := range s.WithSubject(subject) {
		users = append(users, strings.TrimSuffix(strings.TrimPrefix(m.To, "user"), "@example.com"))
	}
	slices.SortFunc(users, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	if got := strings.Join(users, " "); got != want {
		s.T.Fatalf("%q went to the users %q, want %q:\n%s", subject, got, want, s.Text(`SELECT run_id, campaign, state, audience, sent, pending, detail FROM drumbeat.run_status ORDER BY 1`))
	}
}

// LinkIn returns the link in a message's header.
func LinkIn(m sandbox.Message) string { return strings.Trim(m.Headers["List-Unsubscribe"], "<>") }

// OneClick unsubscribes by the latest message to an address, as a mailbox provider does.
func (s *Site) OneClick(address string) {
	s.T.Helper()
	s.WantStatus(http.StatusOK, http.MethodPost, LinkIn(s.LastTo(address)), "List-Unsubscribe=One-Click")
}

// Report has the provider post an event about each message.
func (s *Site) Report(event string, messages ...sandbox.Message) {
	s.T.Helper()
	for _, m := range messages {
		s.WantPost(http.StatusOK, s.Box.Post(event, m))
	}
}

// WantPost makes a provider's post to its webhook, and checks the status.
func (s *Site) WantPost(want int, post sandbox.Post) {
	s.T.Helper()
	var headers []string
	for name := range post.Header {
		headers = append(headers, name, post.Header.Get(name))
	}
	s.WantStatus(want, http.MethodPost, "/webhooks/"+post.Provider, string(post.Body), headers...)
}

// WantDelivery checks the counts of a campaign's latest run that are not zero, such as "bounced=1 delivered=8", in order of name.
func (d Database) WantDelivery(campaign, want string) {
	d.T.Helper()
	got := d.Text(`SELECT coalesce(string_agg(key || '=' || value, ' ' ORDER BY key), '') FROM drumbeat.run_delivery d, jsonb_each_text(to_jsonb(d) - 'run_id')
		WHERE value <> '0' AND run_id = `+latestRunSQL, campaign)
	if got != want {
		d.T.Fatalf("campaign %s has %q, want %q", campaign, got, want)
	}
}

// WantOutcomes checks the outcomes of users 1, 2 and so on in a campaign's latest run, each by its reason.
func (d Database) WantOutcomes(campaign string, want ...string) {
	d.T.Helper()
	got := d.Text(`SELECT string_agg(reason, ' ' ORDER BY drumbeat.sort_key(user_id)) FROM drumbeat.outcomes(`+latestRunSQL+`)`, campaign)
	if got != strings.Join(want, " ") {
		d.T.Fatalf("campaign %s has the outcomes %q, want %q; detail: %s", campaign, got, want, d.Detail(campaign))
	}
}

// Mail adds a campaign and runs it to its end.
func (s *Site) Mail(name string, changes ...Columns) {
	s.T.Helper()
	s.AddCampaign(name, changes...)
	s.Run()
}
