package console_test

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/console"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestOnlyTheOwnFormOfAKeyThatMayChangesAnything(t *testing.T) {
	t.Parallel()
	s := testsite.New(t, testsite.WithGateway()...)
	s.AddUsers(3)
	s.AddCampaign("hush-hush")
	s.Tick()
	viewer, operator := signIn(s, "vic", access.Viewer), signIn(s, "olga", access.Operator)
	others := map[access.Role]*member{access.Viewer: viewer, access.Support: signIn(s, "sam", access.Support), access.Author: signIn(s, "abe", access.Author)}
	const fields = "id=1&name=hush-hush&q=1&outcome=pending&people=3"
	for _, route := range console.Routes() {
		page := route.Page + "?" + fields
		for _, cookie := range []string{"", "drumbeat_session=", operator.cookie + "x"} {
			response := (&member{Site: s, cookie: cookie}).ask(http.StatusSeeOther, route.Method, page, fields)
			if !strings.HasPrefix(response.Header().Get("Location"), "./sign-in") || response.Body.Len() > 0 {
				t.Errorf("%v gave a stranger %v %s", route, response.Header(), response.Body)
			}
		}
		for role, m := range others {
			if !role.May(route.Needs) {
				m.wantIn(m.ask(http.StatusForbidden, route.Method, page, fields+"&csrf="+m.csrf).Body.String(), "may not "+string(route.Needs))
			}
		}
		if route.Method == http.MethodPost && route.Page != "sign-out" && access.Viewer.May(route.Needs) {
			t.Errorf("%v lets a viewer change something", route)
		} else if route.Method == http.MethodGet && access.Viewer.May(route.Needs) {
			response := viewer.ask(http.StatusOK, route.Method, page, "")
			if h := response.Header(); h.Get("Cache-Control") != "no-store" || h.Get("Content-Security-Policy") == "" || strings.Count(response.Body.String(), `method="post"`) > 1 {
				t.Errorf("%v has the headers %v, or offers a viewer more than to sign out", route, h)
			}
		}
		if route.Method == http.MethodPost {
			operator.ask(http.StatusForbidden, route.Method, page+"&csrf="+operator.csrf, fields)
			operator.ask(http.StatusForbidden, route.Method, page, fields+"&csrf="+viewer.csrf)
			operator.post(http.StatusForbidden, page, fields, "Sec-Fetch-Site", "same-site")
			operator.post(http.StatusForbidden, page, fields, "Origin", "https://other.example")
			operator.post(http.StatusRequestEntityTooLarge, page, fields+strings.Repeat("x", int(route.LargestBody)))
		}
	}
	operator.get(http.StatusSeeOther, "pause?"+fields+"&csrf="+operator.csrf)
	s.WantCounts("hush-hush", "sending pending=3")
	if actions := s.Text(`SELECT * FROM drumbeat.actions`); actions != "" || len(s.Box.Messages()) > 0 {
		t.Fatalf("something was done: %s", actions)
	}
	// A proxy has changed the Host.
	operator.post(http.StatusSeeOther, "pause", "id=1", "Origin", testsite.PublicURL)
	s.WantCounts("hush-hush", "paused pending=3")

	sender, reader := newKey(s, "login", access.Sender), newKey(s, "prometheus", access.Viewer)
	basic := func(key string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(key)) }
	stranger := &member{Site: s}
	stranger.wantIn(stranger.post(http.StatusForbidden, "sign-in", "key="+sender).Body.String(), "This key is for sending")
	for _, key := range []string{reader, newKey(s, "olga", access.Operator)} {
		s.WantStatus(http.StatusForbidden, http.MethodPost, "/v1/notifications", "{}", "Authorization", basic(key))
		s.WantStatus(http.StatusOK, http.MethodGet, "/metrics", "", "Authorization", basic(key))
	}
	s.WantStatus(http.StatusOK, http.MethodGet, "/metrics", "", "Authorization", "Bearer "+reader)
	s.WantStatus(http.StatusForbidden, http.MethodGet, "/metrics", "", "Authorization", "Bearer "+sender)
	s.WantStatus(http.StatusUnauthorized, http.MethodGet, "/metrics", "", "Authorization", "Bearer "+reader+"x")
	s.WantStatus(http.StatusUnauthorized, http.MethodGet, "/metrics", "", "Cookie", operator.cookie)
}

