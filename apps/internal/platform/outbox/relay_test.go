package outbox_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func eventBodies(site *testsite.Site) (bodies []string) {
	for _, event := range site.Box.Events() {
		bodies = append(bodies, string(event.Body))
	}
	return slices.Sorted(slices.Values(bodies))
}

func TestRelaysAtOnceDeliverEachEntryOnce(t *testing.T) {
	t.Parallel()
	site, payloads := testsite.New(t, eventsURL), numbered(40)
	var all sync.WaitGroup
	for _, to := range []outbox.Destination{outbox.ToSlack, outbox.ToWebhook} {
		add(site, to, payloads...)
	}
	for _, process := range []*testsite.Process{site.Process, site.NewProcess(app.Options{})} {
		for _, to := range []outbox.Destination{outbox.ToSlack, outbox.ToSlack, outbox.ToWebhook, outbox.ToWebhook} {
			all.Go(func() {
				if err := process.Steps.Relay.Flush(t.Context(), to); err != nil {
					t.Error(err)
				}
			})
		}
	}
	all.Wait()
	wantList(t, site.Box.SlackPosts(), payloads...)
	wantList(t, eventBodies(site), payloads...)
}

func TestEntryOfARelayThatHangsIsTakenOverAfterItsTimeOut(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	add(site, outbox.ToSlack, "a")
	hanging := *site.Steps.Relay
	hanging.Routes = map[outbox.Destination]outbox.Route{outbox.ToSlack: {Timeout: time.Minute, Sink: sinkFunc(func(context.Context, string) error {
		site.Clock.Advance(time.Minute)
		site.Flush()
		wantList(t, site.Box.SlackPosts())
		site.Clock.Advance(time.Second)
		site.Flush()
		return errors.New("timed out")
	})}}
	site.Check(hanging.Flush(t.Context(), outbox.ToSlack))
	wantList(t, site.Box.SlackPosts(), "a")
}

func TestOutageWithABacklogIsTriedOnceAMinute(t *testing.T) {
	t.Parallel()
	site, tries := testsite.New(t, eventsURL), 0
	site.Box.OnEvent(func(sandbox.Event) sandbox.Answer { tries++; return sandbox.Answer{Status: 503} })
	add(site, outbox.ToWebhook, numbered(40)...)
	for range 125 {
		site.Check(site.Steps.Relay.Flush(t.Context(), outbox.ToWebhook))
		site.Clock.Advance(time.Second)
	}
	if tries != 8 { // at 0, 1, 3, 7, 15, 31, 63 and 123 seconds
		t.Errorf("%d tries, want 8", tries)
	}
}

func TestEventThatIsAlwaysRefusedKeepsNoOtherOut(t *testing.T) {
	t.Parallel()
	site, payloads := testsite.New(t, eventsURL), numbered(3)
	site.Box.OnEvent(func(event sandbox.Event) sandbox.Answer {
		return sandbox.Answer{Status: map[string]int{payloads[0]: 400, payloads[1]: 410}[string(event.Body)]}
	})
	add(site, outbox.ToWebhook, payloads...)
	site.Flush()
	site.Clock.Advance(time.Second)
	site.Flush()
	wantList(t, eventBodies(site), payloads[2])
	wantList(t, []string{site.Text(`SELECT payload FROM drumbeat.outbox`)}, payloads[0]) // only a 410 drops one
}

func TestBusyCallerLeavesAFailingDestinationToTheTick(t *testing.T) {
	t.Parallel()
	site, tries := testsite.New(t, "EVENTS_URL=http://127.0.0.1:0/events"), 0
	for _, to := range []outbox.Destination{outbox.ToSlack, outbox.ToWebhook} {
		site.Steps.Relay.Routes[to] = outbox.Route{Sink: sinkFunc(func(context.Context, string) error { tries++; return errors.New("down") })}
		add(site, to, numbered(2)...)
		for range 2 {
			site.Check(site.Steps.Relay.FlushIfHealthy(t.Context(), to))
			site.Clock.Advance(time.Hour)
		}
	}
	if site.Flush(); tries != 4 {
		t.Errorf("%d tries, want for each destination one when it was healthy, and one by the tick", tries)
	}
}

func TestOneIncidentIsOneAlert(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	for _, sighting := range []struct {
		minute    time.Duration
		key, text string
	}{{0, "a", "first"}, {50, "a", "still"}, {50, "b", "other"}, {100, "a", "still"}, {161, "a", "again"}} {
		site.Check(outbox.Alert(t.Context(), site.Pool, testsite.Start.Add(sighting.minute*time.Minute), sighting.key, sighting.text))
	}
	site.Flush()
	wantList(t, site.Box.SlackPosts(), "first", "other", "again")
}
