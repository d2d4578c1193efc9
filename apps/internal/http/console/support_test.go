package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func atSupport(t *testing.T, settings ...string) (*testsite.Site, *member) {
	t.Helper()
	s := testsite.New(t, testsite.WithGateway(settings...)...)
	s.AddUsers(3)
	return s, signIn(s, "sam", access.Support)
}

func personPage(typed string) string { return "person?q=" + url.QueryEscape(typed) }

func TestAPersonIsFoundByAnyUsualForm(t *testing.T) {
	t.Parallel()
	s, m := atSupport(t, testsite.WithChannels("SMS_REGION=KR")...)
	s.AddPhonesAndDevices()
	s.Mail("terms")
	for _, typed := range []string{"002", "Una <USER2@example.com>", "mailto:user2@example.com", "+82 10-0000-0002", "010-0000-0002", "tel:+821000000002", "01000000002"} {
		m.sees(personPage(typed), "User 2 · user2@example.com · +821000000002", "terms #1")
	}
	s.Exec(`UPDATE users SET id = 1000000002 WHERE id = 3`)
	m.sees(personPage("1000000002"), "Found by the user ID", "user3@example.com")
	for typed, doubt := range map[string]string{
		"+999 123 4567": "Write it with a + and its country's code", "user2@@example.com": "not one well-formed address", "Una": "Names cannot be looked up",
		"Bo <bo@example.com>": "Nobody was found by the email address “bo@example.com”",
	} {
		m.sees(personPage(typed), "Nobody was found", doubt)
	}
	m.missesOn(personPage("Una"), "subscribed")
	m.sees(personPage("bo@example.com"), "Turn everything off")
	m.missesOn(personPage("bo@example.com"), "Single messages")
	m.missesOn(personPage("user2@example.com"), "#1 as 2")
}

func TestASuppressionIsShownWithItsAddressAndLifted(t *testing.T) {
	t.Parallel()
	s, m := atSupport(t)
	s.Mail("first")
	s.Report("bounced", s.LastTo("user1@example.com"), s.LastTo("user2@example.com"))
	s.Exec(`UPDATE users SET email = 'new@example.com' WHERE id = 1`)
	for _, typed := range []string{"1", "new@example.com"} {
		m.sees(personPage(typed), "user1@example.com earlier bounce", "They no longer have this address", "news, by email subscribed")
		m.missesOn(personPage(typed), "suppressed", "Lift…")
	}
	m.sees(personPage("user1@example.com"), "No user has it now", "user1@example.com suppressed bounce")

	const lift = "lift?address=user2@example.com&q=2"
	bounce := m.form(lift)
	s.Report("complained", s.LastTo("user2@example.com"))
	m.submit(http.StatusSeeOther, bounce)
	m.sees("person?q=2", "user2@example.com suppressed complaint")
	m.sees(lift, "reported a message as spam")
	m.confirm(lift, "The suppression is lifted", "No suppression was found")
	m.submit(http.StatusSeeOther, bounce)
	if got := s.Text(`SELECT key_name, action, detail FROM drumbeat.actions ORDER BY id`); got != "sam lifted a suppression bounce\nsam lifted a suppression complaint" {
		t.Errorf("the actions are:\n%s", got)
	}
	s.Mail("second")
	s.WantCounts("second", "done sent=3")
}

func TestSupportUnsubscribesAndRestores(t *testing.T) {
	t.Parallel()
	s, m := atSupport(t)
	s.Mail("first")
	s.OneClick("user1@example.com")
	m.post(http.StatusSeeOther, "preference", "q=1&user=1&wanted=true")
	m.post(http.StatusSeeOther, "preference", "q=2&user=2&wanted=false")
	m.sees("person?q=2", "news, by email unsubscribed", "turned off every topic, by every channel through console (sam, dk_")
	s.Mail("second")
	if got := s.Outcomes("second"); got["1"] != "sent accepted" || got["2"] != "skipped unsubscribed" {
		t.Errorf("the outcomes are %v", got)
	}
}

