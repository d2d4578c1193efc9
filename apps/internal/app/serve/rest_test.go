package serve

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestRestEndsOnWorkOrOnAFault(t *testing.T) {
	t.Parallel()
	var r rest
	for i, look := range []struct {
		hasWork     bool
		err         error
		woke, skips bool
	}{
		{hasWork: true},
		{skips: true},
		{skips: true},
		{hasWork: true, woke: true},
		{hasWork: true},
		{skips: true},
		{err: errors.New("the database is down"), woke: true},
	} {
		if woke, skips := r.note(look.hasWork, look.err), r.skips(time.Second); woke != look.woke || skips != look.skips {
			t.Errorf("after look %d: woke %v and skips %v, want %+v", i, woke, skips, look)
		}
	}
}

func TestRestingChoreWaitsForAMinuteOrASignal(t *testing.T) {
	t.Parallel()
	c := cadence{early: newSignal(), rest: new(rest)}
	c.rest.note(false, nil)
	ticks, done := make(chan time.Time), make(chan struct{})
	await := func(began time.Time) {
		c.await(context.Background(), ticks, began)
		done <- struct{}{}
	}

	go await(time.Now().Add(time.Hour))
	for range 3 {
		select {
		case ticks <- time.Time{}:
		case <-done:
			t.Fatal("a tick woke a resting chore")
		}
	}
	c.early.send()
	<-done

	go await(time.Now().Add(-restingEvery))
	ticks <- time.Time{}
	<-done
}

func TestATicketInALaneIsWorkWhateverTheDatabaseSays(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	s := &server{App: site.App, steps: site.Steps, queues: site.Queues}
	rests := func() bool {
		site.Check(s.lookForWork(t.Context()))
		return s.rest.resting.Load()
	}
	if !rests() {
		t.Fatal("it is awake with no work")
	}

	site.Check(s.queues["email"].Publish(t.Context(), []queue.Message{{Body: "{}", Group: "email-0", DeduplicationID: "1"}}))

	if rests() {
		t.Error("it rests while a lane has a ticket")
	}
}
