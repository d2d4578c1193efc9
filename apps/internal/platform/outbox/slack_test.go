package outbox_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestSlackTextIsEscapedAndCutToFit(t *testing.T) {
	t.Parallel()
	box := sandbox.New(sandbox.Options{})
	slack := outbox.Slack{URL: nowhere + "/slack", Client: box.Client()}
	for _, text := range []string{`<!channel> <http://x|y> &amp; "Bo's" 서울`, strings.Repeat("&", 5000), strings.Repeat("서", 5000), strings.Repeat("x", 5000)} {
		if err := slack.Deliver(t.Context(), text); err != nil {
			t.Fatal(err)
		}
	}
	posts := box.SlackPosts()
	wantList(t, posts[:1], `&lt;!channel&gt; &lt;http://x|y&gt; &amp;amp; "Bo's" 서울`)
	for i, whole := range []string{"&amp;", "서", "x"} {
		if post := posts[i+1]; utf8.RuneCountInString(post) >= 4000 || len(post) < 3000 || strings.ReplaceAll(post, whole, "") != "…" {
			t.Errorf("a post of %d bytes ends in %q", len(post), post[len(post)-10:])
		}
	}
}

func TestSlackIsRetriedInOrderAndNoSoonerThanItAsks(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	failures := []sandbox.Answer{retryAfter(429, "30"), {Status: 500}, {Status: 503}, {Unreachable: true}, {HangUp: true}}
	var tries []string
	site.Box.OnSlack(func(text string) (answer sandbox.Answer) {
		tries = append(tries, fmt.Sprint(text, " ", site.Clock.Now().Sub(testsite.Start)))
		if text == "b" && len(failures) > 0 {
			answer, failures = failures[0], failures[1:]
		}
		return answer
	})
	add(site, outbox.ToSlack, "a", "b", "c", "d")
	for range 65 {
		site.Flush()
		site.Clock.Advance(time.Second)
	}
	wantList(t, tries, "a 0s", "b 0s", "b 30s", "b 32s", "b 36s", "b 44s", "b 1m0s", "c 1m0s", "d 1m0s")
	wantList(t, site.Box.SlackPosts(), "a", "b", "c", "d")
}

func TestWhatSlackRefusesForGoodIsLoggedAndDropped(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.Box.OnSlack(func(text string) (answer sandbox.Answer) {
		_, _ = fmt.Sscanf(text, "gets %d", &answer.Status)
		return answer
	})
	add(site, outbox.ToSlack, "gets 400", "gets 403", "gets 404", "gets 410", "fine")
	site.Flush()
	wantList(t, site.Box.SlackPosts(), "fine")
	for _, text := range []string{"gets 400", "gets 403", "gets 404", "gets 410", "channel_is_archived"} {
		if !strings.Contains(site.Logged(), text) || waiting(site) != 0 {
			t.Errorf("%d entries wait; want none, and %q in the log", waiting(site), text)
		}
	}
}

func TestNoErrorOrLogHoldsTheURL(t *testing.T) {
	t.Parallel()
	const token = "s3cr3tT0k3n"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.Split(r.URL.Path, "/")[1] {
		case "drop":
			panic(http.ErrAbortHandler)
		case "moved":
			w.Header().Set("Location", "http://[bad"+r.RequestURI)
			w.WriteHeader(http.StatusFound)
		default:
			w.WriteHeader(http.StatusNotFound)
			_, _ = io.WriteString(w, "Cannot POST "+r.RequestURI)
		}
	}))
	defer server.Close()
	site := testsite.New(t)
	for _, url := range []string{nowhere + "/", server.URL + "/drop/", server.URL + "/moved/", server.URL + "/echo/", server.URL + "/echo?key=", "http://[bad/"} {
		slack := outbox.Slack{URL: url + token, Client: server.Client()}
		webhook := outbox.Webhook{URL: slack.URL, Client: slack.Client, Secret: site.App.EventsSecret, Now: site.Clock.Now}
		for _, err := range []error{slack.Deliver(t.Context(), "x"), slack.Check(t.Context()), webhook.Deliver(t.Context(), numbered(1)[0])} {
			if err == nil || holds(err, token) {
				t.Errorf("%s: got %v, want an error without the token", url, err)
			}
		}
		site.Steps.Relay.Routes[outbox.ToSlack] = outbox.Route{Sink: slack}
		add(site, outbox.ToSlack, "x")
		site.Clock.Advance(time.Minute)
		site.Flush()
	}
	if log := site.Logged(); strings.Contains(log, token) || !strings.Contains(log, "Cannot POST") {
		t.Error("the log has the token, or lacks the server's words")
	}
}

func TestSlackCheckPostsNothingAndNamesTheFix(t *testing.T) {
	t.Parallel()
	box := sandbox.New(sandbox.Options{})
	if err := (outbox.Slack{URL: nowhere + "/slack", Client: box.Client()}).Check(t.Context()); err != nil || len(box.SlackPosts()) != 0 {
		t.Errorf("a good URL gave %v, and the posts %q", err, box.SlackPosts())
	}
	const setting = "DRUMBEAT_SLACK_WEBHOOK_URL"
	for _, c := range []struct {
		answer sandbox.Answer
		fix    string
	}{
		{sandbox.Answer{Status: 400, Body: "invalid_payload"}, ""},
		{sandbox.Answer{Status: 400, Body: "<html>"}, setting},
		{sandbox.Answer{Status: 200}, setting},
		{sandbox.Answer{Status: 403, Body: "invalid_token"}, setting},
		{sandbox.Answer{Status: 404, Body: "no_service"}, setting},
		{sandbox.Answer{Status: 403, Body: "action_prohibited"}, "ask an admin"},
		{sandbox.Answer{Status: 410, Body: "channel_is_archived"}, "restore it"},
		{sandbox.Answer{Status: 429}, "try again later"},
		{sandbox.Answer{Unreachable: true}, "check the network"},
	} {
		// Unlike /slack, this route gives its hook even an empty message.
		box.OnEvent(func(sandbox.Event) sandbox.Answer { return c.answer })
		if err := (outbox.Slack{URL: nowhere + "/events", Client: box.Client()}).Check(t.Context()); (err == nil) != (c.fix == "") || err != nil && !holds(err, c.fix) {
			t.Errorf("%+v: got %v, want %q", c.answer, err, c.fix)
		}
	}
}
