package console_test

import (
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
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

// form is a page's own, as its button would send it.
type form struct{ action, fields string }

var (
	postedForm = regexp.MustCompile(`(?s)<main.*?<form[^>]* method="post" action="(.*?)".*?</form>`)
	formField  = regexp.MustCompile(`<(?:input type="hidden"|button) name="(.*?)" value="(.*?)"`)
)

// form reads the first that changes anything.
func (m *member) form(page string) form {
	m.T.Helper()
	body := m.get(http.StatusOK, page)
	found := postedForm.FindStringSubmatch(body)
	if found == nil {
		m.T.Fatalf("%s has no form: %s", page, textOf(body))
	}
	fields := url.Values{}
	for _, field := range formField.FindAllStringSubmatch(found[0][strings.LastIndex(found[0], "<form"):], -1) {
		fields.Add(field[1], html.UnescapeString(field[2]))
	}
	return form{html.UnescapeString(found[1]), fields.Encode()}
}

func (m *member) submit(status int, f form) *httptest.ResponseRecorder {
	m.T.Helper()
	return m.ask(status, http.MethodPost, f.action, f.fields)
}

// confirm sends a page's form, and checks the page that follows.
func (m *member) confirm(page string, texts ...string) {
	m.T.Helper()
	m.sees(strings.TrimPrefix(m.submit(http.StatusSeeOther, m.form(page)).Header().Get("Location"), "./"), texts...)
}

// isAskedAgain checks that a form is refused as out of date.
func (m *member) isAskedAgain(f form, texts ...string) {
	m.T.Helper()
	m.wantIn(m.submit(http.StatusConflict, f).Body.String(), append(texts, "Nothing was done")...)
}

func (m *member) missesOn(page string, texts ...string) {
	m.T.Helper()
	shown := textOf(m.get(http.StatusOK, page))
	for _, text := range texts {
		if strings.Contains(shown, text) {
			m.T.Errorf("%q is in: %s", text, shown)
		}
	}
}
