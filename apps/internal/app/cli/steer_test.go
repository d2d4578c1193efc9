package cli

import (
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// midSend returns a site where 10 of the 30 people of campaign terms have been sent to.
func midSend(t *testing.T, changes ...testsite.Columns) operator {
	t.Helper()
	o := newOperator(t, "BATCH_SIZE=10", "PACE=10/s")
	o.AddUsers(30)
	o.AddCampaign("terms", changes...)
	o.sendOneBatch()
	return o
}

func (o operator) drainQueue() {
	for o.Send() {
	}
}

func TestPauseStopsQueuedBatchesAndResumeTakesEditedContent(t *testing.T) {
	o := midSend(t)
	o.Exec(`UPDATE drumbeat.campaigns SET subject = 'Mended'`)
	o.does("resume terms", "is not paused")
	o.does("pause terms", "drumbeat resume terms")
	o.drainQueue()
	o.RunFor(10 * time.Minute)
	o.WantCounts("terms", "paused sent=10 pending=20")

	o.does("resume --run 1")
	o.Run()
	o.WantOneCopyEach(30)
	if first, last := o.Box.MessagesTo("user10@example.com")[0], o.Box.MessagesTo("user11@example.com")[0]; first.Subject != "terms" || last.Subject != "Mended" {
		t.Errorf("the subjects are %q and %q", first.Subject, last.Subject)
	}
	o.exits(1, "pause terms", "is done")
}

func TestEditedAudienceDoesNotPassForTheRunsOwn(t *testing.T) {
	for _, stop := range []string{"pause", "disable"} {
		t.Run(stop, func(t *testing.T) {
			o := midSend(t)
			o.importGuests("email,name\nguest@example.org,Guest\n")
			if stop == "pause" {
				o.does("pause terms")
			}
			o.Exec(`UPDATE drumbeat.campaigns SET audience_sql = NULL, list = 'guests', enabled = $1`, stop == "pause")
			o.Run()
			o.Exec(`UPDATE drumbeat.campaigns SET enabled = true`)
			if o.RunFor(time.Minute); stop == "disable" {
				o.WantSlack("stays paused", "--keep-audience")
			}
			o.does("plan terms", "this plan is not for run 1")
			o.exits(1, "resume terms", "was fixed when it started", "drumbeat resume --keep-audience --run 1")
			o.WantCounts("terms", "paused sent=10 pending=20")

			o.does("resume --keep-audience terms")
			o.Run()
			o.WantCounts("terms", "done sent=30")
		})
	}
}

func TestStoppingACampaignThatIsStillToStartSaysHow(t *testing.T) {
	o := newOperator(t)
	o.AddCampaign("o'clock", testsite.Columns{"send_at": testsite.Start.Add(time.Hour)})
	o.AddCampaign("hourly", testsite.Columns{"send_at": nil, "cron": "1 * * * *"})
	o.RunFor(2 * time.Minute)
	const disable = "UPDATE drumbeat.campaigns SET enabled = false WHERE name = 'o''clock';"
	o.exits(1, "cancel o'clock", "starts at 2027-01-05 10:00:00 UTC", disable)
	o.exits(1, "pause hourly", "is done", "starts at 2027-01-05 10:01:00 UTC")
	o.does("pause --all", disable, `"hourly" will still start`)
	o.Exec(disable)
	o.exits(1, "cancel o'clock", "has no start to come")
}

func TestPauseAllStopsEveryRun(t *testing.T) {
	o := midSend(t)
	o.AddCampaign("news")
	o.Tick()
	o.does("pause --all", `"terms"`, `"news"`)
	o.drainQueue()
	o.Run()
	o.WantCounts("terms", "paused sent=10 pending=20")
	o.WantCounts("news", "paused pending=30")
	o.exits(2, "pause terms --all", "give one of")
}

func TestCancelSkipsTheRestButNotTheCallInFlight(t *testing.T) {
	o := midSend(t)
	o.Box.OnSend(func(sandbox.Call) sandbox.Answer {
		if printed, exitCode := o.try("cancel terms"); exitCode != 0 {
			t.Error(printed)
		}
		return sandbox.Answer{}
	})
	o.drainQueue()
	o.Run()
	o.WantCounts("terms", "cancelled sent=20 skipped=10")
	o.WantOneCopyEach(20)
	o.WantSlack("was cancelled", "cancelled: 10")
	o.exits(1, "resume terms", "is cancelled")
}

func TestDisablingStopsTheNextCallAndEnablingGoesOn(t *testing.T) {
	o := midSend(t)
	o.Exec(`UPDATE drumbeat.campaigns SET enabled = false`)
	o.drainQueue()
	o.Run()
	o.WantCounts("terms", "paused sent=10 pending=20")
	o.exits(1, "resume terms", "set enabled = true")
	o.Exec(`UPDATE drumbeat.campaigns SET enabled = true`)
	o.Run()
	o.WantCounts("terms", "done sent=30")
	o.WantOneCopyEach(30)
}

func TestWhoeverIsPendingAtExpiryIsSkipped(t *testing.T) {
	o := midSend(t, testsite.Columns{"expires_at": testsite.Start.Add(1500 * time.Millisecond)})
	o.drainQueue()
	o.Run()
	o.WantCounts("terms", "done sent=20 skipped=10")
	o.does("who 30", "skipped", "expired")
	o.exits(1, "start terms --again", "expires_at")
}

func TestRestoredBackupIsPausedAndResumeSaysWhoMayGetTwo(t *testing.T) {
	o := midSend(t)
	o.Clock.Advance(61 * time.Minute)
	o.drainQueue() // even before a tick has seen the gap
	o.Run()
	o.WantCounts("terms", "paused sent=10 pending=20")
	o.WantSlack("backup is restored", "up to 20 people could get a second copy", "drumbeat resume --run 1")

	o.does("resume terms", "up to 20 people could get a second copy")
	o.Run()
	o.WantCounts("terms", "done sent=30")
}

func TestCopyUnderAnotherNameSendsNothingUntilAdopted(t *testing.T) {
	o := midSend(t)
	o.AddCampaign("news")
	o.Environ = append(o.Environ, "DRUMBEAT_DEPLOYMENT=staging")
	o.exits(1, "serve --until-idle", `belongs to the deployment "default"`, "drumbeat adopt")
	o.exits(1, "start news", "drumbeat adopt")
	o.does("status", "nothing is sent")
	queued := o.Queues
	o.Restart()
	o.Queues = queued
	o.drainQueue()
	o.Restart()
	if err := o.Steps.Scheduler.Tick(t.Context()); err == nil || o.Box.Delivered() != 10 || o.Counts("news") != "" {
		t.Fatalf("the copy did something: %v, %d messages", err, o.Box.Delivered())
	}

	o.does("adopt", `now belongs to "staging"`, "drumbeat resume --run 1")
	o.does("adopt", "already belongs")
	o.Run()
	o.WantCounts("terms", "paused sent=10 pending=20")
	o.WantCounts("news", "done sent=30")
	o.does("resume terms", "could get a second copy")
	o.Run()
	o.WantCounts("terms", "done sent=30")
}

func TestResumePrintsEachCauseThatItLifts(t *testing.T) {
	o := midSend(t)
	o.does("pause terms")
	o.Clock.Advance(2 * time.Hour)
	o.does("resume terms", "Lifted: someone ran drumbeat pause", "Lifted: no tick has come since")
}
