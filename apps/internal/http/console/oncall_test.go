package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func onCall(t *testing.T, users int, settings ...string) (*testsite.Site, *member) {
	t.Helper()
	s := testsite.New(t, testsite.WithGateway(append([]string{"BATCH_SIZE=10", "MAX_ATTEMPTS=1"}, settings...)...)...)
	s.AddUsers(users)
	return s, signIn(s, "ada", access.Operator)
}

func answerAll(s *testsite.Site, answer sandbox.Answer) {
	s.Box.OnSend(func(sandbox.Call) sandbox.Answer { return answer })
}

var refusal = sandbox.Answer{Status: http.StatusServiceUnavailable}

func TestWhileTheLogIsSearchedThePageAdvisesWaiting(t *testing.T) {
	t.Parallel()
	s, m := onCall(t, 10, "SETTLE=30m")
	answerAll(s, sandbox.Answer{Accept: true, HangUp: true})
	s.AddCampaign("terms")
	s.Tick()
	s.Send()

	m.sees("run?id=1", "An answer was lost for 10 people, and Drumbeat is looking", "It expects to know by 5 Jan 2027, 09:30:00, in 30 min", "Wait.", "0% of 10 people")
	m.missesOn("run?id=1", "Redrive", "Risk a second copy", "Look again", "Nothing has been sent")
	m.missesOn("redrive?id=1&unknown=1", "Send again")
	m.isAskedAgain(form{"redrive", "id=1&people=10&unknown=1&csrf=" + m.csrf}, "still looking for 10 people")
	s.Run()
	s.WantCounts("terms", "done sent=10")
	s.WantOneCopyEach(10)
}

// withUnsettledRun has lost the answer to a call, and has a key that cannot read the log.
func withUnsettledRun(t *testing.T) (*testsite.Site, *member) {
	t.Helper()
	s, m := onCall(t, 10, "SETTLE=5m", "MAILGUN_API_KEY="+sandbox.DefaultSendingKey)
	answerAll(s, sandbox.Answer{Accept: true, HangUp: true})
	s.Mail("terms")
	s.WantCounts("terms", "done unknown=10")
	return s, m
}

func TestThoseWhomTheLogCannotSettleAreLookedForOrLeft(t *testing.T) {
	t.Parallel()
	s, m := withUnsettledRun(t)

	m.sees("run?id=1", "terms ended with unknowns", "It is unknown whether 10 people got it", "cannot read logs", "Look again… Leave them… Risk a second copy…",
		"0% of 10 people", "10 people may have got the message")
	m.missesOn("run?id=1", "100%", "Nothing has been sent", "terms done")
	m.sees("", "Ended with people who are unknown")
	m.isAskedAgain(form{"leave", "id=1&people=9&csrf=" + m.csrf}, "Leave 10 people")
	m.isAskedAgain(form{"look-again", "id=1&people=9&on_unknown=hold&csrf=" + m.csrf}, "Look for 10 people")
	m.confirm("leave?id=1", "They are left as unknown", "Someone has chosen to leave them", "by ada in the console: 10 people")
	m.missesOn("", "Ended with people who are unknown")
	s.WantCounts("terms", "done unknown=10")

	s.Clock.Advance(time.Minute)
	m.confirm("look-again?id=1", "Drumbeat is looking again")
	s.Run()
	m.sees("", "Ended with people who are unknown")

	s.Restart("MAILGUN_API_KEY=" + sandbox.DefaultAPIKey)
	m.confirm("look-again?id=1")
	s.Run()
	m.sees("run?id=1", "terms done", "100% of 10 people")
	s.WantOneCopyEach(10)
}

func TestLookingAgainAsksAgainIfItCouldNowSendASecondCopy(t *testing.T) {
	t.Parallel()
	s, m := withUnsettledRun(t)

	look := m.form("look-again?id=1")
	s.Exec(`UPDATE drumbeat.campaigns SET on_unknown = 'resend'`)
	m.isAskedAgain(look, "may get two copies")

	look = m.form("look-again?id=1")
	_, err := s.App.Ledger.Runs.Start(t.Context(), "terms", true)
	s.Check(err)
	m.isAskedAgain(look, "Run 2 of the same campaign came later")
	m.confirm("look-again?id=1", "Drumbeat is looking again")
}

