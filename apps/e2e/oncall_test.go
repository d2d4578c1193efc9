package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// send starts a campaign, and waits for its run to end.
func (s *site) send(name string, columns ...testsite.Columns) {
	s.T.Helper()
	s.AddCampaign(name, columns...)
	s.awaitSQL(`count(finished_at) = 1 FROM drumbeat.runs WHERE campaign = $1`, name)
}

func (s *site) answerAll(answer sandbox.Answer) {
	s.box.OnSend(func(sandbox.Call) sandbox.Answer { return answer })
}

func TestWhoeverIsOnCallDoesWhatEachAlertNames(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	s := newSite(t, testsite.WithGateway("BATCH_SIZE=10", "MAX_ATTEMPTS=1", "SETTLE=0s", "PACE=1000/1s", "MAILGUN_API_KEY="+sandbox.DefaultSendingKey)...)
	s.AddUsers(20)
	console := s.serveBehindProxy()
	m := b.signIn(s, console, "ada", "operator")
	m.look("overview-empty")
	const ten = "SELECT id FROM users WHERE id <= 10"
	s.answerAll(sandbox.Answer{Status: http.StatusServiceUnavailable})
	s.send("refused", testsite.Columns{"audience_sql": ten})
	s.box.OnSend(nil)
	s.send("whole")
	s.answerAll(sandbox.Answer{Accept: true, HangUp: true})
	s.send("lost", testsite.Columns{"audience_sql": ten})
	s.box.OnSend(nil)
	s.AddCampaign("slow", testsite.Columns{"pace": "10/1h"})
	s.awaitSQL(`count(*) = 1 FROM drumbeat.run_status WHERE campaign = 'slow' AND sent = 10`)
	delivered := s.box.Delivered()

	m.open("")
	m.look("overview-busy")
	m.press("lost #3")
	m.shows("It is unknown whether 10 people got it")
	m.look("run-unknown")
	m.press("Look again…")
	m.look("look-again")
	m.press("Look for 10 people")
	m.await(s, hasText("Leave them…"))
	m.press("Leave them…")
	m.look("leave")
	m.press("Leave 10 people")
	m.shows("Someone has chosen to leave them")

	m.open("run?id=1")
	m.look("run-failed")
	m.want(`failures.getBoundingClientRect().top < 400 && failures.innerText.includes('503')`)
	m.press("Close the dead letters…")
	m.look("close-letters")
	m.press("Close 1 dead letter")
	m.shows("The dead letters are closed")

	m.press("Overview")
	m.press("1,000 a second")
	m.enter(s, "200/5s")
	m.look("pace")
	m.press("Set it to 200/5s")
	m.shows("Someone has slowed it")
	m.press("Pause all…")
	m.look("pause-all")
	m.press("Pause 1 run")
	m.shows("Every run is paused")
	m.open("run?id=4")
	m.look("run-paused")
	m.press("Resume…")
	m.look("resume")
	m.press("Resume")

	// Someone else pauses it just before a tap on Pause.
	at := run(b, chromedp.Evaluate[[]float64](`(r => [r.x + r.width / 2, r.y + r.height / 2])(pause.getBoundingClientRect())`))
	s.start("pause", "slow").wantExit(0)
	m.await(s, hasText("Resume…"))
	m.want(fmt.Sprintf(`document.elementFromPoint(%v, %v).innerText == 'Pause'`, at[0], at[1]))

	m.press("Cancel…")
	m.look("cancel")
	s.Exec(`DELETE FROM drumbeat.sessions`)
	m.press("Cancel for 10 people")
	m.shows("Your session has ended, so nothing was done")
	m.look("sign-in")
	m.enter(s, m.key)
	m.shows("what you last asked for was not done")
	s.WantCounts("slow", "paused sent=10 pending=10")

	for _, role := range []string{"viewer", "support", "author"} {
		other := b.signIn(s, console, "someone", role)
		other.shows("default")
		for _, page := range []string{"", "run?id=1", "run?id=3", "run?id=4"} {
			other.open(page)
			other.want(`!main.querySelector('button, a[href^=pace], a.button[href*="?id="]:not([href^=recipients])')`)
		}
		other.isRefused("pause-all", "pace?lane=email", "resume?id=4", "cancel?id=4", "redrive?id=1", "look-again?id=3", "leave?id=3", "close-letters")
	}
	m.look("refused")
	if got := s.box.Delivered(); got != delivered {
		t.Errorf("%d more messages were sent", got-delivered)
	}
}

func TestAViewerFindsLastWeeksRunInThreeSteps(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	s := newSite(t, testsite.WithGateway()...)
	m := b.signIn(s, s.serveBehindProxy(), "vic", "viewer")
	m.press("Campaigns")
	m.look("campaigns-empty")
	m.press("Runs")
	m.look("runs-empty")
	for i := range 60 {
		s.AddCampaign(fmt.Sprintf("newsletter-%02d", i), testsite.Columns{"send_at": nil})
	}
	s.Exec(`INSERT INTO drumbeat.runs (campaign_id, campaign, lane, scheduled_for, state, audience, sent, failed, started_at, finished_at)
		SELECT c.id, c.name, 'email', at, 'done', n * 1000, n * 1000 - n % 7 / 6, n % 7 / 6, at, at
		FROM generate_series(1, 300) n JOIN drumbeat.campaigns c ON c.id = 1 + n % 60, LATERAL (SELECT now() - (301 - n) * interval '1 hour' AS at) t ORDER BY n`)

	m.open("")
	m.press("Runs")
	m.look("runs-busy")
	m.fill("Name", "letter-13")
	m.load(chromedp.KeyEvent(kb.Enter))
	m.press("newsletter-13 #133")
	m.shows("Run 133")

	m.press("Campaigns")
	m.look("campaigns-busy")
	m.press("Next")
	m.shows("41 to 60, the last")
}