func TestSupportIsToldWhySomeoneDidNotGetACampaign(t *testing.T) {
	t.Parallel()
	s, m := atSupport(t)
	s.AddUser(nil, "Nobody")
	s.Mail("spring sale", testsite.Columns{"audience_sql": "SELECT id FROM users WHERE name <> 'User 2'"})
	s.Mail("broken", testsite.Columns{"audience_sql": "SELECT nothing"})
	s.AddCampaign("unsent", testsite.Columns{"send_at": nil})
	const sale = "&name=spring+sale"

	m.sees("why?q=2&name=SALE", "Which campaign?", "spring sale")
	m.missesOn("why?q=2&name=SALE", "unsent")
	m.sees("why?q=1"+sale, "sent The provider took it", "They are in its audience, and would get it")
	m.sees("why?q=2"+sale, "They were not in its audience", "Its query does not return them")
	m.sees("why?q=4"+sale, "skipped No address or device", "would be skipped: No address or device")
	m.sees("why?q=stranger@example.com"+sale, "They were not in its audience", "no user has that address")
	m.sees("why?q=1&name=broken", "Nobody got it, because the run failed: audience_sql is refused", "This cannot be said")
	m.sees("why?q=1&name=unsent", "it has not run yet", "would get it")

	s.Exec(`UPDATE users SET name = 'Una' WHERE id = 2`)
	m.post(http.StatusSeeOther, "preference", "q=2&user=2&wanted=false")
	m.sees("why?q=Una+<user2@example.com>"+sale, "They were not in its audience", "They are in its audience, and would be skipped: Opted out")
	s.Exec(`UPDATE drumbeat.campaigns SET expires_at = $1 WHERE name = 'unsent'`, s.Clock.Now())
	m.sees("why?q=1&name=unsent", "Nobody would get it, because it expired at 5 Jan 2027")
	m.missesOn("why?q=1&name=unsent", "They are in its audience")
	s.Exec(`DELETE FROM drumbeat.campaigns; UPDATE drumbeat.runs SET pruned = true`)
	m.sees("why?q=2"+sale, "The campaign has been deleted", "no longer known whom it had")
}

func TestSupportIsToldThatTheNextRunWouldSkipSomeoneWhoIsQueued(t *testing.T) {
	t.Parallel()
	s, m := atSupport(t)
	s.Exec(`CREATE OR REPLACE VIEW drumbeat_contacts AS
		SELECT id AS user_id, email, name, locale, CASE id WHEN 1 THEN 'America/Los_Angeles' ELSE 'UTC' END AS timezone FROM users`)
	s.AddCampaign("news", testsite.Columns{"send_at": nil, "cron": "0 * * * *", "quiet_hours": "21:00-08:00"})
	s.After(time.Hour)
	m.sees("why?q=1&name=news", "would be skipped: Already had an earlier run's message waiting already_queued")
	m.sees("why?q=2&name=news", "would get it")
	s.After(time.Hour)
	s.WantOutcomes("news", "already_queued", "accepted", "accepted")

	s.AddCampaign("once")
	s.Tick()
	m.sees("why?q=1&name=once", "pending", "would get it")
}

func TestNobodyIsForgottenWhileTheContactsCannotBeRead(t *testing.T) {
	t.Parallel()
	s, m := atSupport(t)
	s.Mail("first")
	forget := m.form("forget?user=2")
	s.Exec(`CREATE OR REPLACE VIEW drumbeat_contacts AS SELECT id AS user_id, email || 1 / (id - 2) AS email, name, locale FROM users`)
	m.wantIn(m.get(http.StatusConflict, "forget?user=2"), "nothing was removed")
	m.wantIn(m.submit(http.StatusConflict, forget).Body.String(), "nothing was removed")
	m.get(http.StatusNotFound, "forget")
	s.WantOutcomes("first", "accepted", "accepted", "accepted")
}

func TestForgettingIsRecordedWithoutThePerson(t *testing.T) {
	t.Parallel()
	s, m := atSupport(t)
	s.Mail("first")
	s.AddCampaign("second")
	s.Tick()
	m.sees("forget?user=2", "Forget user 2?", "user2@example.com", "from 2 runs and 0 single messages", "The 1 send still pending")
	m.confirm("forget?user=2", "They are forgotten")
	m.sees("person?q=2", "No run had them")
	m.sees("", "Forgot a person · from 2 runs, 0 lists and 0 single messages sam")
	m.post(http.StatusNotFound, "forget", "user=")
	s.Run()
	s.WantCounts("second", "done sent=2 skipped=1")
}

func TestForgettingTakesAnIDWithItsSpaces(t *testing.T) {
	t.Parallel()
	s, m := atSupport(t)
	s.Exec(`DROP VIEW drumbeat_contacts;
		CREATE VIEW drumbeat_contacts AS SELECT (ARRAY['a', ' a', 'b'])[id] AS user_id, email, name, locale FROM users`)
	m.sees("forget?user=%20a", "user2@example.com")
	m.missesOn("forget?user=%20a", "user1@example.com")
}

func TestAPersonsLongListsLeadToTheirEnd(t *testing.T) {
	t.Parallel()
	s, m := atSupport(t)
	s.Exec(`SELECT drumbeat.set_preference('1', 'email', 'news', n % 2 = 0) FROM generate_series(1, 130) n`)
	if changes := m.walk("person?q=1", `(turned \w+) news`); len(changes) != 130 || strings.Join(changes[:2], ", ") != "turned on, turned off" {
		t.Errorf("the pages have %d changes: %.2q", len(changes), changes)
	}
}

func TestTheAnswerForASharedAddressLeadsToAllItsUsers(t *testing.T) {
	t.Parallel()
	s, m := atSupport(t)
	s.Exec(`INSERT INTO users (id, email) SELECT n, 'desk@example.com' FROM generate_series(4, 15) n`)
	s.Mail("terms")
	if users := m.walk("why?q=desk@example.com&name=terms", `For user <bdi>(\d+)`); len(users) != 12 {
		t.Errorf("the pages answer for the users %v", users)
	}
}
