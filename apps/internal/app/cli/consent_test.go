package cli

import (
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestStatusAndWhoShowWhatBecameOfTheMailAndForgetKeepsOnlyTheOptOut(t *testing.T) {
	o := newOperator(t, testsite.WithGateway()...)
	o.AddUsers(3)
	o.Mail("news", testsite.Columns{"track_opens": true})
	ada, bo := o.LastTo("user1@example.com"), o.LastTo("user2@example.com")
	o.Report("delivered", ada)
	o.Report("opened", ada)
	o.OneClick(ada.To)
	o.Report("bounced", bo)

	o.does("status", "RUN DELIVERED BOUNCED UNDELIVERED COMPLAINED UNSUBSCRIBED OPENED CLICKED 1 1 1 0 0 1 1 0")
	o.does("status --json", `"delivered":1,"bounced":1`)
	o.does("who 1", "accepted delivered, unsubscribed, opened", "unsubscribed news, by email")
	o.does("who user2@example.com", "accepted bounced", "suppressed bounce, by email")
	o.does("who 3 --json", `"delivery":[]`)

	o.Exec(`DELETE FROM users WHERE id <= 2`)
	o.does("who 2 --json", `"delivery":["bounced"]`)
	o.does("forget 1", "stay in force")
	o.does("forget 2", "stay in force", "drumbeat forget ADDRESS")
	o.OneClick(ada.To)
	o.Report("bounced", bo)
	if kept := o.Text(`SELECT user_id FROM drumbeat.preferences UNION ALL SELECT concat(address, detail, person) FROM drumbeat.suppressions`); kept != "" {
		t.Errorf("it keeps %q", kept)
	}
	o.AddUser("User1@example.com", "Ada again")
	o.AddUser("user2@example.com", "Bo again")
	o.Mail("more")
	o.WantOutcomes("more", "accepted", "unsubscribed", "suppressed")
}

func TestATestSendsLinkIsTheTestersOwn(t *testing.T) {
	o := newOperator(t, testsite.WithGateway()...)
	o.AddUsers(1)
	o.AddCampaign("news", testsite.Columns{"send_at": nil, "quiet_hours": "08:00-10:00"})
	o.does("test news --to qa@example.com --as 1")
	o.OneClick("qa@example.com")
	o.does("test news --to qa@example.com", "accepted one message")
	o.does("plan news", "To send 1")

	// It holds for a run, and an opt-out that a recipient has made holds for a test.
	o.AddUser("qa@example.com", "QA")
	o.Mail("real")
	o.WantOutcomes("real", "accepted", "unsubscribed")
	o.OneClick("user1@example.com")
	o.exits(1, "test news --to user1@example.com", "skipped as unsubscribed")
	o.does("suppress add qa@example.com --reason unsubscribe")
	o.exits(1, "test news --to qa@example.com", "skipped as unsubscribed")
}

func TestPlanWarnsOfWhatTheRulesWillDo(t *testing.T) {
	o := newOperator(t, testsite.WithGateway("DOMAIN_PACE=example.com=1/h")...)
	o.AddUsers(5)
	o.AddCampaign("news", testsite.Columns{"quiet_hours": "08:00-10:00", "canary": 2, "text_body": "Leave: {{ unsubscribe_url }}"})
	printed := o.does("MAILGUN_WEBHOOK_KEY= plan news", "To send 5", "Leave: "+testsite.PublicURL+"/u/…", "a canary of 2 people goes first",
		"the canary gets no events", "timezone, UTC, for 5 people", "quiet hours for 5 people, of whom the last wait until 2027-01-05 10:00", "at example.com take 5h")
	if strings.Contains(printed, "Empty variables") || strings.Contains(printed, "PUBLIC_URL") {
		t.Errorf("it misses the link:\n%s", printed)
	}
	o.exits(1, "PUBLIC_URL= plan news", "would be a dead link")
	o.AddCampaign("plain")
	o.does("PUBLIC_URL= plan plain", "Warning: DRUMBEAT_PUBLIC_URL is not set")
}
