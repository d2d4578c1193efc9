package send_test

import (
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestLostAnswerIsSettledFromTheLog(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		answer  sandbox.Answer
		outcome string
		resent  time.Duration
	}{
		"taken, then hung up": {sandbox.Answer{Accept: true, HangUp: true}, "sent found_in_log", 0},
		"taken, then 502":     {sandbox.Answer{Accept: true, Status: 502}, "sent found_in_log", 0},
		"taken, then 500":     {sandbox.Answer{Accept: true, Status: 500}, "sent found_in_log", 0},
		"not taken, 500":      {sandbox.Answer{Status: 500}, "sent accepted", 3 * time.Minute},
		"not taken, 504":      {sandbox.Answer{Status: 504}, "sent accepted", 30 * time.Minute},
		"a proxy's 200":       {sandbox.Answer{Status: 200, Body: "<html>Sign in</html>"}, "sent accepted", 30 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := withCampaign(t, 30, "BATCH_SIZE=10")
			answerWhere(site, c.answer, numbered(site, 2))
			site.Run()

			site.WantCounts("terms", "done sent=30")
			site.WantOneCopyEach(30)
			wantEqual(t, "user 15's outcome", site.Outcomes("terms")["15"], c.outcome)
			calls := callsWhere(site, holding("user15@example.com"))
			wantEqual(t, "a second call", len(calls) == 2, c.resent > 0)
			wantApart(t, calls, c.resent)
			wantEqual(t, "the number of Slack posts", len(site.Box.SlackPosts()), 1)
		})
	}
}

func TestLaneMovesOnWhileABatchIsUnknown(t *testing.T) {
	t.Parallel()
	site := withCampaign(t, 30, "BATCH_SIZE=10")
	answerWhere(site, sandbox.Answer{HangUp: true}, numbered(site, 1))
	site.RunFor(time.Minute)
	site.WantCounts("terms", "sending sent=20 unknown=10")
}

func TestOnUnknownDecidesWhenTheLogCannot(t *testing.T) {
	t.Parallel()
	for policy, c := range map[string]struct {
		counts, advice string
		delivered      int
	}{
		"hold":        {"done sent=20 unknown=10", "drumbeat redrive --unknown --run 1", 30},
		"assume_sent": {"done sent=30", "count as sent", 30},
		"resend":      {"done sent=30", "sent to again", 40},
	} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			site := testsite.New(t, "BATCH_SIZE=10", "SETTLE=5m", "MAILGUN_API_KEY="+sandbox.DefaultSendingKey)
			site.AddUsers(30)
			site.AddCampaign("terms", columns{"on_unknown": policy})
			answerWhere(site, sandbox.Answer{Accept: true, HangUp: true}, numbered(site, 2))
			site.Run()

			site.WantCounts("terms", c.counts)
			wantEqual(t, "messages delivered", site.Box.Delivered(), c.delivered)
			site.WantSlack("unknown whether", "cannot read logs", c.advice)
		})
	}
}

func TestAbsenceFromALogThatShowsNothingProvesNothing(t *testing.T) {
	t.Parallel()
	site := withCampaign(t, 30, "BATCH_SIZE=10", "SETTLE=5m")
	site.Box.OnLogs(func() sandbox.Answer { return sandbox.Answer{Status: 200, Body: `{"items": [], "pagination": {}}`} })
	answerWhere(site, sandbox.Answer{HangUp: true}, numbered(site, 2))
	site.Run()

	site.WantCounts("terms", "done sent=20 unknown=10")
	site.WantSlack("nor is one that is known to have been accepted")
	wantEqual(t, "a plain redrive", redrive(site, "terms", false, false), ledger.Redriven{})
	wantEqual(t, "a redrive of the unknown", redrive(site, "terms", true, false), ledger.Redriven{Unknown: 10})
	site.Run()
	site.WantCounts("terms", "done sent=30")
	site.WantOneCopyEach(30)
}

func TestAbsenceBeyondTheLogsRetentionProvesNothing(t *testing.T) {
	t.Parallel()
	site := withCampaign(t, 20, "BATCH_SIZE=10")
	answerWhere(site, sandbox.Answer{Accept: true, HangUp: true}, numbered(site, 1))
	site.Tick()
	site.Send()
	site.Clock.Advance(25 * time.Hour)
	_, err := site.App.Ledger.Runs.Resume(t.Context(), site.RunOf("terms"), false)
	site.Check(err)
	site.Run()

	site.WantCounts("terms", "done sent=10 unknown=10")
	site.WantOneCopyEach(20)
	site.WantSlack("older than the log")
}

func TestNoCallIsRetriedAfterA500WithoutALookInTheLog(t *testing.T) {
	t.Parallel()
	site := withCampaign(t, 10, "SETTLE=5m", "MAILGUN_API_KEY="+sandbox.DefaultSendingKey)
	answerWhere(site, sandbox.Answer{Accept: true, Status: 500}, always)
	site.Run()
	site.WantCounts("terms", "done unknown=10")
	site.WantOneCopyEach(10)
}

func TestOutageThatOutlastsTheWholeRunEndsByItself(t *testing.T) {
	t.Parallel()
	site := testsite.New(t, "BATCH_SIZE=2", "SETTLE=2m")
	site.AddUsers(8)
	site.AddCampaign("terms")
	site.RunUntil(func() bool { return site.Box.Delivered() == 2 })
	site.Box.OnSend(func(sandbox.Call) sandbox.Answer { return sandbox.Answer{Status: 502} })
	site.Box.OnLogs(func() sandbox.Answer { return sandbox.Answer{Status: 502} })
	site.RunFor(30 * time.Minute)
	site.WantCounts("terms", "sending sent=2 unknown=6")

	site.Box.OnSend(nil)
	site.Box.OnLogs(nil)
	site.Run()
	site.WantCounts("terms", "done sent=8")
	site.WantOneCopyEach(8)
}

func TestNothingIsSettledWhileTheProviderCannotBeBuilt(t *testing.T) {
	t.Parallel()
	site := withCampaign(t, 10)
	site.Exec(`UPDATE drumbeat.campaigns SET on_unknown = 'resend'`)
	answerWhere(site, sandbox.Answer{Accept: true, HangUp: true}, numbered(site, 1))
	site.Tick()
	site.Send()

	keyless := site.NewProcess(app.Options{Environ: []string{"DRUMBEAT_MAILGUN_API_KEY="}})
	for range 4 {
		site.Clock.Advance(30 * time.Minute)
		site.Do(app.Schedule)
		if err := keyless.Steps.Do(t.Context(), app.Settle); err == nil || !strings.Contains(err.Error(), "DRUMBEAT_MAILGUN_API_KEY is not set") {
			t.Fatalf("settling without a key gives %v", err)
		}
	}
	site.WantCounts("terms", "sending unknown=10")
	site.Run()
	site.WantOneCopyEach(10)
	wantEqual(t, "user 1's outcome", site.Outcomes("terms")["1"], "sent found_in_log")
}
