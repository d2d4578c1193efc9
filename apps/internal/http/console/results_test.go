package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/experiment"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

const twoSubjects = `{"a": {"subject": "A"}, "b": {"subject": "B"}}`

func TestAnExperimentShowsItsIntervalsAndAnOperatorChoosesItsWinner(t *testing.T) {
	t.Parallel()
	s := testsite.New(t, testsite.WithGateway()...)
	s.AddUsers(400)
	s.Exec(`CREATE TABLE orders (user_id bigint, at timestamptz)`)
	s.AddCampaign("sale", testsite.Columns{"variants": twoSubjects, "test_percent": 50, "holdout_percent": 20, "goal_sql": "SELECT user_id, at FROM orders"})
	s.RunFor(2 * time.Second)
	m := signIn(s, "ada", access.Operator)
	m.sees("results?name=sale", "Who converted", "within chance")

	a, b := s.WithSubject("A"), s.WithSubject("B")
	for _, got := range b[:40] {
		s.Exec(`INSERT INTO orders SELECT id, $2 FROM users WHERE email = $1`, got.To, s.Clock.Now())
	}
	s.After(time.Hour)
	rate := experiment.Rate(40, int64(len(b)))
	figures := fmt.Sprintf("b %d 40 %s%% %.2f to %.2f +%[2]s points", len(b), fmt.Sprintf("%.2f", 100*rate.Value), 100*rate.Low, 100*rate.High)
	for _, page := range []string{"results?name=sale", "run?id=1", "winner?id=1"} {
		m.sees(page, figures, fmt.Sprintf("a %d 0 0.00%%", len(a)), "If it were judged now: b is the winner")
	}

	choose := func() form {
		f := m.form("winner?id=1")
		f.fields = strings.Replace(f.fields, "&variant=b", "", 1)
		return f
	}
	stale := choose()
	m.post(http.StatusSeeOther, "pause", "id=1")
	m.sees("winner?id=1", "once the run is resumed")
	m.confirm("resume?id=1")
	m.isAskedAgain(stale, "Send a to")
	offered := textOf(m.get(http.StatusOK, "winner?id=1"))
	m.submit(http.StatusSeeOther, choose())
	s.Run()
	if more := len(s.WithSubject("A")) - len(a); more == 0 || !strings.Contains(offered, fmt.Sprintf("Send a to %d people", more)) || len(s.WithSubject("B")) != len(b) {
		t.Errorf("%d more got a, after: %s", more, offered)
	}
	m.sees("run?id=1&done=chosen", "The winner is chosen", "a winner", "The test has ended: a person chose a", "by ada in the console: a")
	m.missesOn("run?id=1", "Choose a winner")
}

func TestAWinnerThatResumesARunSendsOnlyWhatItsPageShowed(t *testing.T) {
	t.Parallel()
	s, _ := onCall(t, 40)
	s.AddCampaign("sale", testsite.Columns{"variants": twoSubjects, "test_percent": 50, "track_clicks": true, "html_body": "<p>Hi</p>"})
	s.RunFor(10 * time.Second)
	s.After(5 * time.Hour)
	m := signIn(s, "ada", access.Operator)
	m.sees("run?id=1", "It is paused", "Choose a winner yourself")
	m.sees("winner?id=1", "This also resumes the run")

	choose := m.form("winner?id=1")
	s.Exec(`UPDATE drumbeat.campaigns SET html_body = '<p>Edited</p>'`)
	m.isAskedAgain(choose, "Send a to")

	s.Exec(`UPDATE drumbeat.campaigns SET audience_sql = 'SELECT 1'`)
	m.sees("winner?id=1", "once the run is resumed")
	m.missesOn("winner?id=1", "This also resumes the run")
	m.confirm("winner?id=1", "The winner is chosen", "It is paused")
}

