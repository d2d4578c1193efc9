package outbox_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// The sandbox's client never dials.
const (
	nowhere   = "http://127.0.0.1:0"
	eventsURL = "EVENTS_URL=" + nowhere + "/events"
)

type sinkFunc func(ctx context.Context, payload string) error

func (f sinkFunc) Deliver(ctx context.Context, payload string) error { return f(ctx, payload) }

func add(site *testsite.Site, to outbox.Destination, payloads ...string) {
	site.T.Helper()
	for _, payload := range payloads {
		site.Check(outbox.Add(site.T.Context(), site.Pool, to, payload))
	}
}

func numbered(n int) (payloads []string) {
	for i := range n {
		payloads = append(payloads, fmt.Sprintf(`{"event_id":"%03d"}`, i))
	}
	return payloads
}

func wantList(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func waiting(site *testsite.Site) int {
	site.T.Helper()
	n, err := site.Steps.Relay.Waiting(site.T.Context())
	site.Check(err)
	return n
}

func retryAfter(status int, seconds string) sandbox.Answer {
	return sandbox.Answer{Status: status, Header: http.Header{"Retry-After": {seconds}}}
}

func holds(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }
