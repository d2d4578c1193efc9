package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func siteOnEveryChannel(t *testing.T) *testsite.Site {
	s := testsite.New(t, testsite.WithGateway(testsite.WithChannels()...)...)
	s.AddUsers(3)
	s.AddPhonesAndDevices()
	return s
}

var unscheduled = testsite.Columns{"send_at": nil}

func TestAPreviewCountsTheSegmentsThatAreBilled(t *testing.T) {
	t.Parallel()
	s := siteOnEveryChannel(t)
	m := signIn(s, "vic", access.Viewer)
	s.AddCampaign("doors", testsite.On("sms"), testsite.Columns{"text_body": strings.Repeat("x", 90) + " {{ unsubscribe_url }}"})
	s.Run()
	billed, _ := channel.Segments(s.Box.Notes()[0].Body)
	if billed < 2 {
		t.Fatalf("the real message has %d segments", billed)
	}
	m.sees("campaign?name=doors&as=1", fmt.Sprint("Segments ", billed))
	m.sees("campaign?name=doors", fmt.Sprint("Segments ", billed))

	s.Exec(`CREATE OR REPLACE VIEW drumbeat_contacts AS
		SELECT id AS user_id, email, name, locale, phone, 'https://example.com/live/' || repeat('y', 200) AS unsubscribe_url FROM users`)
	m.sees("campaign?name=doors&as=1", "Segments 3")
	if body := m.get(http.StatusOK, "preview?name=doors&as=1"); strings.Contains(body, "/live/") {
		t.Errorf("the preview has the user's own link: %s", body)
	}
}

func TestAPreviewWarnsOfWhatWouldNotGo(t *testing.T) {
	t.Parallel()
	s := siteOnEveryChannel(t)
	m := signIn(s, "vic", access.Viewer)
	s.Exec(`DELETE FROM drumbeat_devices WHERE user_id = 2; UPDATE users SET name = repeat('n', 5000) WHERE id = 3`)
	s.AddCampaign("live", testsite.On("push"), unscheduled)
	s.AddCampaign("long", testsite.On("push"), unscheduled, testsite.Columns{"text_body": strings.Repeat("x", 5000)})
	s.AddCampaign("some", unscheduled, testsite.Columns{"only_if": "user_id = 1"})
	if page := textOf(m.get(http.StatusOK, "campaign?name=live&as=1")); strings.Contains(page, "would not") {
		t.Errorf("it warns for no reason: %s", page)
	}
	m.sees("campaign?name=live&as=2", "User 2 would not get it: no address or device")
	m.sees("campaign?name=live&as=3", "It would not be sent: with their values, the push is over the limit of 4096 bytes")
	m.sees("campaign?name=long", "It would not be sent: the push is 5")
	m.sees("campaign?name=some&as=2", "User 2 would not get it: no longer met the condition")
}

func TestATestWithNoUserIsThePreviewedMessage(t *testing.T) {
	t.Parallel()
	s := siteOnEveryChannel(t)
	m := signIn(s, "olga", access.Operator)
	content := testsite.Columns{"topic": "service", "text_body": "Hi [{{ name }}|{{ email }}]"}
	s.AddCampaign("email", unscheduled, content)
	s.AddCampaign("push", testsite.On("push"), unscheduled, content)
	for name, to := range map[string]string{"email": "me@example.com", "push": "1"} {
		m.sees("preview?name="+name, "Hi [|]")
		m.post(http.StatusSeeOther, "test", "locale=default&name="+name+"&to="+to)
	}
	if mail, push := s.LastTo("me@example.com").Text, s.Box.Notes()[0].Body; mail != "Hi [|]" || push != mail {
		t.Errorf("the tests say %q and %q", mail, push)
	}
}

func TestAPreviewTakesAnAddressAndSaysWhatBecameOfTheCampaign(t *testing.T) {
	t.Parallel()
	s := siteOnEveryChannel(t)
	m := signIn(s, "olga", access.Operator)
	s.AddCampaign("news", unscheduled)
	for _, typed := range []string{"User2@example.com", "%2B821000000002"} {
		m.sees("campaign?name=news&as="+typed, "To user2@example.com")
		m.sees("preview?name=news&as="+typed, "Hi User 2")
	}
	m.post(http.StatusSeeOther, "test", "name=news&to=me@example.com&as=user2@example.com")
	if text := s.LastTo("me@example.com").Text; !strings.HasPrefix(text, "Hi User 2") {
		t.Errorf("the test says %q", text)
	}
	m.sees("campaign?name=news&as=nobody@example.com", `no user has the address "nobody@example.com"`)
	m.sees("campaign?name=news&as=Ada", `no contact with the ID "Ada"; give a user's ID`, "Not scheduled")

	_, err := s.App.Ledger.Runs.Start(t.Context(), "news", false)
	s.Check(err)
	s.Run()
	if page := textOf(m.get(http.StatusOK, "campaign?name=news")); strings.Contains(page, "Not scheduled") || !strings.Contains(page, "Started by hand") {
		t.Errorf("a campaign that has run shows: %s", page)
	}
}
