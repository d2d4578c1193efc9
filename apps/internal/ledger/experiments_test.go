package ledger_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

const twoSubjects = `{"a": {"subject": "A"}, "b": {"subject": "B"}}`

// underTest is a run to 300, whose test of two subjects on half of them has gone out and has an hour to wait.
func underTest(t *testing.T, columns testsite.Columns, settings ...string) *testsite.Site {
	t.Parallel()
	site := testsite.New(t, testsite.WithGateway(append(settings, "BATCH_SIZE=40")...)...)
	// One key gives every run of the tests the same groups.
	site.Exec(`UPDATE drumbeat.contact_key SET key = sha256('experiments'); CREATE TABLE orders (user_id bigint, at timestamptz)`)
	site.AddUsers(300)
	site.AddCampaign("sale", testsite.Columns{"subject": nil, "variants": twoSubjects, "test_percent": 50, "test_wait": "1 hour", "track_clicks": true}, columns)
	site.After(0)
	site.After(0)
	return site
}

var withGoal = testsite.Columns{"goal_sql": "SELECT user_id, at FROM orders", "holdout_percent": 20, "goal_window": "2 days"}

// order has the first so many users of a group place an order.
func order(site *testsite.Site, variant string, people int, at time.Time) {
	site.Exec(`INSERT INTO orders SELECT member::bigint, $3 FROM drumbeat.batches, unnest(drumbeat.without(user_ids, skipped_ids)) member
		WHERE variant = $1 AND state IN ('sent', 'skipped') ORDER BY 1 LIMIT $2`, variant, people, at)
}

func TestTheWinnerGoesToTheRest(t *testing.T) {
	site := underTest(t, nil)
	a, b := site.WithSubject("A"), site.WithSubject("B")
	site.WantCounts("sale", fmt.Sprintf("sending sent=%d pending=%d", len(a)+len(b), 300-len(a)-len(b)))
	site.Report("clicked", a[:2]...)
	site.Report("clicked", append(b[:30:30], b[0])...)
	if got := site.Text(`SELECT detail, eta - started_at BETWEEN '1 hour' AND '01:01' FROM drumbeat.run_status`); !strings.Contains(got, "wait for its winner until 2027-01-05 10:00") || !strings.HasSuffix(got, "true") {
		t.Errorf("the detail and the ETA give %q", got)
	}
	site.After(59 * time.Minute)
	site.WantOneCopyEach(len(a) + len(b))
	site.Run()
	site.WantOneCopyEach(300)
	site.WantSlack("b is the winner, by the share who clicked", fmt.Sprintf("b: 30 of %d clicked", len(b)))
	want := fmt.Sprintf("a %d %[1]d 2 false\nb %d %[2]d 30 true", len(a), 300-len(a))
	const view = `SELECT variant, people, sent, clicked, winner FROM drumbeat.run_variants ORDER BY 1`
	wantRows(site, want, view)
	pruneAfter(site, 500*day)
	wantRows(site, want, view)
}

func TestADifferenceWithinChanceUsesTheFirstVariant(t *testing.T) {
	site := underTest(t, nil)
	b := site.WithSubject("B")
	site.Report("clicked", site.WithSubject("A")[0], b[0], b[1])
	site.After(time.Hour)
	site.WantSlack("within chance", "Variant a goes to the rest")
	wantRows(site, fmt.Sprintf("%d false\n%d false", 300-len(b), len(b)), `SELECT sent, winner FROM drumbeat.run_variants ORDER BY variant`)
}

func TestWithNothingCountedAPersonDecides(t *testing.T) {
	for name, decide := range map[string]func(*testsite.Site){
		"A": func(site *testsite.Site) { resume(site, "sale") },
		"B": func(site *testsite.Site) {
			_, err := site.App.Ledger.Runs.ChooseWinner(t.Context(), site.RunOf("sale"), "b")
			site.Check(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			site := underTest(t, nil)
			tested, tried := site.Box.Delivered(), len(site.WithSubject(name))
			site.After(day)
			site.WantCounts("sale", fmt.Sprintf("paused sent=%d pending=%d", tested, 300-tested))
			site.WantSlack("nobody in its test has clicked", "drumbeat winner --run 1")
			decide(site)
			site.Run()
			if got := len(site.WithSubject(name)); got != tried+300-tested {
				t.Errorf("%d got %s, want %d", got, name, tried+300-tested)
			}
			if _, err := site.App.Ledger.Runs.ChooseWinner(t.Context(), site.RunOf("sale"), "a"); !errors.Is(err, ledger.ErrNoTest) {
				t.Errorf("a second choice gives %v", err)
			}
		})
	}
}

