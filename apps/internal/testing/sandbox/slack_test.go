package sandbox_test

import (
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

func TestSlackRefusesWhatSlackDoes(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	for payload, want := range map[string]string{
		"text=hi":     "invalid_payload",
		`{"text":""}`: "no_text",
		`{"blocks":[` + strings.Repeat("{},", 50) + `{}]}`:                                    "invalid_blocks",
		`{"blocks":[{"type":"section","text":{"text":"` + strings.Repeat("a", 3001) + `"}}]}`: "invalid_blocks",
	} {
		got := r.post("/slack", payload)
		equal(t, "answer", []any{got.status, got.body}, []any{400, want})
	}
	equal(t, "posts", len(r.SlackPosts()), 0)
}

func TestSlackKeepsTextRawAndCutsItAt40000(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	equal(t, "body", r.post("/slack", `{"text":"a &amp; <b>"}`).body, "ok")
	r.post("/slack", `{"text":"`+strings.Repeat("é", 40_001)+`"}`)
	equal(t, "posts", r.SlackPosts(), []string{"a &amp; <b>", strings.Repeat("é", 40_000)})
}

func TestSlackTakesOnePostASecond(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{SlackRateLimit: true})
	r.post("/slack", `{"text":"first"}`)
	r.advance(time.Second - 1)
	got := r.post("/slack", `{"text":"early"}`)
	equal(t, "answer", []any{got.status, got.header.Get("Retry-After")}, []any{429, "1"})
	r.advance(1)
	r.post("/slack", `{"text":"second"}`)
	equal(t, "posts", r.SlackPosts(), []string{"first", "second"})
}

func TestSlackFailsInPlainText(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	r.OnSlack(func(string) sandbox.Answer { return sandbox.Answer{Status: 410} })
	equal(t, "body", r.post("/slack", `{"text":"hi"}`).body, "channel_is_archived")
	equal(t, "posts", len(r.SlackPosts()), 0)
}
