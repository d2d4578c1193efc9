package schedule_test

import (
	"sync"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func siteAt(t *testing.T, start string, settings ...string) *testsite.Site {
	t.Helper()
	site := testsite.New(t, settings...)
	at, err := time.Parse(time.RFC3339, start)
	site.Check(err)
	site.Clock.Advance(at.Sub(site.Clock.Now()))
	site.AddUsers(2)
	return site
}

func wantRuns(site *testsite.Site, want string) {
	site.T.Helper()
	got := site.Text(`SELECT coalesce(string_agg(to_char(scheduled_for AT TIME ZONE 'UTC', 'HH24:MI ') || state, ', ' ORDER BY scheduled_for), '')
		FROM drumbeat.run_status`)
	if got != want {
		site.T.Fatalf("the runs are %q, want %q", got, want)
	}
}

func every(cron, timezone string) testsite.Columns {
	return testsite.Columns{"send_at": nil, "cron": cron, "timezone": timezone}
}

func TestOnlyWhatIsDueStartsAndOnlyOnce(t *testing.T) {
	t.Parallel()
	site := siteAt(t, "2027-02-01T09:00:00Z")
	site.AddCampaign("draft", testsite.Columns{"send_at": nil})
	site.AddCampaign("disabled", testsite.Columns{"enabled": false})
	site.AddCampaign("soon", testsite.Columns{"send_at": "2027-02-01T09:10:00Z"})
	site.Run()
	wantRuns(site, "")

	site.Clock.Advance(69 * time.Minute)
	site.Run()
	site.Exec(`UPDATE drumbeat.campaigns SET enabled = false WHERE name = 'soon'`)
	site.Exec(`UPDATE drumbeat.campaigns SET enabled = true, subject = 'Edited' WHERE name = 'soon'`)
	site.Restart()
	site.Run()
	wantRuns(site, "09:10 done")
	site.WantOneCopyEach(2)
}

func TestConcurrentTicksStartEachOccurrenceOnce(t *testing.T) {
	t.Parallel()
	site := siteAt(t, "2027-02-01T08:59:00Z")
	site.AddCampaign("once", testsite.Columns{"send_at": "2027-02-01T08:59:00Z"})
	site.AddCampaign("daily", every("0 9 * * *", "UTC"))
	site.Clock.Advance(time.Minute)
	var ticks sync.WaitGroup
	for range 6 {
		process := site.NewProcess(app.Options{})
		ticks.Go(func() {
			for range 3 {
				if err := process.Steps.Scheduler.Tick(t.Context()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	ticks.Wait()
	site.Run()
	wantRuns(site, "08:59 done, 09:00 done")
}

func TestStartOverAnHourLateIsMissedAndReported(t *testing.T) {
	t.Parallel()
	site := siteAt(t, "2027-02-01T09:00:00Z")
	site.AddCampaign("terms", testsite.Columns{"send_at": "2027-02-01T04:00:00Z"})
	site.Run()
	site.Run()
	wantRuns(site, "04:00 missed")
	site.WantOneCopyEach(0)
	site.WantSlack("missed", "2027-02-01 04:00:00 UTC", "drumbeat start terms")
}

func TestLongStopMissesOldStartsInOneNotice(t *testing.T) {
	t.Parallel()
	site := siteAt(t, "2027-02-01T08:30:00Z")
	site.AddCampaign("hourly", every("0 * * * *", "UTC"))
	site.Clock.Advance(4 * time.Hour)
	site.Run()
	wantRuns(site, "09:00 missed, 10:00 missed, 11:00 missed, 12:00 done")
	site.WantSlack("missed 3 starts")
}

func TestStartThatWouldOverlapIsMissed(t *testing.T) {
	t.Parallel()
	site := siteAt(t, "2027-02-01T08:59:59Z", "PACE=1/150s")
	site.AddCampaign("often", every("0-3 9 * * *", "UTC"))
	site.RunFor(10 * time.Minute)
	wantRuns(site, "09:00 done, 09:01 missed, 09:02 missed, 09:03 done")
	site.WantSlack("would overlap run 1")
}

func TestDaylightSavingGivesOneRun(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ from, cron, want string }{
		"a skipped time":  {"2027-03-14T05:00:00Z", "30 2 * * *", "07:00 done"},
		"a repeated time": {"2027-11-07T04:00:00Z", "30 1 * * *", "05:30 done"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := siteAt(t, c.from)
			site.AddCampaign("nightly", every(c.cron, "America/New_York"))
			for range 16 {
				site.Clock.Advance(15 * time.Minute)
				site.Run()
			}
			wantRuns(site, c.want)
		})
	}
}

func TestCronEndsAtExpiresAt(t *testing.T) {
	t.Parallel()
	site := siteAt(t, "2027-02-01T08:59:00Z")
	site.AddCampaign("hourly", every("0 * * * *", "UTC"), testsite.Columns{"expires_at": "2027-02-01T10:30:00Z"})
	for range 8 {
		site.Clock.Advance(30 * time.Minute)
		site.Run()
	}
	wantRuns(site, "09:00 done, 10:00 done")
}