func TestSigningInIsLimitedAndASessionEnds(t *testing.T) {
	t.Parallel()
	s := testsite.New(t, "PUBLIC_URL=http://intranet.example/mail")
	stranger := &member{Site: s}
	for origin, want := range map[string]string{
		"https://example.com": "HttpOnly; Secure; SameSite=Lax", "http://intranet.example": "HttpOnly; SameSite=Lax", "http://127.0.0.1:8080": "HttpOnly; SameSite=Lax",
	} {
		response := stranger.post(http.StatusSeeOther, "sign-in", "key=+"+newKey(s, "a", access.Viewer)+"%0A", "Origin", origin, "Sec-Fetch-Site", "same-origin")
		if cookie := response.Header().Get("Set-Cookie"); !strings.HasSuffix(cookie, "; Max-Age=43200; "+want) {
			t.Errorf("at %s the cookie is %s", origin, cookie)
		}
	}
	key := newKey(s, "ada", access.Viewer)
	stranger.wantIn(stranger.post(http.StatusForbidden, "sign-in", "key="+key, "Origin", "http://example.com").Body.String(), "plain http")
	stranger.post(http.StatusForbidden, "sign-in", "key="+key, "Sec-Fetch-Site", "cross-site")
	for next, want := range map[string]string{
		"run?id=7": "./run?id=7", "campaign?name=a+%2F": "./campaign?name=a+%2F", "//other.example": "./", "https://other.example": "./",
		"../u/x": "./", `\other.example`: "./", "%2e%2e/": "./", "run?id=1\r\nX: y": "./",
	} {
		if got := stranger.post(http.StatusSeeOther, "sign-in", "key="+key+"&next="+url.QueryEscape(next)).Header().Get("Location"); got != want {
			t.Errorf("%q leads to %q, want %q", next, got, want)
		}
	}

	// All of these come from one address, as through a proxy, and to two processes in turn.
	here, there := s.Gateway, s.NewProcess(app.Options{}).Gateway
	guessed := newKey(s, "bo", access.Viewer)
	for range 10 {
		s.Gateway, here, there = there, there, here
		stranger.post(http.StatusForbidden, "sign-in", "key=dk_aaaaaaaaaaaaaaaa:%00")
		stranger.post(http.StatusForbidden, "sign-in", "key="+guessed+"x")
	}
	stranger.post(http.StatusTooManyRequests, "sign-in", "key=another")
	if wait := stranger.post(http.StatusTooManyRequests, "sign-in", "key="+guessed).Header().Get("Retry-After"); wait != "60" {
		t.Errorf("Retry-After is %q", wait)
	}
	elsewhere, answer := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/console/sign-in", strings.NewReader("key="+guessed)), httptest.NewRecorder()
	elsewhere.RemoteAddr = "2001:db8::1"
	if s.Gateway.ServeHTTP(answer, elsewhere); answer.Code != http.StatusSeeOther {
		t.Errorf("the key's owner, at another address, got %d", answer.Code)
	}
	leaves, revoked, stays := signIn(s, "leaves", access.Viewer), signIn(s, "revoked", access.Operator), signIn(s, "stays", access.Viewer)

	leaves.post(http.StatusSeeOther, "sign-out", "")
	s.Gateway = there
	leaves.get(http.StatusSeeOther, "")
	revoked.get(http.StatusOK, "")
	_, err := s.App.Keys.Revoke(t.Context(), "revoked")
	s.Check(err)
	s.Clock.Advance(access.KeptFor)
	revoked.get(http.StatusSeeOther, "")
	s.Clock.Advance(access.SessionLife - access.KeptFor - time.Second)
	stays.sees("", "Nothing is being sent")
	s.Clock.Advance(time.Second)
	stays.get(http.StatusSeeOther, "")

	last := signIn(s, "last", access.Viewer)
	if left := s.Text(`SELECT (SELECT count(*) FROM drumbeat.buckets), count(*) FROM drumbeat.sessions`); left != "1 1" {
		t.Errorf("buckets and sessions: %s, want one of each", left)
	}
	if _, token, _ := strings.Cut(last.cookie, "="); strings.Contains(s.Logged(), token) || strings.Contains(s.Logged(), key[20:]) {
		t.Error("the log has a secret")
	}
}
