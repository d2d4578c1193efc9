package console_test

import (
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func newKey(s *testsite.Site, name string, role access.Role) string {
	s.T.Helper()
	id, secret, err := s.App.Keys.Create(s.T.Context(), name, role, pace.Pace{})
	s.Check(err)
	return id + ":" + secret
}

// member is a browser, which may have signed in.
type member struct {
	*testsite.Site
	cookie, csrf string
}

func signIn(s *testsite.Site, name string, role access.Role) *member {
	s.T.Helper()
	m := &member{Site: s}
	m.cookie, _, _ = strings.Cut(m.post(http.StatusSeeOther, "sign-in", "key="+newKey(s, name, role)).Header().Get("Set-Cookie"), ";")
	m.csrf = regexp.MustCompile(`name="csrf" value="(.+?)"`).FindStringSubmatch(m.get(http.StatusOK, ""))[1]
	return m
}

func (m *member) ask(status int, method, page, form string, headers ...string) *httptest.ResponseRecorder {
	m.T.Helper()
	response := m.Request(method, "/console/"+page, form, append(headers, "Cookie", m.cookie)...)
	if response.Code != status {
		m.T.Fatalf("%s %.100s %.100s: %d, want %d: %s", method, page, form, response.Code, status, textOf(response.Body.String()))
	}
	return response
}

func (m *member) get(status int, page string) string {
	m.T.Helper()
	return m.ask(status, http.MethodGet, page, "").Body.String()
}

func (m *member) post(status int, page, form string, headers ...string) *httptest.ResponseRecorder {
	m.T.Helper()
	return m.ask(status, http.MethodPost, page, form+"&csrf="+m.csrf, headers...)
}

var markup = regexp.MustCompile(`(?s)<style>.*?</style>|<script>.*?</script>|<[^>]*>`)

var inline = regexp.MustCompile(`</?(b|bdi|time)( [^>]*)?>`)

func textOf(page string) string {
	page = inline.ReplaceAllString(page, "")
	return strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(page, " "))), " ")
}

// sees checks a page's text, and that none of its users' markup, which all begins <evil, is live.
func (m *member) sees(page string, texts ...string) {
	m.T.Helper()
	m.wantIn(m.get(http.StatusOK, page), texts...)
}

func (m *member) wantIn(body string, texts ...string) {
	m.T.Helper()
	if strings.Contains(body, "<evil") || strings.Contains(body, "ZgotmplZ") {
		m.T.Errorf("a page has a user's markup, or a broken link: %s", body)
	}
	for _, text := range texts {
		if !strings.Contains(textOf(body), text) {
			m.T.Errorf("%q is not in: %s", text, textOf(body))
		}
	}
}
