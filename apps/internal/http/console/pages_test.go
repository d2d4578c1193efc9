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

func TestAnOperatorFollowsARunAndSteersIt(t *testing.T) {
	t.Parallel()
	const name = `<evil> "sale" & <!here>`
	s := testsite.New(t, testsite.WithGateway("BATCH_SIZE=10", "PACE=10/5s")...)
	s.AddUsers(59)
	s.AddUser(nil, "Nobody")
	s.AddCampaign(name)
	s.AddCampaign("later", testsite.Columns{"send_at": testsite.Start.Add(26 * time.Hour)})
	m := signIn(s, "<evil>ada@example.com", access.Operator)
	s.Tick()
	s.Send()
	s.Exec(`UPDATE drumbeat.batches SET state = 'failed', reason = '<evil> says no', due_at = NULL, closed_at = $1 WHERE id = 5`, s.Clock.Now())
	s.Exec(`UPDATE drumbeat.batches SET state = 'unknown', reason = 'no answer', due_at = NULL WHERE id = 4`)
	s.Exec(`INSERT INTO drumbeat.dead_letters (key, queue, kind, run_id, receive_count, error, told, received_at) VALUES ('k', 'email', 'failed', 1, 1, '<evil> says no', true, $1)`, s.Clock.Now())
	s.Report("bounced", s.LastTo("user1@example.com"))
	s.OneClick("user1@example.com")
	s.Check(s.App.Ledger.Lanes.Hold(t.Context(), "instant sms", ledger.Account{Via: "default"}, ledger.Hold{Kind: ledger.HoldAccount, Reason: "<evil> key", Until: s.Clock.Now()}))

	m.sees("", name+" #1 sending 16.6%", "10 sent of 60 · 30 pending · 10 failed · 10 unknown", "email 2 a second 30 sending", "webhook no run yet 0 idle",
		"instant sms at once 0 held <evil> key", "later in 26 h", "Open dead letters 1")
	m.sees("run?id=1", "Sent 10 Skipped 0 Failed 10 Unknown 10 Pending 30", "Bounced brake at 5% 1 10%", "The pace now, 2 a second", "09:00:00 UTC: 10",
		"failed 10 people: 41 , 42 , 43 and more <evil> says no", "Snapshot")
	m.sees("person?q=USER1@example.com", "User 1 · user1@example.com", "suppressed bounce, by email", "news, by email suppressed", "and they have opted out", "turned off news, by email through link", "#1 sent The provider took it accepted bounced unsubscribed")
	m.sees("person?q=045", "failed <evil> says no")
	m.sees("person?q=%3Cevil%00%ff", "Nobody was found by the user ID “<evil")
	if file := m.get(http.StatusOK, "recipients.csv?id=1&outcome=failed"); strings.Count(file, "\n") != 11 || !strings.Contains(file, "\n41,failed,<evil> says no,2027-01-05T09:00:00Z\n") {
		t.Errorf("the file is:\n%s", file)
	}
	metrics := s.WantStatus(http.StatusOK, http.MethodGet, "/metrics", "", "Authorization", "Bearer "+newKey(s, "p", access.Viewer))
	for _, line := range []string{
		"drumbeat_open_dead_letters 1", `drumbeat_lane_backlog{lane="email"} 30`, `drumbeat_lane_held{lane="instant sms"} 1`,
		`drumbeat_run_people{run="1",campaign="<evil> \"sale\" & <!here>",outcome="failed"} 10`,
	} {
		if !strings.Contains(metrics, "\n"+line+"\n") {
			t.Errorf("the metrics lack %s:\n%s", line, metrics)
		}
	}
	for _, page := range []string{"run", "run?id=2", "run?id=99999999999999999999", "campaign?name=%00", "recipients.csv?id=1&outcome=all"} {
		m.get(http.StatusNotFound, page)
	}

	m.post(http.StatusSeeOther, "pause", "id=1")
	if got := s.Detail(name); got != "<evil>ada@example.com paused it in the console" {
		t.Errorf("the detail is %q", got)
	}
	m.sees("redrive?id=1", "Send again to 10 people", "The run is paused")
	m.sees("redrive?id=1&unknown=1", "Send again to 20 people, with the unknown")
	m.wantIn(m.post(http.StatusConflict, "redrive", "id=1&people=10&unknown=1").Body.String(), "Nothing was done")
	m.post(http.StatusConflict, "redrive", "id=1")
	redrive := m.form("redrive?id=1")
	m.submit(http.StatusSeeOther, redrive)
	resume := m.form("resume?id=1")
	for range 2 {
		m.submit(http.StatusSeeOther, redrive)
		m.submit(http.StatusSeeOther, resume)
	}
	m.post(http.StatusSeeOther, "test", "to=me@example.com&name="+url.QueryEscape(name))
	m.wantIn(m.post(http.StatusConflict, "cancel", "id=1").Body.String(), "40 people who are still pending", "Cancel for 40 people")
	m.wantIn(m.post(http.StatusConflict, "cancel", "id=1&people=30").Body.String(), "Nothing was done", "Cancel for 40 people")
	s.WantCounts(name, "sending sent=10 unknown=10 pending=40")
	m.post(http.StatusSeeOther, "cancel", "id=1&people=40")
	s.Run()
	s.WantCounts(name, "cancelled sent=10 skipped=40 unknown=10")
	m.wantIn(m.post(http.StatusConflict, "pause", "id=1").Body.String(), "nothing to pause")
	const by = "by <evil>ada@example.com in the console"
	if got := s.Text(`SELECT step, detail FROM drumbeat.timeline WHERE run_id = 1 AND step <> 'snapshot' ORDER BY id`); got !=
		"paused "+by+"\nredriven "+by+": 10 people\nresumed "+by+"\ntest send "+by+"\ncancelled "+by {
		t.Errorf("the timeline is:\n%s", got)
	}
	m.sees("run?id=1&done=cancelled", by+": 10 people", "Whoever was not yet in a call is skipped")
	if strings.Contains(m.get(http.StatusOK, "run?id=1&done=paused"), "Paused. ") {
		t.Error("the page tells of a pause that is over")
	}
	m.sees("", "Redriven · 10 people", "Test send · accepted, in the default language", "Open dead letters None")

	link := "\nIn the console: " + testsite.PublicURL + "/console/"
	s.WantSlack(`&lt;evil&gt; "sale" &amp; &lt;!here&gt;" (run 1) was cancelled`, link+"run?id=1")
	s.WantSlack("lane is held", link+"#lanes")
	s.AddCampaign("a&b <c>.", testsite.Columns{"send_at": nil, "cron": "never"})
	s.Tick()
	s.WantSlack("failed to be scheduled", link+"campaign?name=a%26b+%3Cc%3E%2E")
	m.sees("campaign?name=a%26b+%3Cc%3E%2E", "Repeats never in UTC", "#2 failed")
	m.sees("run?id=2", "It had no audience")

	s.Exec(`UPDATE drumbeat.runs SET skipped = 100001 WHERE id = 1`)
	m.sees("run?id=1", "no answer 100,001 skipped Count them by reason", "Reason 10 sent")
	m.sees("run?id=1&skips=counted", "40 skipped It was cancelled first")
	s.Exec(`UPDATE drumbeat.batches SET reason = repeat('x', 500000) WHERE state = 'unknown'`)
	for _, outcome := range []string{"skipped", "unknown"} {
		m.wantIn(m.get(http.StatusUnprocessableEntity, "recipients.csv?id=1&outcome="+outcome), "drumbeat recipients --run 1 --outcome "+outcome)
	}
}

