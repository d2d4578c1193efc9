package ledger_test

import (
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// inZones has a user in each zone. The clock reads 09:00 UTC.
func inZones(t *testing.T, zones []string, settings ...string) *testsite.Site {
	t.Parallel()
	site := testsite.New(t, settings...)
	site.Exec(`ALTER TABLE users ADD timezone text; CREATE OR REPLACE VIEW drumbeat_contacts AS SELECT id AS user_id, email, name, locale, timezone FROM users`)
	for _, zone := range zones {
		addUserIn(site, zone)
	}
	return site
}

func addUserIn(site *testsite.Site, zone string) {
	site.AddUsers(1)
	site.Exec(`UPDATE users SET timezone = $1 WHERE id = (SELECT max(id) FROM users)`, zone)
}

func TestACronGoesOnWhileSomePeopleSleepAndQueuesNobodyTwice(t *testing.T) {
	site := inZones(t, []string{"America/Los_Angeles", "UTC"})
	site.AddCampaign("welcome", testsite.Columns{"send_at": nil, "cron": "0 * * * *", "once_per": "1 year", "quiet_hours": "21:00-08:00"})
	site.After(time.Hour)
	addUserIn(site, "UTC")
	site.After(time.Hour)
	site.WantOutcomes("welcome", "already_queued", "once_per", "accepted")
	// The last of these starts is at the very moment of their morning.
	for range 5 {
		site.After(time.Hour)
	}
	site.WantGot("welcome", "1 2 3")
	wantRows(site, "done", `SELECT DISTINCT state FROM drumbeat.runs`)
	if posts := site.Box.SlackPosts(); len(posts) != 2 {
		t.Errorf("Slack has %d posts, want one for each run that sent", len(posts))
	}
}

func TestWithoutOncePerASleeperStillGetsOneMessageInTheMorning(t *testing.T) {
	site := inZones(t, []string{"America/Los_Angeles", "UTC"})
	site.AddCampaign("news", testsite.Columns{"send_at": nil, "cron": "0 12,14,16 * * *", "quiet_hours": "21:00-08:00"})
	for _, hours := range []time.Duration{3, 2, 2} {
		site.After(hours * time.Hour)
	}
	site.WantGot("news", "1 2 2 2")
}

func TestACronThatFindsNobodyIsSilent(t *testing.T) {
	site := inZones(t, nil)
	site.AddCampaign("welcome", testsite.Columns{"send_at": nil, "cron": "0 * * * *"})
	site.Mail("one-off")
	site.After(time.Hour)
	site.WantCounts("welcome", "done")
	site.WantSlack("is done")
}

func TestLocalTimeSendsEachWaveAtItsTime(t *testing.T) {
	site := inZones(t, []string{"America/New_York", "Asia/Seoul", "", "Europe/Berlin"})
	site.AddCampaign("news", testsite.Columns{"local_time": "10:00", "timezone": "Europe/London"})
	site.After(0)
	site.WantGot("news", "4")
	if got := site.Text(`SELECT detail, eta - started_at BETWEEN '16 hours' AND '16:01' FROM drumbeat.run_status`); !strings.HasSuffix(got, "3 waiting for their local time, which next comes at 2027-01-05 10:00:00 UTC true") {
		t.Errorf("the detail and the ETA give %q", got)
	}
	for i, hours := range []time.Duration{1, 5, 10} {
		site.After(hours*time.Hour - time.Minute)
		site.WantOneCopyEach(1 + i)
		site.After(time.Minute)
		site.WantOneCopyEach(2 + i)
	}
}

func TestAWaveThatRunsOverIsFinishedBeforeTheNext(t *testing.T) {
	site := inZones(t, []string{"-02:00", "-02:00", "-01:00", "-01:00"}, "BATCH_SIZE=1")
	site.AddCampaign("news", testsite.Columns{"local_time": "10:00"})
	site.After(time.Minute)
	site.Exec(`UPDATE drumbeat.campaigns SET pace = '1/1m'`)
	site.After(4 * time.Hour)
	site.Run()
	var order string
	for _, m := range site.Box.Messages() {
		order += m.To[4:5]
	}
	if order != "3412" {
		t.Errorf("the users were sent to in the order %s", order)
	}
}

func TestAWaveThatAPauseHasMissedWaitsForTheNextDay(t *testing.T) {
	site := inZones(t, []string{"UTC", "-05:00"})
	site.AddCampaign("news", testsite.Columns{"local_time": "10:00"})
	site.After(0)
	site.Check(site.App.Ledger.Runs.Pause(t.Context(), site.RunOf("news")))
	site.After(6*time.Hour + 30*time.Minute)
	resume(site, "news")
	site.After(0)
	site.WantGot("news", "2")
	site.After(19 * time.Hour)
	site.WantGot("news", "1 2")
}

func TestADailyWaveThatRunsPastTheNextStartLosesNoDay(t *testing.T) {
	site := inZones(t, []string{"UTC", "UTC"}, "BATCH_SIZE=1")
	site.AddCampaign("news", testsite.Columns{"send_at": nil, "cron": "0 10 * * *", "local_time": "09:50", "pace": "1/20m"})
	site.After(time.Hour)
	site.After(23*time.Hour + 50*time.Minute)
	site.RunFor(30 * time.Minute)
	site.WantCounts("news", "done sent=2", "sending pending=2")
}
