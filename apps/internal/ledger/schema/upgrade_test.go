package schema_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestEachRunOpensAsTheReleaseLeftIt(t *testing.T) {
	t.Parallel()
	site := upgrade(t)
	site.wantAsLeft(slices.Concat(unpausedRuns, pausedRuns))
}

func TestPausedRunsMakeNoCallWhileTheOthersFinish(t *testing.T) {
	t.Parallel()
	site := upgrade(t)
	before := len(site.Box.Calls())

	site.finishUnpausedRuns()

	for _, call := range site.Box.Calls()[before:] {
		if slices.ContainsFunc(pausedRuns, func(r run) bool { return r.campaign == call.Subject }) {
			t.Errorf("the paused campaign %q made a call to %v", call.Subject, call.To)
		}
	}
	site.wantAsLeft(pausedRuns)
	for _, r := range unpausedRuns {
		site.wantDone(r)
	}
}

func TestAfterAResumeEveryoneHasOneCopy(t *testing.T) {
	t.Parallel()
	site := upgrade(t)
	site.finishUnpausedRuns()
	site.Exec(`
		CREATE OR REPLACE VIEW drumbeat_contacts AS SELECT id AS user_id, email, name, locale, 'gold' AS tier FROM users;
		UPDATE drumbeat.campaigns SET pace = NULL WHERE name = 'bad pace';
		UPDATE drumbeat.campaigns SET text_body = 'The sale is over' WHERE name = 'broken link';
		UPDATE drumbeat.campaigns SET enabled = true WHERE NOT enabled`)
	site.Restart()                                            // to read the new column at once
	site.Report("delivered", site.mailOf("braked canary")...) // or its canary would pause it again

	// A deleted campaign's run cannot go on, and a disabled one's needs no resume.
	resumable := slices.DeleteFunc(slices.Clone(pausedRuns), func(r run) bool { return r.campaign == "deleted" })
	for _, r := range resumable {
		if r.campaign != "disabled" {
			site.resume(r.campaign, r.campaign == "audience edited")
		}
	}
	site.Run()

	for _, r := range slices.Concat(unpausedRuns, resumable) {
		site.wantDone(r)
	}
	site.WantCounts("deleted", "paused sent=2 pending=4")
	if mail := site.mailOf("approval"); len(mail) == 0 || !strings.Contains(mail[0].Text, "All about tea") {
		t.Errorf("the approved digest lacks the page that the release chose: %v", mail)
	}
}

func TestQueuedMessagesOfTheReleaseAreSent(t *testing.T) {
	t.Parallel()
	site := upgrade(t)

	// With no tick, nothing is queued afresh.
	for range site.Batches {
		site.Send()
	}

	site.WantCounts("sending", "sending sent=10 unknown=4")
	site.WantCounts("operator, queued", "paused pending=6")
	if got := site.LastTo(address(48)).Text; got != "User 48: 012345" {
		t.Errorf("the single message is %q", got)
	}
}

func TestOptOutsAndLinksOfTheReleaseStillHold(t *testing.T) {
	t.Parallel()
	site := upgrade(t)
	// Both had this mail, and user 47 opted out by its link before the upgrade.
	mail := site.mailOf("finished")
	toBoth := testsite.Columns{"audience_sql": "SELECT id FROM users WHERE id IN (47, 48)"}
	site.WantStatus(http.StatusOK, http.MethodGet, testsite.LinkIn(mail[0]), "")
	site.Mail("next", toBoth)
	site.WantOutcomes("next", "unsubscribed", "accepted")

	site.WantStatus(http.StatusOK, http.MethodPost, testsite.LinkIn(mail[1]), "List-Unsubscribe=One-Click")

	site.Mail("last", toBoth)
	site.WantOutcomes("last", "unsubscribed", "unsubscribed")
}