func TestACancelSaysWhomItCannotStopAndItsLettersCanBeClosed(t *testing.T) {
	t.Parallel()
	s, m := onCall(t, 40)
	calls := 0
	s.Box.OnSend(func(sandbox.Call) sandbox.Answer {
		if calls++; calls == 1 {
			return refusal
		}
		m.sees("cancel?id=1", "20 people who are still pending will be skipped", "A call to 10 people is under way", "The 10 people for whom it failed can then no longer be redriven")
		m.confirm("cancel?id=1", "A call to 10 people was under way, and cannot be taken back")
		return sandbox.Answer{}
	})
	s.Mail("terms")
	s.WantCounts("terms", "cancelled sent=10 skipped=20 failed=10")
	m.missesOn("run?id=1", "Redrive", "redrive")

	closing := m.form("close-letters?id=1")
	s.Exec(`INSERT INTO drumbeat.dead_letters (key, queue, kind, run_id, receive_count, error, told, received_at)
		VALUES ('later', 'email', 'failed', 1, 1, 'later', true, $1), ('stray', 'email', 'unreadable', NULL, 1, 'stray', true, $1)`, s.Clock.Now())
	wantOpen := func(want string) {
		t.Helper()
		if got := s.Text(`SELECT key FROM drumbeat.dead_letters WHERE closed_at IS NULL ORDER BY id`); got != want {
			t.Errorf("the open letters are %q, want %q", got, want)
		}
	}
	m.submit(http.StatusSeeOther, closing)
	wantOpen("later\nstray")
	m.confirm("close-letters", "Those dead letters are closed")
	wantOpen("later")
	m.confirm("close-letters?id=1", "The dead letters are closed", "Closed dead letters")
	wantOpen("")
}

func TestAResumeLiftsAndSendsOnlyWhatItsPageShowed(t *testing.T) {
	t.Parallel()
	s, m := onCall(t, 10)
	s.AddCampaign("terms")
	s.Tick()
	pause := m.form("run?id=1")
	s.Check(s.App.Ledger.Runs.Pause(t.Context(), s.RunOf("terms")))
	m.submit(http.StatusSeeOther, pause)
	s.WantCounts("terms", "paused pending=10")
	if again := m.form("run?id=1"); again != pause {
		t.Errorf("%v has taken the place of Pause", again)
	}

	resume := m.form("resume?id=1")
	s.Exec(`UPDATE drumbeat.campaigns SET subject = 'Edited'`)
	m.isAskedAgain(resume, "someone ran drumbeat pause")
	resume = m.form("resume?id=1")
	s.Clock.Advance(2 * time.Hour) // with no tick, which is one more cause
	m.isAskedAgain(resume, "If the database was restored, it sends second copies")
	s.WantCounts("terms", "paused pending=10")
	m.confirm("resume?id=1", "Resumed")
	s.Run()
	s.WantOneCopyEach(10)
}

func TestNoButtonIsOfferedThatCouldOnlyFail(t *testing.T) {
	t.Parallel()
	for change, why := range map[string]string{
		`DELETE FROM drumbeat.campaigns`:                          "has been deleted",
		`UPDATE drumbeat.campaigns SET expires_at = '2027-01-01'`: "is past its expires_at",
		`UPDATE drumbeat.campaigns SET enabled = false`:           "is disabled",
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			s, m := onCall(t, 10)
			answerAll(s, refusal)
			s.Mail("failed")
			s.AddCampaign("paused")
			s.Tick()
			m.post(http.StatusSeeOther, "pause", "id=2")
			m.sees("run?id=1", "Redrive the failed…")
			m.sees("run?id=2", "Resume…")
			s.Exec(change)
			for _, page := range []string{"run?id=1", "redrive?id=1", "run?id=2", "resume?id=2"} {
				m.sees(page, why)
				m.missesOn(page, "Redrive the failed", "Send again to", "Resume…", "Keep it paused")
			}
			m.confirm("close-letters?id=1", "The dead letters are closed")
			m.confirm("cancel?id=2", "Cancelled")
		})
	}
}

func TestAnOldRunOfACronWarnsOfTheLaterOneAndOpensWithItsCause(t *testing.T) {
	t.Parallel()
	s, m := onCall(t, 10)
	answerAll(s, refusal)
	s.AddCampaign("hourly", testsite.Columns{"send_at": nil, "cron": "5,10 * * * *"})
	s.Clock.Advance(5 * time.Minute)
	s.Run()
	s.Box.OnSend(nil)
	redrive := m.form("redrive?id=1")
	s.Clock.Advance(5 * time.Minute)
	s.Run()

	const warning = "Run 2 of the same campaign came later"
	m.isAskedAgain(redrive, warning)
	m.sees("run?id=1", "hourly ended with failures", "The send failed for 10 people", warning)
	if page := textOf(m.get(http.StatusOK, "run?id=1")); strings.Index(page, "503") > strings.Index(page, "of 10 people") {
		t.Errorf("the cause comes after the figures: %s", page)
	}
	m.confirm("redrive?id=1", "Redriven")

	s.Mail("broken", testsite.Columns{"audience_sql": "SELECT nothing"})
	m.sees("run?id=3", `It failed, and nothing was sent audience_sql is refused: column "nothing" does not exist`)
}

func TestPauseAllStopsTheRunsThatItNamed(t *testing.T) {
	t.Parallel()
	s, m := onCall(t, 10)
	s.AddCampaign("first")
	s.AddCampaign("second")
	s.AddCampaign("tomorrow", testsite.Columns{"send_at": testsite.Start.Add(24 * time.Hour)})
	s.Tick()
	m.sees("pause-all", "This stops 2 runs, with 20 people pending", "The next is tomorrow , in 24 h")
	all := m.form("pause-all")
	s.AddCampaign("third")
	s.Tick()
	m.submit(http.StatusSeeOther, all)
	s.WantCounts("second", "paused pending=10")
	s.WantCounts("third", "sending pending=10")
	m.sees("?done=paused", "Still going, since begun or resumed meanwhile: 1 run")
	m.sees("pause-all", "This stops 1 run", "It also holds 2 paused runs")
	m.confirm("pause-all", "Every run is paused", "Paused third #3 ada")
}