func TestAPreviewIsInertOnEveryChannelAndATestIsReal(t *testing.T) {
	t.Parallel()
	s := testsite.New(t, testsite.WithGateway(testsite.WithChannels()...)...)
	s.AddUsers(2)
	s.AddPhonesAndDevices()
	s.Exec(`UPDATE users SET name = '<evil>Ada', locale = 'ko_KR' WHERE id = 1`)
	draft := testsite.Columns{"send_at": nil}
	s.AddCampaign("email", draft, testsite.Columns{
		"subject": "For {{ name }}", "html_body": `<LINK rel=preconnect href="https://other.example"><p>Hi {{ name }}</p><iframe srcdoc="&lt;link&gt;">`,
		"translations": `{"ko": {"html_body": "<p>안녕 {{ name }}</p>"}}`,
	})
	m := signIn(s, "ada", access.Operator)
	m.sees("campaign?name=email&as=01", "default ko (theirs)", "Subject For <evil>Ada", "To user1@example.com", "drumbeat start email", "It has not run yet")
	m.sees("preview?name=email&as=1", "안녕 <evil>Ada", "수신 거부")
	m.sees("preview?name=email&as=1&locale=default&part=text", "Hi <evil>Ada")
	frame := m.ask(http.StatusOK, http.MethodGet, "preview?name=email&as=1&locale=default", "")
	if body := frame.Body.String(); strings.Contains(body, "/u/") || strings.Contains(body, "<LINK") || strings.Contains(body, "<iframe") ||
		!strings.Contains(body, "<p>Hi &lt;evil&gt;Ada</p>") ||
		!strings.HasPrefix(frame.Header().Get("Content-Security-Policy"), "sandbox; default-src 'none';") {
		t.Errorf("the preview is %v %s", frame.Header(), body)
	}
	s.AddCampaign("sums", draft, testsite.Columns{"text_body": `{{ 1234.5 | number }}`})
	s.Exec(`UPDATE users SET locale = 'de' WHERE id = 2`)
	m.sees("preview?name=sums&as=2&locale=default", "1.234,5")
	m.sees("campaign?name=email&as=99", `no contact with the ID "99"`)
	for channel, shown := range map[string]string{"sms": "To +821000000001 Segments 1", "push": "Title push", "webhook": "Subject webhook"} {
		s.AddCampaign(channel, draft, testsite.On(channel))
		m.sees("campaign?as=1&name="+channel, shown)
		m.sees("preview?as=1&name="+channel, "Hi <evil>Ada")
	}
	if stored := s.Text(`SELECT count(*) FROM drumbeat.link_keys`); stored != "0" {
		t.Error("a preview made a link")
	}

	m.wantIn(m.post(http.StatusUnprocessableEntity, "test", "name=email&to=%3Cevil").Body.String(), "not one well-formed address")
	m.post(http.StatusSeeOther, "test", "name=email&as=1&locale=default&to=me@example.com")
	m.post(http.StatusSeeOther, "test", "name=push&to=2")
	if got := s.LastTo("me@example.com"); got.Subject != "For <evil>Ada" || !strings.Contains(got.HTML, "Hi &lt;evil") {
		t.Errorf("the test was %+v", got)
	}
	s.Box.OnSend(func(sandbox.Call) sandbox.Answer { return sandbox.Answer{Status: http.StatusBadGateway} })
	m.wantIn(m.post(http.StatusUnprocessableEntity, "test", "name=email&to=me@example.com").Body.String(), "may or may not arrive")
	s.Box.OnSend(nil)
	if got := s.Text(`SELECT key_name, campaign, detail FROM drumbeat.actions ORDER BY id`); got !=
		"ada email not accepted\nada email accepted, in the default language\nada push accepted, in the default language"+
			"\nada email no clear answer, so it may have arrived" {
		t.Errorf("the actions are:\n%s", got)
	}

	s.AddCodeTemplates()
	s.Notify("<evil>", 2, "sms")
	m.sees("", "instant sms at once 1 sending")
	s.Run()
	m.sees("person?q=2", "sms by sms sent The provider took it accepted <evil>")
	s.Exec(`DROP VIEW drumbeat_contacts; CREATE VIEW drumbeat_contacts AS SELECT id AS user_id, (1 / (id - id))::text AS email FROM users`)
	m.sees("person?q=2", "What follows may be incomplete", "sms by sms sent")
}

