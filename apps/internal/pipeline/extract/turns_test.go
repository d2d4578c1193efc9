package extract_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// eventually waits for what other goroutines or the server's own time-outs bring about.
func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("it never came about that %s", what)
		}
	}
}

// slowSite takes snapshots concurrently, and finds any slow that is not done at its first renewal.
type slowSite struct {
	*testsite.Site
	ctx     context.Context
	workers sync.WaitGroup
}

func newSlowSite(t *testing.T) *slowSite {
	ctx, stop := context.WithCancel(t.Context())
	s := &slowSite{Site: testsite.New(t), ctx: ctx}
	t.Cleanup(func() {
		stop()
		s.workers.Wait()
	})
	s.Steps.Extractor.RenewEvery, s.Steps.Extractor.SlowAfter = 50*time.Millisecond, 0
	s.AddUsers(2)
	return s
}

// addEndless adds a campaign whose query goes on until the test ends.
func (s *slowSite) addEndless(name string, priority int) {
	s.AddCampaign(name, columns{"priority": priority, "audience_sql": fmt.Sprintf("SELECT id, '<%s>' FROM users, pg_sleep(600)", name)})
}

// ask ticks, starts each snapshot that is asked for, and returns how many those are.
func (s *slowSite) ask() (asked int) {
	s.Do(app.Schedule)
	q := s.Queues[app.ExtractQueue]
	for ; ; asked++ {
		delivery, ok, _ := q.Receive(s.ctx)
		if !ok {
			return asked
		}
		s.workers.Go(func() { _ = queue.Process(s.ctx, q, delivery, s.Steps.Extractor.Handle) }) // the run's row says how it went
	}
}

// querying names the campaigns whose queries the server is running.
func (s *slowSite) querying() string {
	return s.Text(`SELECT coalesce(string_agg(substring(query FROM '<(\w+)>'), ' ' ORDER BY substring(query FROM '<(\w+)>')), '')
		FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`)
}

func TestSlowSnapshotsLeaveRoomForAQuickOrUrgentOne(t *testing.T) {
	t.Parallel()
	site := newSlowSite(t)
	for i, name := range []string{"a", "b", "c", "d", "e"} {
		site.addEndless(name, 5-i)
	}
	site.ask()
	eventually(t, "the fifth stepped aside", func() bool {
		return site.querying() == "a b c d" && site.Queues[app.ExtractQueue].Len() == ledger.SlowSnapshots
	})
	site.Clock.Advance(10 * time.Minute)
	eventually(t, "the leases were renewed", func() bool {
		return site.Text(`SELECT count(*) FROM drumbeat.runs WHERE snapshot_due_at > $1`, site.Clock.Now()) == "4"
	})
	if asked, detail := site.ask(), site.Detail("e"); asked != 0 || !strings.Contains(detail, "waits for one of the 4 slow snapshots") {
		t.Errorf("%d were asked for again, and the one that waits says %q", asked, detail)
	}

	quick := *site.Steps.Extractor
	quick.SlowAfter = time.Hour
	site.AddCampaign("quick")
	site.Do(app.Schedule)
	delivery, _, _ := site.Queues[app.ExtractQueue].Receive(t.Context())
	site.Check(queue.Process(t.Context(), site.Queues[app.ExtractQueue], delivery, quick.Handle))
	site.WantCounts("quick", "sending pending=2")

	site.addEndless("urgent", 100)
	site.ask()
	eventually(t, "the urgent one took the place of the least", func() bool {
		return site.querying() == "a b c urgent" && site.Queues[app.ExtractQueue].Len() == ledger.SlowSnapshots
	})
	if attempts := site.Text(`SELECT sum(snapshot_attempts)::int FROM drumbeat.runs WHERE campaign IN ('d', 'e')`); attempts != "0" {
		t.Errorf("stepping aside cost %s attempts", attempts)
	}

	site.Exec(`UPDATE drumbeat.campaigns SET enabled = false WHERE name = 'urgent'`)
	site.ask()
	eventually(t, "a paused run gave its place to the next", func() bool { return site.querying() == "a b c d" })
	if detail := site.Detail("d"); detail != "" {
		t.Errorf("the one that goes on says %q", detail)
	}
}