func TestKeyAndEventIDOfTheReleaseStillHold(t *testing.T) {
	t.Parallel()
	site := upgrade(t)
	notify := func(want int, eventID string) {
		site.WantStatus(want, http.MethodPost, "/v1/notifications",
			fmt.Sprintf(`{"event_id": %q, "user_id": 48, "template": "email", "data": {"code": "012345"}}`, eventID),
			"Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(site.APIKey)))
	}

	notify(http.StatusOK, "sign-in-1") // the release had accepted this one
	notify(http.StatusAccepted, "sign-in-2")
	site.Run()

	if got := len(site.mailOf("Code")); got != 2 {
		t.Errorf("%d single messages were sent, want one for each event", got)
	}
}

func (s upgraded) finishUnpausedRuns() {
	s.T.Helper()
	s.Report("delivered", s.mailOf("canary waiting")...)
	s.Run()
}

func (s upgraded) resume(campaign string, keepAudience bool) {
	s.T.Helper()
	_, err := s.App.Ledger.Runs.Resume(s.T.Context(), s.RunOf(campaign), keepAudience)
	s.Check(err)
}

// wantAsLeft lets a detail say more than the release's did, but not less.
func (s upgraded) wantAsLeft(runs []run) {
	s.T.Helper()
	for _, r := range runs {
		counts, detail := s.Counts(r.campaign), s.Detail(r.campaign)
		if counts != r.counts || !strings.Contains(detail, r.detail) {
			s.T.Errorf("campaign %q is %q, with the detail %q; want %q, with %q", r.campaign, counts, detail, r.counts, r.detail)
		}
	}
}

// wantDone counts the release's mail too, so a copy from each side of the upgrade makes two.
func (s upgraded) wantDone(r run) {
	s.T.Helper()
	s.WantCounts(r.campaign, fmt.Sprint("done sent=", len(r.audience)))
	got, want := map[string]int{}, map[string]int{}
	for _, m := range s.mailOf(r.campaign) {
		got[m.To]++
	}
	for _, id := range r.audience {
		want[address(id)] = 1
	}
	if !maps.Equal(got, want) {
		s.T.Errorf("campaign %q sent the copies %v, want %v", r.campaign, got, want)
	}
}

func address(userID int) string { return fmt.Sprintf("user%d@example.com", userID) }

func TestEachPauseOfTheReleaseGetsItsCause(t *testing.T) {
	t.Parallel()
	site := upgrade(t)
	want := map[string]string{
		"operator": "operator", "operator, queued": "operator", "console": "operator", "before snapshot": "operator",
		"refused": "fault", "missing column": "fault", "bad pace": "fault", "channel off": "no_sender",
		"disabled": "disabled", "disabled, operator": "operator", "deleted": "disabled", "audience edited": "other_audience",
		"bounces": "brake", "complaints": "brake", "braked canary": "brake", "canary silent": "canary", "canary blocked": "canary",
		"braked, resumed, operator": "operator", "canary held, resumed, operator": "operator",
		"approval": "approval", "broken link": "broken_links", "no crawler": "no_crawler",
		"adopted": "restore", "restored": "restore", "disabled, restored": "restore", "operator, restored": "operator restore",
		"braked, restored": "brake restore", "canary held, restored": "canary restore", "approval, restored": "approval restore",
	}
	for _, r := range slices.Concat(unpausedRuns, pausedRuns) {
		if got := site.causes(r.campaign); got != want[r.campaign] {
			t.Errorf("campaign %q is paused for %q, want %q", r.campaign, got, want[r.campaign])
		}
	}
}

func TestACauseThatRestoreDetectionWroteOverShowsAgain(t *testing.T) {
	t.Parallel()
	site := upgrade(t)
	site.Tick() // which finds the campaign that is still disabled

	for campaign, cause := range map[string]string{
		"operator, restored":    "someone ran drumbeat pause",
		"disabled, restored":    "its campaign has enabled = false",
		"braked, restored":      "it has passed its max_bounce_percent. Of 6 sent, 5 bounced",
		"canary held, restored": "its canary, of 2 people, has had no delivery event",
		"approval, restored":    "its digest waits for approval",
	} {
		if detail := site.Detail(campaign); !strings.Contains(detail, cause) || !strings.Contains(detail, restored) {
			t.Errorf("campaign %q has the detail %q, want both %q and the restore", campaign, detail, cause)
		}
	}
}

// causes lists why a campaign's run is paused, oldest first.
func (s upgraded) causes(campaign string) string {
	s.T.Helper()
	facts, err := s.App.Report.Runs.Facts(s.T.Context(), s.RunOf(campaign).ID)
	s.Check(err)
	var causes []string
	for _, pause := range facts.Pauses {
		causes = append(causes, string(pause.Cause))
	}
	return strings.Join(causes, " ")
}