func TestTheRestWaitForBothTheCanaryAndTheTest(t *testing.T) {
	site := underTest(t, testsite.Columns{"canary": 20, "canary_wait": "10 minutes"})
	canary := site.Box.Messages()
	if len(canary) < 15 || len(canary) > 20 {
		t.Fatalf("the canary has %d people", len(canary))
	}
	_, err := site.App.Ledger.Runs.ChooseWinner(t.Context(), site.RunOf("sale"), "b")
	site.Check(err)
	site.After(time.Minute)
	site.WantOneCopyEach(len(canary))
	site.Report("delivered", canary...)
	site.Run()
	site.WantOneCopyEach(300)
}

func TestACanarysEndLetsOnlyTheTestGo(t *testing.T) {
	site := underTest(t, testsite.Columns{"canary": 20, "canary_wait": "10 minutes"})
	site.Report("delivered", site.Box.Messages()...)
	site.After(50 * time.Minute)
	site.After(50 * time.Minute)
	wantRows(site, "sending test_wait", `SELECT DISTINCT state, reason FROM drumbeat.runs, drumbeat.outcomes(id) WHERE outcome = 'pending'`)
}

func TestConversionsAreCountedWithinEachPersonsWindow(t *testing.T) {
	site := underTest(t, withGoal)
	order(site, "a", 40, testsite.Start.Add(-time.Minute))
	order(site, "a", 1, site.Clock.Now())
	order(site, "b", 25, site.Clock.Now())
	order(site, "b", 5, site.Clock.Now().Add(time.Minute))
	order(site, "holdout", 2, site.Clock.Now())
	site.After(time.Hour)
	site.Run()
	site.WantSlack("b is the winner, by the share who converted")
	held := site.Text(`SELECT count(*) FROM drumbeat.outcomes(1) WHERE reason = 'holdout'`)
	wantRows(site, held+" 0 300", `SELECT people, sent, (SELECT sum(people)::int FROM drumbeat.run_variants) FROM drumbeat.run_variants WHERE variant = 'holdout'`)

	order(site, "a", 3, testsite.Start.Add(47*time.Hour))
	order(site, "a", 9, testsite.Start.Add(49*time.Hour))
	site.After(3 * day)
	wantRows(site, "a 3\nb 25\nholdout 2", `SELECT variant, converted FROM drumbeat.run_variants ORDER BY 1`)
	site.Exec(`UPDATE drumbeat.campaigns SET goal_window = '50 hours'`)
	site.After(day)
	wantRows(site, "9", `SELECT converted FROM drumbeat.run_variants WHERE variant = 'a'`)
	site.WantSlack("end of its goal_window", "holdout: 2 of "+held+" converted", "lift +")
}

func TestTheHoldoutLeavesOutThoseWhoWouldHaveBeenSkipped(t *testing.T) {
	site := underTest(t, testsite.Columns{"variants": nil, "test_percent": nil, "subject": "A", "holdout_percent": 50, "only_if": "user_id % 3 = 0"})
	wantRows(site, "100", `SELECT sum(people)::int FROM drumbeat.run_variants`)
	wantRows(site, "0", `SELECT count(*) FROM drumbeat.outcomes(1) WHERE (reason = 'only_if') = (user_id::int % 3 = 0)`)
	first := site.Box.Delivered()
	startAgain(site, "sale", "SELECT id FROM users")
	if stats := site.Box.Stats(); stats.Addresses != first || first < 30 || first > 70 {
		t.Errorf("%d of 100 were sent to in one run, and %d in two", first, stats.Addresses)
	}
}

func TestOncePerCountsTheHoldoutOnce(t *testing.T) {
	site := underTest(t, testsite.Columns{"test_percent": nil, "holdout_percent": 50, "once_per": "2 years", "cron": "@yearly", "send_at": nil})
	for range 3 {
		startAgain(site, "sale", "SELECT id FROM users")
		site.After(time.Minute)
	}
	wantRows(site, "300", `SELECT sum(people)::int FROM drumbeat.run_variants`)
}

