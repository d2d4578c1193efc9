package sandbox_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

const faultsPath = "/api/faults"

func TestAPIReportsWhatWasSent(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	equal(t, "no posts", r.get("/api/slack").body, "[]")
	r.do(http.MethodPut, "/api/templates/terms", `{"subject":"Terms","text":"New terms"}`)
	r.send(url.Values{"to": {ada, bo}})
	r.send(url.Values{"template": {"terms"}, "subject": nil})
	r.post("/slack", `{"text":"done"}`)

	equal(t, "stats", r.get("/api/stats").body, `{"calls":2,"delivered":3,"addresses":2,"duplicates":1}`)
	equal(t, "posts", r.get("/api/slack").body, `["done"]`)
	contains(t, r.get("/api/calls").body, `{"time":"2027-01-05T09:00:00Z","size":2,"accepted":true,"status":200,`)
	equal(t, "all messages", len(decode[[]sandbox.Message](t, r.get("/api/messages"))), 3)
	equal(t, "Ada's newest", decode[[]sandbox.Message](t, r.get("/api/messages?to=ADA@example.com&limit=1")), r.Messages()[2:])
	equal(t, "bad limit", r.get("/api/messages?limit=0").status, 400)
}

func TestOnlyAcceptedEventsAreKept(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	r.OnEvent(func(event sandbox.Event) sandbox.Answer {
		return sandbox.Answer{Status: 500, Accept: string(event.Body) == "kept"}
	})
	r.post("/events", "refused")
	r.post("/events", "kept")
	events := r.Events()
	equal(t, "events", len(events), 1)
	equal(t, "header", events[0].Header.Get("Content-Type"), "application/json")
	contains(t, r.get("/api/events").body, `"body":"kept"`)
}

func TestFaultLastsForItsTimes(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	r.post(faultsPath, `{"status":429,"body":"slow down","retry_after":2,"times":2}`)
	for range 2 {
		got := r.send(nil)
		equal(t, "answer", []any{got.status, got.body, got.header.Get("Retry-After")}, []any{429, "slow down", "2"})
	}
	equal(t, "third", r.send(nil).status, 200)
	equal(t, "faults left", r.get(faultsPath).body, "[]")
}

func TestFaultPicksItsCalls(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	r.post(faultsPath, `{"address":"BO@example.com","status":400}`)
	r.post(faultsPath, `{"more_than":2,"status":420}`)
	equal(t, "with Bo", r.send(url.Values{"to": {ada, bo}}).status, 400)
	equal(t, "two others", r.send(url.Values{"to": addresses(0, 2)}).status, 200)
	equal(t, "three others", r.send(url.Values{"to": addresses(0, 3)}).status, 420)
	r.do(http.MethodDelete, faultsPath, "")
	equal(t, "cleared", r.send(url.Values{"to": {bo}}).status, 200)
}

func TestFaultCanLoseAnAnswer(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	r.post(faultsPath, `{"accept":true,"hang_up":true}`)
	_, err := r.trySend(t.Context(), nil)
	equal(t, "failed in transport", err != nil, true)
	equal(t, "logged", r.logged("{}"), []string{ada})
}

func TestFaultHitsOnlyItsTarget(t *testing.T) {
	t.Parallel()
	paths := map[string]string{"logs": logsPath, "slack": "/slack", "events": "/events"}
	for target := range paths {
		r := newRig(t, sandbox.Options{})
		r.post(faultsPath, `{"target":"`+target+`","status":503}`)
		for name, path := range paths {
			equal(t, name+" under a fault on "+target, r.post(path, `{"text":"hi"}`).status == 503, name == target)
		}
		equal(t, "send", r.send(nil).status, 200)
	}
}

func TestSenselessFaultIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	for _, body := range []string{
		"{}", `{"status":42}`, `{"status":500,"time":1}`, `{"status":500,"times":-1}`,
		`{"status":500,"target":"mail"}`, `{"status":500,"target":"slack","more_than":1}`,
	} {
		equal(t, body, r.post(faultsPath, body).status, 400)
	}
}

func TestAnotherSiteCannotAddAFault(t *testing.T) {
	t.Parallel()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, faultsPath, strings.NewReader(`{"status":500}`))
	request.Header.Set("Sec-Fetch-Site", "cross-site")
	recorder := httptest.NewRecorder()
	sandbox.New(sandbox.Options{}).ServeHTTP(recorder, request)
	equal(t, "status", recorder.Code, 403)
}