func TestSupportAnswersAndChangesWhatAPersonGets(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	s := newSite(t, testsite.WithGateway("SMS_REGION=KR")...)
	s.AddUsers(3)
	s.AddPhonesAndDevices()
	console := s.serveBehindProxy()
	s.send("spring-sale", testsite.Columns{"audience_sql": "SELECT 1", "html_body": `<p>Hi. <a href="{{ unsubscribe_url }}" target="_self">Your choices</a></p>`})
	s.start("suppress", "add", "user2@example.com", "--reason", "bounce").wantExit(0)

	m := b.signIn(s, console, "sam", "support")
	m.press("People")
	m.enter(s, "Una <user2@example.com>")
	m.shows("User 2 · user2@example.com")
	m.look("person")
	m.press("Explain")
	m.look("which")
	m.press("spring-sale")
	m.shows("They were not in its audience", "Its query does not return them")
	m.look("why")
	m.press("The person")
	m.press("Lift…")
	m.look("lift")
	m.press("Lift it")
	m.shows("No suppression was found", "news, by email subscribed")
	m.press("Turn everything off")
	m.shows("news, by email unsubscribed", "through console (sam")
	m.press("Turn on")
	m.shows("news, by email subscribed")

	m.press("People")
	m.enter(s, "+82 10 0000 0001")
	m.shows("spring-sale #1")
	m.press("Forget…")
	m.look("forget")
	m.press("Forget them")
	m.shows("They are forgotten")
	if got := s.Text(`SELECT key_name, action FROM drumbeat.actions ORDER BY id`); got != "sam lifted a suppression\nsam forgot a person" {
		t.Errorf("the actions are:\n%s", got)
	}

	m = b.signIn(s, console, "vic", "viewer")
	m.open("person?q=2")
	m.lacks("Turn", "Forget…")
	m.isRefused("forget?user=2", "lift?address=user2@example.com")
	b.signIn(s, console, "abe", "author").isRefused("person?q=2", "why?q=2", "forget?user=2", "recipients.csv?id=1&outcome=sent")

	b.load(chromedp.Navigate(s.boxURL + "/messages/0"))
	b.tabUntil(`document.activeElement.tagName == 'IFRAME'`)
	b.do(chromedp.KeyEvent(kb.Enter))
	s.await("the link in the sandbox's mail to open", func() bool {
		tabs, err := chromedp.Targets(b.ctx)
		s.Check(err)
		for _, tab := range tabs {
			if tab.Type == "page" && strings.Contains(tab.URL, "/tools/mail/u/") && tab.Title != "" && !strings.Contains(tab.Title, "127.0.0.1") {
				return true
			}
		}
		return false
	})
}

func TestResultsAreReadByEveryRoleAndAnOperatorChoosesAWinner(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	s := newSite(t, testsite.WithGateway()...)
	s.AddUsers(200)
	s.AddCampaign("welcome", testsite.Columns{"audience_sql": "SELECT id FROM users WHERE id <= 20"})
	s.AddCampaign("tips", testsite.Follows("welcome", "3 days"))
	s.AddCampaign("sale", testsite.Columns{
		"variants": `{"a": {}, "b": {"subject": "B"}}`, "test_percent": 50, "holdout_percent": 20, "goal_sql": "SELECT id, now() FROM users WHERE false",
	})
	console := s.serveBehindProxy()
	s.awaitSQL(`count(tested_at) = 1 AND (SELECT count(finished_at) = 1 FROM drumbeat.runs) FROM drumbeat.experiments`)
	winner := "winner?id=" + s.Text(`SELECT run_id FROM drumbeat.experiments`)

	for _, role := range []string{"viewer", "author", "support"} {
		m := b.signIn(s, console, "someone", role)
		m.open("campaign?name=sale")
		m.press("Results")
		m.shows("Who converted", "Lift over the holdout")
		m.lacks("Choose a winner")
		m.isRefused(winner)
		if role == "support" {
			m.open("person?q=7")
			m.shows("tips After welcome")
			m.press("Would they get it?")
			m.open("results?name=tips")
			m.shows("20 still to come")
			m.look("funnel")
		}
	}

	m := b.signIn(s, console, "ada", "operator")
	m.open("results?name=sale")
	m.look("experiment")
	m.press("Choose a winner…")
	m.look("winner")
	m.press("Send b to " + s.Text(`SELECT sum(size) FROM drumbeat.batches WHERE reason = 'test_wait' AND variant = ''`) + " people")
	m.shows("The winner is chosen", "b winner")
	s.awaitSQL(`state = 'done' FROM drumbeat.run_status WHERE campaign = 'sale'`)
}