func TestAFaultInTheGoalStopsOnlyTheChoiceThatNeedsIt(t *testing.T) {
	for goal, says := range map[string]string{
		"SELECT user_id, nothing FROM orders":                                `column "nothing" does not exist`,
		"SELECT user_id FROM orders":                                         "make its second column a timestamptz",
		"WITH d AS (DELETE FROM users RETURNING id) SELECT id, now() FROM d": "but it writes",
		"SELECT 1, timestamptz '2027-01-05 09:30Z' FROM pg_sleep(60)":        "DRUMBEAT_SNAPSHOT_TIMEOUT",
	} {
		t.Run(says, func(t *testing.T) {
			site := underTest(t, testsite.Columns{"goal_sql": "SELECT user_id, at FROM orders"})
			site.Restart("SNAPSHOT_TIMEOUT=1s")
			site.Exec(`UPDATE drumbeat.campaigns SET goal_sql = $1, test_wait = '1 second'`, goal)
			site.Run()
			site.WantSlack("cannot count its conversions", says)
			site.WantSlack("is paused before its choice of a winner", says)

			order(site, "b", 30, site.Clock.Now())
			site.Exec(`UPDATE drumbeat.campaigns SET goal_sql = 'SELECT user_id, at FROM orders'`)
			resume(site, "sale")
			site.Run()
			site.WantSlack("b is the winner")
			site.WantOneCopyEach(300)
		})
	}
}

func TestAVariantIsKeptThroughWaitsRetriesAndRedrives(t *testing.T) {
	site := inZones(t, []string{"UTC", "Asia/Seoul"}, "BATCH_SIZE=10", "MAX_ATTEMPTS=1")
	site.AddUsers(58)
	site.Exec(`UPDATE users SET locale = CASE WHEN id % 2 = 0 THEN 'ko' END, timezone = CASE WHEN id % 3 = 0 THEN '-05:00' WHEN id % 3 = 1 THEN '-06:00' END`)
	tried := map[string]bool{}
	site.Box.OnSend(func(c sandbox.Call) (answer sandbox.Answer) {
		if len(tried)%2 == 0 {
			answer.Status = 503
		}
		tried[c.To[0]] = true
		return answer
	})
	site.AddCampaign("sale", testsite.Columns{
		"audience_sql": "SELECT id, id * 2 AS points, 'x' AS code FROM users", "quiet_hours": "21:00-08:00", "translations": `{"ko": {"subject": "ko", "text_body": "Annyeong"}}`,
		"variants": `{"a": {"subject": "a {{ code }}"}, "b": {"subject": "b {{ points }}", "translations": {"KO": {"subject": "b ko {{ points }}"}}}}`,
	})
	site.Tick()
	const assigned = `SELECT 'user' || id || '@example.com', CASE WHEN variant = 'a' THEN CASE WHEN id::int % 2 = 0 THEN 'ko' ELSE 'a x' END
		ELSE CASE WHEN id::int % 2 = 0 THEN 'b ko ' ELSE 'b ' END || id::int * 2 END FROM (SELECT variant, unnest(user_ids) AS id FROM drumbeat.batches) b`
	want := site.Text(assigned)
	site.Run()
	site.Box.OnSend(func(sandbox.Call) sandbox.Answer { return sandbox.Answer{} })
	redriven, err := site.App.Ledger.Runs.Redrive(t.Context(), site.RunOf("sale"), ledger.RedriveOptions{})
	if err != nil || redriven.Failed == 0 {
		t.Fatalf("the redrive gives %+v, %v", redriven, err)
	}
	site.Run()
	site.WantOneCopyEach(60)
	for line := range strings.Lines(want) {
		address, subject, _ := strings.Cut(strings.TrimSpace(line), " ")
		if m := site.LastTo(address); m.Subject != subject || strings.Contains(subject, "ko") != strings.HasPrefix(m.Text, "Annyeong") {
			t.Errorf("%s got %q and %q, want %q", address, m.Subject, m.Text, subject)
		}
	}
}

func TestARunWhoseVariantIsGonePauses(t *testing.T) {
	site := underTest(t, nil)
	site.Check(site.App.Ledger.Runs.Pause(t.Context(), site.RunOf("sale")))
	_, err := site.App.Ledger.Runs.ChooseWinner(t.Context(), site.RunOf("sale"), "b")
	site.Check(err)
	site.Exec(`UPDATE drumbeat.campaigns SET variants = variants - 'b'`)
	sent := site.Box.Delivered()
	resume(site, "sale")
	site.Run()
	site.WantOneCopyEach(sent)
	site.WantSlack("are to get the variant b")
}
