package send_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// slowContacts has each reading of the contacts take 10 ms, and counts them.
type slowContacts struct {
	site  *testsite.Site
	count atomic.Int32
}

type readingKey struct{}

func (s *slowContacts) TraceQueryStart(ctx context.Context, _ *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	return context.WithValue(ctx, readingKey{}, strings.Contains(query.SQL, "FROM drumbeat_contacts WHERE user_id"))
}

func (s *slowContacts) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryEndData) {
	if ctx.Value(readingKey{}) == true {
		s.site.Clock.Advance(10 * time.Millisecond)
		s.count.Add(1)
	}
}

func TestNextBatchIsReadDuringAQuickCallAndAgainIfThatGoesStale(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		meanwhile func(*testsite.Site)
		readings  int32
		counts    string
	}{
		"at once": {func(*testsite.Site) {}, 2, "done sent=1000"},
		"after a wait": {func(s *testsite.Site) {
			s.Exec(`UPDATE users SET email = NULL WHERE id = 1000`)
			s.Clock.Advance(500 * time.Millisecond)
		}, 3, "done sent=999 skipped=1"},
		"after a pause": {func(s *testsite.Site) { s.Check(s.App.Ledger.Runs.Pause(s.T.Context(), s.RunOf("terms"))) }, 2, "paused sent=500 pending=500"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := testsite.New(t, "PACE=off", "BATCH_SIZE=500")
			contacts := &slowContacts{site: site}
			site.Process = site.NewProcess(app.Options{Tracer: contacts})
			site.AddUsers(1000)
			site.AddCampaign("terms")
			site.Tick()
			site.Send()
			site.Email().Sender.AwaitPrefetch()
			c.meanwhile(site)
			site.Run()
			site.WantCounts("terms", c.counts)
			if got := contacts.count.Load(); got != c.readings {
				t.Errorf("the contacts were read %d times, want %d", got, c.readings)
			}
		})
	}
}