func TestTheConsoleWarnsWhereTheCommandNeedsAFlag(t *testing.T) {
	t.Parallel()
	s := testsite.New(t, testsite.WithGateway("MAX_ATTEMPTS=1")...)
	s.AddUsers(2)
	s.Box.OnSend(func(sandbox.Call) sandbox.Answer { return sandbox.Answer{Status: http.StatusServiceUnavailable} })
	s.Mail("terms")
	s.Box.OnSend(nil)
	s.WantSlack("Dead letter from", "/console/run?id=1")
	s.Exec(`UPDATE drumbeat.campaigns SET send_at = $1`, s.Clock.Now())
	s.Tick()
	m := signIn(s, "ada", access.Operator)

	m.post(http.StatusSeeOther, "pause", "id=2")
	s.Exec(`UPDATE drumbeat.campaigns SET audience_sql = 'SELECT 1'`)
	m.sees("resume?id=2", "Resume with its first audience", "without that canary")
	m.post(http.StatusConflict, "resume", "id=2")
	m.confirm("resume?id=2")
	m.sees("run?id=2", "by ada in the console: with its first audience")

	m.wantIn(m.post(http.StatusConflict, "redrive", "id=1&people=2&later=0").Body.String(), "Run 2 of the same campaign came later")
	s.WantCounts("terms", "done failed=2", "sending pending=2")
	m.post(http.StatusSeeOther, "redrive", "id=1&people=2&later=2")
	s.WantCounts("terms", "sending pending=2", "sending pending=2")

	s.Clock.Advance(10 * time.Minute)
	m.sees("", "The last tick was 10 min")
	s.Exec(`ALTER TABLE drumbeat.timeline RENAME TO hidden`)
	if page := m.post(http.StatusServiceUnavailable, "pause", "id=2").Body.String(); strings.Contains(page, "timeline") {
		t.Errorf("the page has the database's error: %s", textOf(page))
	}
	s.WantCounts("terms", "sending pending=2", "sending pending=2")
}

func TestARunsPageExplainsItsCommonestCodes(t *testing.T) {
	t.Parallel()
	site := testsite.New(t, testsite.WithGateway()...)
	site.AddUsers(3)
	site.Mail("sale")
	site.Report("blocked", site.Box.Messages()[:2]...)
	signIn(site, "Ada", access.Viewer).sees("run?id=1", "Undelivered brake at 10% 2", "5.7.1 blocked by policy")
}
