package ledger_test

import (
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// withStep is three users who have just had "welcome", which "tips" follows after a day.
func withStep(t *testing.T, welcome, tips testsite.Columns, settings ...string) *testsite.Site {
	t.Parallel()
	site := testsite.New(t, testsite.WithGateway(settings...)...)
	site.AddUsers(3)
	site.AddCampaign("welcome", welcome)
	site.AddCampaign("tips", testsite.Follows("welcome", "1 day"), tips)
	site.After(0)
	return site
}

func startAgain(site *testsite.Site, campaign, audienceSQL string) {
	site.T.Helper()
	site.Exec(`UPDATE drumbeat.campaigns SET audience_sql = $2 WHERE name = $1`, campaign, audienceSQL)
	_, err := site.App.Ledger.Runs.Start(site.T.Context(), campaign, true)
	site.Check(err)
	site.After(0)
}

func TestEachGetsAStepOnceAfterTheirOwnSend(t *testing.T) {
	site := withStep(t, testsite.Columns{"audience_sql": "SELECT 1"}, nil)
	site.AddCampaign("last", testsite.Follows("tips", "1 hour"))
	site.AddCampaign("beside", testsite.Follows("welcome", "30 hours"))
	site.After(10 * time.Hour)
	startAgain(site, "welcome", "SELECT 2")

	site.After(14*time.Hour - time.Minute)
	site.WantCounts("tips")
	site.After(time.Minute)
	site.WantGot("tips", "1")
	site.WantGot("last", "")
	site.After(6 * time.Hour)
	site.WantGot("last", "1")
	site.WantGot("beside", "1")
	for range 3 {
		site.After(day)
	}
	for _, step := range []string{"tips", "last", "beside"} {
		site.WantGot(step, "1 2")
		site.WantCounts(step, "done sent=1", "done sent=1")
	}
}

func TestWhoeverIsReachedTwiceGetsTheStepTwiceUnlessItHasOncePer(t *testing.T) {
	site := withStep(t, testsite.Columns{"audience_sql": "VALUES (1), (2)"}, nil)
	site.AddCampaign("once", testsite.Follows("welcome", "1 day"), testsite.Columns{"once_per": "1 year", "quiet_hours": "09:00-12:00"})
	startAgain(site, "welcome", "SELECT 2")
	startAgain(site, "welcome", "SELECT 3")
	site.After(day)
	site.After(time.Minute)
	site.WantGot("tips", "1 2 2 3")
	site.WantCounts("tips", "done sent=3", "done sent=1")
	site.WantCounts("once", "sending pending=3", "done skipped=1")
	site.After(3 * time.Hour)
	site.WantGot("once", "1 2 3")
}

func TestAStepIsJudgedWhenItIsSentAndMayChangeChannel(t *testing.T) {
	t.Parallel()
	site := testsite.New(t, testsite.WithGateway(testsite.WithChannels()...)...)
	site.AddUsers(5)
	site.AddPhonesAndDevices()
	site.AddCampaign("text", testsite.On("sms"), testsite.Columns{"from_address": "+15005550006"})
	site.AddCampaign("mail", testsite.Follows("text", "1 day"), testsite.Columns{"only_if": "name <> 'Buyer'"})
	site.AddCampaign("last", testsite.Follows("mail", "1 day"))
	site.After(0)
	site.After(time.Minute)
	site.Exec(`UPDATE users SET name = 'Buyer' WHERE id = 1; UPDATE users SET email = 'user3@example.com' WHERE id = 4;
		SELECT drumbeat.set_preference(2, 'email', 'news', false)`)
	site.After(day)
	site.WantOutcomes("mail", "only_if", "unsubscribed", "accepted", "duplicate_address", "accepted")
	site.After(day)
	site.WantGot("last", "3 5")
}

func TestFollowIfGoesByOpensAndClicks(t *testing.T) {
	site := withStep(t, testsite.Columns{"track_opens": true, "track_clicks": true}, nil)
	wanted := map[string]string{"opened": "1 2", "not_opened": "3", "clicked": "2", "not_clicked": "1 3"}
	for condition := range wanted {
		site.AddCampaign(condition, testsite.Follows("welcome", "1 day"), testsite.Columns{"follow_if": condition})
	}
	site.Report("opened", site.LastTo("user1@example.com"))
	site.Report("clicked", site.LastTo("user2@example.com"))
	site.After(day)
	for condition, users := range wanted {
		site.WantGot(condition, users)
	}
	site.WantOutcomes("clicked", "follow_if", "accepted", "follow_if")
}

func TestAStepWithAFaultPausesAndLosesNobody(t *testing.T) {
	site := withStep(t, nil, testsite.Columns{"follow_if": "not_opened"})
	site.After(day)
	site.After(10 * day)
	site.WantCounts("tips", "paused")
	site.WantSlack("run 1 was sent without track_opens = true")
	site.Exec(`UPDATE drumbeat.campaigns SET follow_if = NULL, subject = 'edited' WHERE name = 'tips'`)
	resume(site, "tips")
	site.After(0)
	site.WantGot("edited", "1 2 3")
}

func TestCancellingAStepsRunDropsOnlyThoseWhoWereDue(t *testing.T) {
	site := withStep(t, nil, testsite.Columns{"text_body": "{{ nothing }}"})
	site.After(day)
	site.Check(site.App.Ledger.Runs.Cancel(t.Context(), site.RunOf("tips")))
	site.Exec(`UPDATE drumbeat.campaigns SET text_body = 'Hi' WHERE name = 'tips'`)
	startAgain(site, "welcome", "SELECT 2")
	site.After(day)
	site.WantCounts("tips", "cancelled", "done sent=1")
	wantRows(site, "the step is not sent to the 3 people who were due", `SELECT detail FROM drumbeat.run_status WHERE state = 'cancelled'`)
}

func TestAStepAddedLaterLeavesThePastAloneUntilAsked(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUsers(9)
	site.Mail("welcome", testsite.Columns{"audience_sql": "VALUES (1), (9)"})
	site.After(2 * day)
	startAgain(site, "welcome", "SELECT 2")
	site.After(time.Hour)
	site.AddCampaign("tips", testsite.Follows("welcome", "1 day"))
	site.After(0)
	_, err := site.App.Ledger.Forget(t.Context(), "9")
	site.Check(err)
	site.WantCounts("tips")
	site.After(day)
	site.WantGot("tips", "2")

	if _, err := site.App.Ledger.Runs.Start(t.Context(), "tips", true); err == nil || !strings.Contains(err.Error(), "--past") {
		t.Fatalf("a plain start gives %v", err)
	}
	for _, want := range []int64{2, 0} {
		if people, err := site.App.Ledger.Sequences.IncludePast(t.Context(), "tips"); err != nil || people != want {
			t.Fatalf("the past has %d people, want %d: %v", people, want, err)
		}
		site.After(time.Minute)
		site.WantGot("tips", "1 2")
	}
}

func TestAnEditedDelayHoldsForThoseWhoWait(t *testing.T) {
	site := withStep(t, nil, nil)
	site.Exec(`UPDATE drumbeat.campaigns SET follow_after = '3 days' WHERE name = 'tips'`)
	site.After(2 * day)
	site.WantCounts("tips")
	for _, delay := range []string{"1 hour", "3 days"} {
		site.Exec(`UPDATE drumbeat.campaigns SET follow_after = $1 WHERE name = 'tips'`, delay)
		site.After(0)
		site.WantGot("tips", "1 2 3")
	}
	site.After(2 * day)
	site.WantGot("tips", "1 2 3")
}

func TestAStepThatFollowsAnotherCampaignDropsTheOldOnesPeople(t *testing.T) {
	site := withStep(t, testsite.Columns{"audience_sql": "SELECT 1"}, nil)
	site.Mail("other", testsite.Columns{"audience_sql": "SELECT 2"})
	site.Exec(`UPDATE drumbeat.campaigns SET follows = 'other' WHERE name = 'tips'; UPDATE drumbeat.campaigns SET name = 'renamed' WHERE name = 'other'`)
	site.After(day)
	site.WantGot("tips", "2")
}

func TestAStepThatIsEnabledAgainCatchesUpOnAWeek(t *testing.T) {
	site := withStep(t, testsite.Columns{"audience_sql": "SELECT 1"}, nil)
	site.Exec(`UPDATE drumbeat.campaigns SET enabled = false WHERE name = 'tips'`)
	site.After(5 * day)
	startAgain(site, "welcome", "SELECT 2")
	site.After(5 * day)
	site.WantCounts("tips")
	site.Exec(`UPDATE drumbeat.campaigns SET enabled = true WHERE name = 'tips'`)
	site.After(0)
	site.WantGot("tips", "2")
}

func TestASeedScriptNeitherRepeatsNorLosesAStep(t *testing.T) {
	site := withStep(t, testsite.Columns{"audience_sql": "SELECT 1"}, nil)
	site.After(day)
	startAgain(site, "welcome", "SELECT 2")
	site.Exec(`DELETE FROM drumbeat.campaigns`)
	site.AddCampaign("welcome", testsite.Columns{"send_at": nil})
	site.AddCampaign("tips", testsite.Follows("welcome", "2 days"))
	site.After(0)
	site.After(3 * day)
	site.WantGot("tips", "1 2")
}

func TestAStepThatIsInsertedAgainGoesOnWithThoseWhoSleptOrCameDueMeanwhile(t *testing.T) {
	asleep := testsite.Columns{"follow_after": "1 hour", "quiet_hours": "09:00-20:00"}
	site := withStep(t, testsite.Columns{"audience_sql": "SELECT 1"}, asleep)
	site.After(time.Hour)
	site.WantCounts("tips", "sending pending=1")
	deleting, err := site.Pool.Begin(t.Context())
	site.Check(err)
	_, err = deleting.Exec(t.Context(), `UPDATE drumbeat.steps SET campaign_id = NULL`)
	site.Check(err)
	startAgain(site, "welcome", "SELECT 2") // its answer does not wait for the step's row
	site.Check(deleting.Rollback(t.Context()))

	site.Exec(`DELETE FROM drumbeat.campaigns WHERE name = 'tips'`)
	startAgain(site, "welcome", "SELECT 3")
	site.After(2 * time.Hour)
	site.AddCampaign("tips", testsite.Follows("welcome", "1 hour"), asleep)
	site.Run()
	site.WantGot("tips", "1 2 3")
}

func TestAfterAnOutageAStepIsLateAndWaitsForAPerson(t *testing.T) {
	site := withStep(t, nil, nil)
	site.Clock.Advance(20 * day)
	site.Run()
	site.WantCounts("tips", "paused")
	resume(site, "tips")
	site.Run()
	site.WantGot("tips", "1 2 3")
}

func TestAStepWaitsForTheFailedAndTheUnknownToBeSent(t *testing.T) {
	t.Parallel()
	site := testsite.New(t, "BATCH_SIZE=1", "MAX_ATTEMPTS=1")
	site.AddUsers(3)
	site.Box.OnLogs(func() sandbox.Answer { return sandbox.Answer{Status: 401} })
	site.Box.OnSend(func(c sandbox.Call) sandbox.Answer {
		return map[string]sandbox.Answer{"user1@example.com": {Status: 503}, "user3@example.com": {HangUp: true}}[c.To[0]]
	})
	site.AddCampaign("welcome")
	site.AddCampaign("tips", testsite.Follows("welcome", "1 day"))
	site.Run()
	site.WantCounts("welcome", "done sent=1 failed=1 unknown=1")
	site.Box.OnSend(func(sandbox.Call) sandbox.Answer { return sandbox.Answer{} })
	site.After(day)
	site.WantGot("tips", "2")

	_, err := site.App.Ledger.Runs.Redrive(t.Context(), site.RunOf("welcome"), ledger.RedriveOptions{Unknown: true})
	site.Check(err)
	site.Run()
	site.After(day - time.Minute)
	site.WantGot("tips", "2")
	site.After(time.Minute)
	site.WantGot("tips", "1 2 3")
}

func TestSomeoneForgottenGetsNoStepThoughItsSnapshotHasBegun(t *testing.T) {
	site := withStep(t, nil, nil)
	forget := func(id string) {
		_, err := site.App.Operator.Forget(t.Context(), audience.Person{IDs: []string{id}})
		site.Check(err)
	}
	forget("1")
	site.Clock.Advance(day)
	site.Check(site.App.Ledger.Sequences.Advance(t.Context()))
	snapshot, err := site.App.Ledger.Runs.BeginSnapshot(t.Context(), site.RunOf("tips").ID, time.Minute)
	site.Check(err)
	site.Check(snapshot.Add(t.Context(), []string{"2", "3"}, "", ""))
	forget("2")
	if _, err := snapshot.Commit(t.Context()); ledger.UnlessStale(err) != nil || err == nil {
		t.Errorf("the snapshot's commit gives %v", err)
	}
	snapshot.Close(t.Context())
	site.After(time.Minute)
	site.WantCounts("tips", "done sent=1")
	site.WantGot("tips", "3")
}

func TestACycleIsRefused(t *testing.T) {
	site := withStep(t, nil, nil)
	site.AddCampaign("last", testsite.Follows("tips", "1 day"))
	for _, sql := range []string{
		`UPDATE drumbeat.campaigns SET follows = 'last' WHERE name = 'tips'`,
		`UPDATE drumbeat.campaigns SET follows = name WHERE name = 'last'`,
		`INSERT INTO drumbeat.campaigns (name, follows, topic, channel, text_body) VALUES ('x', 'y', 't', 'sms', 'Hi'), ('y', 'x', 't', 'sms', 'Hi')`,
	} {
		if _, err := site.Pool.Exec(t.Context(), sql); err == nil || !strings.Contains(err.Error(), "makes a cycle") {
			t.Errorf("%s gives %v", sql, err)
		}
	}
}

func TestRetentionKeepsWhatAStepStillNeeds(t *testing.T) {
	site := withStep(t, testsite.Columns{"track_opens": true}, testsite.Columns{"follow_after": "60 days", "follow_if": "opened"}, "RETENTION=30d")
	site.Report("opened", site.LastTo("user2@example.com"))
	site.After(59 * day)
	site.After(day)
	site.WantGot("tips", "2")
	site.After(time.Minute)
	wantRows(site, "welcome 0", `SELECT campaign, (SELECT count(*) FROM drumbeat.follow_ups) FROM drumbeat.runs WHERE pruned`)
}

func TestABusySequenceReportsOnceADay(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddCampaign("welcome", testsite.Columns{"send_at": nil, "cron": "0 * * * *", "once_per": "1 year"})
	site.AddCampaign("tips", testsite.Follows("welcome", "30 minutes"))
	for range 4 {
		site.AddUsers(1)
		site.After(time.Hour)
	}
	site.After(time.Hour)
	site.WantGot("tips", "1 2 3 4")
	if posts := site.Box.SlackPosts(); len(posts) != 2 {
		t.Fatalf("Slack has %d posts, want one for each campaign's first run", len(posts))
	}
	site.Exec(`UPDATE drumbeat.campaigns SET cron = NULL`)
	site.After(day)
	site.After(day)
	site.WantSlack(`The sequence "welcome"`, "welcome: 3 sent", "tips: 3 sent and 0 skipped, in 3 runs")
}

func TestTheBrakeJudgesAStepsRunsTogether(t *testing.T) {
	site := withStep(t, nil, testsite.Columns{"follow_after": "0"})
	site.AddUsers(7)
	startAgain(site, "welcome", "SELECT generate_series(4, 8)")
	site.Report("bounced", site.WithSubject("tips")[1:7]...)
	startAgain(site, "welcome", "SELECT 9")
	site.WantCounts("tips", "done sent=3", "done sent=5", "paused")
	site.WantSlack("max_bounce_percent")
	resume(site, "tips")
	site.After(0)
	startAgain(site, "welcome", "SELECT 10")
	site.WantGot("tips", "1 2 3 4 5 6 7 8 9 10")
}
