package ledger_test

import (
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// lateClock's first reading is a minute old, as it is for a tick whose statement was held up.
type lateClock struct {
	clock.Clock

	read bool
}

func (c *lateClock) Now() time.Time {
	if c.read {
		return c.Clock.Now()
	}
	c.read = true
	return c.Clock.Now().Add(-time.Minute)
}

func TestASlowTickShortensNoWaitThatWasSetMeanwhile(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	trimmedTo := func(calledAt time.Time) time.Time {
		site.Exec(`UPDATE drumbeat.lanes SET domain_calls = jsonb_build_object('example.com', jsonb_build_object('at', $1::timestamptz, 'size', 1))`, calledAt)
		site.Check(ledger.New(site.Pool, &lateClock{Clock: site.Clock}, ledger.Options{}).TrimWaits(t.Context()))
		var at time.Time
		site.Check(site.Pool.QueryRow(t.Context(), `SELECT (domain_calls -> 'example.com' ->> 'at')::timestamptz FROM drumbeat.lanes WHERE name = 'email'`).Scan(&at))
		return at
	}
	now := site.Clock.Now()
	if at := trimmedTo(now); !at.Equal(now) {
		t.Errorf("a call of just now was moved to %v", at)
	}
	if at := trimmedTo(now.Add(time.Hour)); !at.Equal(now.Add(time.Second)) {
		t.Errorf("a call in the future was moved to %v", at)
	}
}