func TestASequenceIsAFunnelAndSupportSeesWhatComesNext(t *testing.T) {
	t.Parallel()
	s := testsite.New(t, testsite.WithGateway()...)
	s.AddUsers(10)
	s.AddCampaign("welcome")
	s.AddCampaign("tips", testsite.Follows("welcome", "1 day"), testsite.Columns{"only_if": "contact.user_id <= 4"})
	s.AddCampaign("<evil>", testsite.Follows("tips", "2 days"))
	s.AddCampaign("spring", testsite.Columns{"send_at": "2027-03-01T09:00:00Z"})
	s.Run()
	m := signIn(s, "sam", access.Support)
	m.sees("person?q=7", "tips After welcome 6 Jan 2027, 09:00", "<evil> After tips 8 Jan 2027, 09:00", "spring 1 Mar 2027, 09:00:00 Would they get it?")
	m.sees("why?q=7&name=tips", "it has not run yet", "It waits for them until 6 Jan 2027, 09:00", "would be skipped")
	m.sees("why?q=1&name=tips", "would get it")
	m.missesOn("person?q=8", "will be skipped")
	m.post(http.StatusSeeOther, "preference", "q=8&user=8&wanted=false")
	m.sees("person?q=8", "tips After welcome unsubscribed As things are now, they will be skipped")

	s.After(24 * time.Hour)
	m = signIn(s, "sam", access.Support)
	m.sees("campaign?name=tips", "A step It follows welcome")
	m.sees("campaigns?state=step", "tips", "<evil>")
	m.sees("results?name=tips", "welcome by email 10 sent", "tips by email, 1 day after welcome 4 sent · 40% of welcome 6 skipped", "0 sent · 0% of tips 0 skipped · 4 still to come")
	m.sees("person?q=7", "no step of a sequence waits for them")
	m.sees("why?q=7&name=%3Cevil%3E", "It goes only to those whom tips has reached")
}

func TestARecurringCampaignHasATrend(t *testing.T) {
	t.Parallel()
	s := testsite.New(t, testsite.WithGateway()...)
	s.AddUsers(4)
	s.AddCampaign("daily", testsite.Columns{"send_at": nil, "cron": "0 8 * * *", "track_opens": true, "html_body": "<p>Hi</p>"})
	m := signIn(s, "abe", access.Author)
	m.sees("results?name=daily", "It has sent nothing yet")
	s.After(23 * time.Hour)
	s.Report("opened", s.Box.Messages()[:3]...)
	s.AddUser("new@example.com", "New")
	s.After(24 * time.Hour)
	s.Report("opened", s.LastTo("new@example.com"))
	m = signIn(s, "abe", access.Author)
	m.sees("results?name=daily", "Sent 5 highest 5", "Opened 20% highest 75% Run 1: 75% Run 2: 20%", "6 Jan 2027, 08:00:00 4 75%")
	m.missesOn("results?name=daily", "Clicked 0%")
}

func TestAStepsLaterRunIsNoWarningAgainstARedrive(t *testing.T) {
	t.Parallel()
	s, m := onCall(t, 2)
	s.AddCampaign("welcome", testsite.Columns{"audience_sql": "SELECT 1"})
	s.AddCampaign("tips", testsite.Follows("welcome", "1 minute"))
	s.Run()
	answerAll(s, refusal)
	s.After(time.Minute)
	s.Box.OnSend(nil)
	s.Exec(`UPDATE drumbeat.campaigns SET audience_sql = 'SELECT 2', send_at = $1 WHERE name = 'welcome'`, s.Clock.Now())
	s.After(time.Second)
	s.After(time.Minute)
	s.WantCounts("tips", "done failed=1", "done sent=1")
	m.missesOn("redrive?id=2", "came later")
	m.confirm("redrive?id=2", "Redriven")
}

func TestSomeoneInTheHoldoutIsNotPromisedTheMessage(t *testing.T) {
	t.Parallel()
	s, m := atSupport(t)
	s.Exec(`INSERT INTO users (id, email) SELECT n, n || '@example.com' FROM generate_series(4, 20) n`)
	s.AddCampaign("sale", testsite.Columns{"variants": twoSubjects, "holdout_percent": 50})
	s.Tick()
	s.Exec(`UPDATE drumbeat.campaigns SET holdout_percent = 1`)
	warned := map[string]bool{}
	for user := range s.Outcomes("sale") {
		warned[user] = strings.Contains(textOf(m.get(http.StatusOK, personPage(user))), "holdout As things are now, they will be skipped")
	}
	s.Exec(`UPDATE drumbeat.campaigns SET holdout_percent = 50`)
	s.Run()
	for user, outcome := range s.Outcomes("sale") {
		want := "would get it"
		if outcome == "skipped holdout" {
			want = "would be skipped: Is in the holdout"
		}
		m.sees("why?name=sale&q="+user, want)
		if warned[user] != (outcome == "skipped holdout") {
			t.Errorf("user %s is %s, and that a skip was foretold is %t", user, outcome, warned[user])
		}
	}
}