func TestUrgentSnapshotsAreAskedForFirstAndAgainAfterTheClockGoesBack(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddCampaign("first")
	site.AddCampaign("urgent", columns{"priority": 100})
	site.Do(app.Schedule)
	due := func() (ids []int64) {
		tickets, err := site.App.Ledger.Runs.DueSnapshots(t.Context())
		site.Check(err)
		for _, ticket := range tickets {
			ids = append(ids, ticket.RunID)
		}
		return ids
	}
	if ids := due(); len(ids) > 0 {
		t.Errorf("runs %v were asked for twice", ids)
	}
	site.Exec(`UPDATE drumbeat.runs SET snapshot_due_at = snapshot_due_at + interval '2 hours'`)
	if ids, want := due(), []int64{site.RunOf("urgent").ID, site.RunOf("first").ID}; !slices.Equal(ids, want) {
		t.Errorf("runs %v were asked for, want %v", ids, want)
	}
}

func TestAnotherTakesOverFromAHostThatVanished(t *testing.T) {
	t.Parallel()
	for name, vanish := range map[string]func(*testing.T, *testsite.Site, int64){
		"between statements": func(t *testing.T, site *testsite.Site, runID int64) {
			snapshot, err := site.App.Ledger.Runs.BeginSnapshot(t.Context(), runID, time.Second)
			site.Check(err)
			t.Cleanup(func() { snapshot.Close(context.Background()) })
		},
		"while it stores batches": func(t *testing.T, site *testsite.Site, runID int64) {
			tx, err := site.Pool.Begin(t.Context())
			site.Check(err)
			_, err = tx.Exec(t.Context(), `SELECT pg_advisory_xact_lock(hashtext('drumbeat.snapshot'), $1)`, runID)
			site.Check(err)
			rows, silent := io.Pipe()
			var copying sync.WaitGroup
			copying.Go(func() { _, _ = tx.Conn().PgConn().CopyFrom(t.Context(), rows, `COPY drumbeat.batches FROM STDIN`) }) // it is to be cut off
			t.Cleanup(func() {
				_ = silent.Close()
				copying.Wait()
				_ = tx.Rollback(context.Background())
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := testsite.New(t)
			site.Steps.Extractor.RenewEvery, site.Steps.Extractor.Silence = 100*time.Millisecond, time.Second
			site.AddUsers(2)
			site.AddCampaign("terms")
			site.Do(app.Schedule)
			vanish(t, site, site.RunOf("terms").ID)
			eventually(t, "another took over", func() bool {
				time.Sleep(200 * time.Millisecond)
				site.Clock.Advance(time.Minute)
				site.Tick()
				return site.Counts("terms") == "sending pending=2"
			})
		})
	}
}

func TestSnapshotThatIsRenewedOutlastsTheSilenceAllowed(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.Steps.Extractor.RenewEvery, site.Steps.Extractor.Silence = 100*time.Millisecond, 2*time.Second
	site.AddUsers(2)
	site.AddCampaign("terms", columns{"audience_sql": "SELECT id FROM users, pg_sleep(2.2)"})
	site.Tick()
	site.WantCounts("terms", "sending pending=2")
}

func TestReplicaThatCancelsASnapshotIsToldWhatToSet(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUsers(1)
	site.Exec(`CREATE FUNCTION conflict() RETURNS text LANGUAGE plpgsql AS $$
			BEGIN RAISE serialization_failure USING MESSAGE = 'canceling statement due to conflict with recovery'; END $$;
		CREATE OR REPLACE VIEW drumbeat_contacts AS SELECT id AS user_id, conflict() AS email, name, locale FROM users;
		INSERT INTO drumbeat.lists (name, variables) VALUES ('all', '{}');
		INSERT INTO drumbeat.list_members (list_id, user_id, variables) SELECT id, '1', '{}' FROM drumbeat.lists`)
	site.AddCampaign("query")
	site.AddCampaign("list", columns{"audience_sql": nil, "list": "all"})
	site.Tick()
	for _, name := range []string{"query", "list"} {
		if detail := site.Detail(name); !strings.Contains(detail, "hot_standby_feedback") || !strings.Contains(detail, "max_standby_streaming_delay") {
			t.Errorf("%s says %q", name, detail)
		}
	}
}