func TestAPaceIsChangedOnlyFromTheOneThatWasShown(t *testing.T) {
	t.Parallel()
	s, m := onCall(t, 60, "PACE=10/1s")
	s.AddCampaign("terms")
	s.Tick()
	m.sees("pace?lane=email&to=1/10s", "60 people, who need 6 s", "6 a minute", "then need at least 10 min")
	for typed, why := range map[string]string{"fast": "is not a pace", "off": "no limit", "11/1s": "which is its limit"} {
		m.wantIn(m.get(http.StatusUnprocessableEntity, "pace?lane=email&to="+typed), why)
	}
	m.get(http.StatusNotFound, "pace?lane=pigeon")
	m.get(http.StatusConflict, "pace?lane=sms")
	m.post(http.StatusConflict, "pace", "lane=sms&reset=1")

	slow := m.form("pace?lane=email&to=5/1s")
	m.confirm("pace?lane=email&to=1/10s", "The pace is changed", "Someone has slowed it", "Changed a pace · email, from 10/1s to 1/10s ada")
	m.isAskedAgain(slow, "Now 1/10s")
	m.confirm("pace?lane=email&reset=1", "from 1/10s to 10/1s")
}

func TestEachAccountsHealthIsShown(t *testing.T) {
	t.Parallel()
	s, m := onCall(t, 10, testsite.WithBackup()...)
	s.AddCampaign("terms")
	s.Tick()
	m.sees("", "backup on email open", "default on email open")
	s.Check(s.App.Ledger.Lanes.Hold(t.Context(), "email", ledger.Account{Via: "default"},
		ledger.Hold{Kind: ledger.HoldAccount, Reason: "the key is wrong", Until: s.Clock.Now().Add(3 * time.Minute)}))
	m.sees("", "backup on email open", "default on email held The key is wrong. It tries one recipient in 3 min")
	m.sees("run?id=1", "The email lane is held", "next tries one recipient in 3 min", "safe to wait")
	s.Clock.Advance(4 * time.Minute)
	m.sees("", "It tries one recipient now")
}

func TestAnActionAfterTheSessionHasEndedSaysSoAndLeadsBack(t *testing.T) {
	t.Parallel()
	s, m := onCall(t, 10)
	s.AddCampaign("terms")
	s.Tick()
	cancel := m.form("cancel?id=1")
	s.Exec(`DELETE FROM drumbeat.sessions`)
	for from, want := range map[string]string{
		"https://example.com/mail/console/cancel?id=1": "./cancel?id=1&dropped=1", "https://example.com/console/": "./?dropped=1", "": "./?dropped=1",
		"https://example.com/console/person?q=a@b,c&done=x": "./person?q=a%40b%2Cc&dropped=1", "https://example.com/elsewhere/page": "./?dropped=1",
	} {
		page := strings.TrimPrefix(m.ask(http.StatusSeeOther, http.MethodPost, cancel.action, cancel.fields, "Referer", from).Header().Get("Location"), "./")
		m.sees(page, "Your session has ended, so nothing was done")
		asked, err := url.Parse(page)
		s.Check(err)
		if got := m.post(http.StatusSeeOther, "sign-in", asked.RawQuery+"&key="+newKey(s, "ada", access.Operator)).Header().Get("Location"); got != want {
			t.Errorf("from %q it leads to %q, want %q", from, got, want)
		}
	}
	signIn(s, "ada", access.Operator).sees("cancel?id=1&dropped=1", "what you last asked for was not done", "Cancel for 10 people")
	s.WantCounts("terms", "sending pending=10")
}

func TestARefusedFormLeadsBackToItsPage(t *testing.T) {
	t.Parallel()
	_, m := onCall(t, 1)
	page := m.ask(http.StatusForbidden, http.MethodPost, "pause-all", "csrf=old", "Referer", "https://example.com/mail/console/pace?lane=email&to=1/1s").Body.String()
	if !strings.Contains(page, `href="./pace?lane=email&amp;to=1%2F1s">Go back`) {
		t.Errorf("there is no way back from: %s", textOf(page))
	}
}

func TestThePageOfAFailedTestStillLeadsToTheRestOfItsLists(t *testing.T) {
	t.Parallel()
	s, m := onCall(t, 1)
	s.AddCampaign("terms", testsite.Columns{"send_at": nil})
	s.Exec(`INSERT INTO drumbeat.actions (at, key_id, key_name, action, campaign, detail)
		SELECT $1, id, name, 'test send', 'terms', '' FROM drumbeat.keys, generate_series(1, 20)`, s.Clock.Now())
	page := m.post(http.StatusUnprocessableEntity, "test", "name=terms&to=nobody").Body.String()
	if want := `href="campaign?actions=2&amp;name=terms#actions"`; !strings.Contains(page, want) {
		t.Errorf("the page lacks %s", want)
	}
}
