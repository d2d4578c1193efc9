package ledger_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

const day = 24 * time.Hour

// growth says what bounds each table. Nothing else may expire.
var growth = map[string]string{
	"DRUMBEAT_RETENTION":                     "batches dead_letters fates follow_ups incidents lost_calls notifications timeline",
	"the batches that it copies":             "reached",
	"its work, which ends":                   "audience_values buckets call_events host_queues live_calls outbox plans sessions signatures single_tickets stalls",
	"the crawler's pruning":                  "crawls hosts pages robots",
	"a row for each thing that is set up":    "applied_files contact_key installation lanes migrations reach_indexes redis_blocklist schedules sent_topics steps",
	"kept: users' own rows":                  "blocked_domains campaigns drafts files keys list_members lists partials phrases segments sources templates testers topics",
	"kept: what people chose, or did":        "actions choice_changes choice_locks choices link_keys suppressions",
	"kept: a run's name, time and counts":    "code_counts experiments fate_counts run_totals runs truncated_runs variant_counts",
	"kept: what a digest has seen, and sent": "digest_pages known news",
}

func TestEveryTableIsBoundedOrKeptOnPurpose(t *testing.T) {
	t.Parallel()
	var classed []string
	for _, tables := range growth {
		classed = append(classed, strings.Fields(tables)...)
	}
	tables := strings.Fields(testsite.New(t).Text(`SELECT tablename FROM pg_tables WHERE schemaname = 'drumbeat' ORDER BY tablename COLLATE "C"`))
	if slices.Sort(classed); !slices.Equal(classed, tables) {
		t.Errorf("give each table its bound, here and in docs/reference/limits.md; these are classed:\n%v\nand these exist:\n%v", classed, tables)
	}
}

func pruneAfter(site *testsite.Site, wait time.Duration) {
	site.T.Helper()
	site.Clock.Advance(wait)
	site.Check(site.App.Ledger.Prune(site.T.Context()))
}

func wantRows(site *testsite.Site, want, sql string) {
	site.T.Helper()
	if got := site.Text(sql); got != want {
		site.T.Errorf("%s\ngives %q, want %q", sql, got, want)
	}
}

func TestAnOldRunKeepsOnlyItsCountsAndWhatOncePerNeeds(t *testing.T) {
	t.Parallel()
	site := testsite.New(t, "RETENTION=30d", "BATCH_SIZE=2")
	site.AddUsers(4)
	site.AddCampaign("failed", testsite.Columns{"audience_sql": "SELECT nonsense"})
	site.AddCampaign("missed", testsite.Columns{"send_at": testsite.Start.Add(-day)})
	site.AddCampaign("nudge", testsite.Columns{"once_per": "60 days", "only_if": "user_id = 1"})
	site.Mail("large")
	// It takes several rounds.
	site.Exec(`INSERT INTO drumbeat.batches (run_id, state, reason, size, user_ids, low_id, high_id)
		SELECT $1, 'sent', 'accepted', 1, ARRAY['x' || i], 'x' || i, 'x' || i FROM generate_series(1, 120) i`, site.RunOf("large").ID)
	const tallies = `SELECT campaign, t.* FROM drumbeat.runs, drumbeat.tally(id) t ORDER BY id`
	counts, statuses := site.Text(tallies), site.Text(`SELECT * FROM drumbeat.run_status ORDER BY 1`)

	pruneAfter(site, 29*day)
	wantRows(site, "0", `SELECT count(*) FROM drumbeat.runs WHERE pruned`)
	for _, idsKept := range []string{"1", ""} {
		pruneAfter(site, 20*day)
		wantRows(site, idsKept, `SELECT unnest(user_ids) FROM drumbeat.batches`)
		wantRows(site, "0 0", `SELECT count(*), (SELECT count(*) FROM drumbeat.timeline) FROM drumbeat.runs WHERE definition - 'from_address' <> '{}'`)
		wantRows(site, counts, tallies)
		wantRows(site, statuses, `SELECT * FROM drumbeat.run_status ORDER BY 1`)
	}
	wantRows(site, "3", `SELECT count(*) FROM drumbeat.batches`)
	if from, err := site.App.Report.Runs.From(t.Context(), site.RunOf("large").ID); from != "News <news@example.com>" || err != nil {
		t.Errorf("the unsubscribe page gets %q, %v", from, err)
	}
}

func TestPruningNeedsNoRunAndComesOnceAMinute(t *testing.T) {
	t.Parallel()
	site := testsite.New(t, "RETENTION=30d")
	addOld := func() {
		site.Exec(`WITH letters AS (
				INSERT INTO drumbeat.dead_letters (key, queue, kind, receive_count, told, received_at, closed_at)
				VALUES ('open', 'q', 'unreadable', 1, true, $1, NULL), ('closed', 'q', 'retried', 1, true, $1, $1)
			), incidents AS (
				INSERT INTO drumbeat.incidents (key, seen_at) SELECT i, $1 FROM generate_series(1, 5001) i
			), singles AS (
				INSERT INTO drumbeat.notifications (event_id, fingerprint, user_id, template, channel, state, created_at, expires_at)
				VALUES ('e', gen_random_uuid(), '1', 't', 'email', 'sent', $1, $1))
			INSERT INTO drumbeat.timeline (lane, step, began_at, ended_at, detail) VALUES ('instant email', 'lane held', $1, $1, '')`, testsite.Start)
	}
	const left = `SELECT (SELECT count(*) FROM drumbeat.dead_letters), (SELECT count(*) FROM drumbeat.incidents),
		(SELECT count(*) FROM drumbeat.notifications), count(*) FROM drumbeat.timeline`
	addOld()
	pruneAfter(site, 29*day)
	wantRows(site, "2 5001 1 1", left)
	pruneAfter(site, 3*day)
	wantRows(site, "0 0 0 0", left)
	addOld()
	pruneAfter(site, time.Second)
	wantRows(site, "2 5001 1 1", left)
	pruneAfter(site, time.Minute)
	wantRows(site, "0 0 0 0", left)
}
