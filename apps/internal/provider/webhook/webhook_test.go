package webhook

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

var secret = "whsec_" + strings.Repeat("A", 32)

func newCall(t *testing.T, content message.Content, origin provider.Origin, userIDs ...string) provider.Call {
	content.Channel = channel.Webhook
	m, err := message.Compile(content)
	if err != nil {
		t.Fatal(err)
	}
	call := provider.Call{ID: "c1", Message: m, Origin: origin}
	for _, id := range userIDs {
		call.Recipients = append(call.Recipients, message.Recipient{UserID: id, Values: []string{"A&B"}})
	}
	return call
}

// post returns what the endpoint got, once the reference library has verified it.
func post(t *testing.T, call provider.Call, answer string) (body []byte, results []provider.Result) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ = io.ReadAll(r.Body)
		verifier, _ := standardwebhooks.NewWebhook(secret)
		if _, password, _ := r.BasicAuth(); password != "pass" || verifier.Verify(body, r.Header) != nil {
			t.Errorf("the request is not believed: %v", r.Header)
		}
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.WriteString(w, answer)
	}))
	defer server.Close()
	p := Provider{URL: strings.Replace(server.URL, "//", "//user:pass@", 1), Secret: secret, Host: provider.Host{Transport: server.Client().Transport, Now: time.Now}}
	results = p.Send(t.Context(), call)
	return body, results
}

func TestThePublicFormat(t *testing.T) {
	t.Parallel()
	written := newCall(t, message.Content{Subject: "Live", Text: "Hi {{ name }}", HTML: "<p>{{ name }}", Data: map[string]json.RawMessage{"n": []byte("7")}},
		provider.Origin{Campaign: "live", RunID: 7, Topic: "news"}, "42")
	written.Message.Locale = "ko"
	stored := newCall(t, message.Content{ProviderTemplate: "otp", ProviderVariables: []string{"name"}}, provider.Origin{Template: "login", EventID: "e1"}, "42")
	for want, call := range map[string]provider.Call{
		`{"campaign":"live","run_id":7,"topic":"news","messages":[{"message_id":"ID","user_id":"42","locale":"ko",` +
			`"subject":"Live","text":"Hi A&B","html":"<p>A&amp;B","data":{"n":"7"}}]}`: written,
		`{"template":"login","event_id":"e1","provider_template":"otp","messages":[{"message_id":"ID","user_id":"42","variables":{"name":"A&B"}}]}`: stored,
	} {
		if got, _ := post(t, call, ""); strings.Replace(string(got), call.MessageID("42"), "ID", 1) != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAMessageIDIsTheSameOnlyOnARetry(t *testing.T) {
	t.Parallel()
	ids := map[string]bool{}
	origins := []provider.Origin{{Campaign: "a", RunID: 1}, {Campaign: "a", RunID: 2}, {Template: "a", EventID: "1"}, {Template: "a", EventID: "2"}, {Campaign: "a"}}
	for _, origin := range origins {
		first, retry := provider.Call{ID: "c1", Origin: origin}, provider.Call{ID: "c2", Origin: origin}
		if isTest := origin == origins[4]; isTest == (first.MessageID("1") == retry.MessageID("1")) {
			t.Errorf("%+v: %s, then %s", origin, first.MessageID("1"), retry.MessageID("1"))
		}
		ids[first.MessageID("1")], ids[first.MessageID("2")] = true, true
	}
	if len(ids) != 2*len(origins) {
		t.Errorf("%d IDs for %d messages", len(ids), 2*len(origins))
	}
}

func TestTheAnswerMayRefuseOrDeferSome(t *testing.T) {
	t.Parallel()
	call := newCall(t, message.Content{Text: "Hi"}, provider.Origin{RunID: 1}, "1", "2", "3")
	answer := fmt.Sprintf(`{"refused":{%q:"%[1]s is\n\u0000blocked","other":""},"deferred":{%q:null}}`, call.MessageID("1"), call.MessageID("3"))
	accepted := provider.Result{Verdict: provider.Accepted}
	want := []provider.Result{
		{Verdict: provider.Refused, Reason: "the endpoint refused it: [id] is blocked"}, accepted,
		{Verdict: provider.Later, Reason: "the endpoint deferred it: no reason given"},
	}
	if _, got := post(t, call, answer); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, answer := range []string{"", "<html>", "null", "[1]", `{"refused":0}`} {
		if _, got := post(t, call, answer); !slices.Equal(got, provider.ForAll(call, accepted)) {
			t.Errorf("%q gives %+v", answer, got)
		}
	}
}
