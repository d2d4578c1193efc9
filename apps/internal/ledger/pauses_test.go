package ledger_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func wantDetail(site *testsite.Site, parts ...string) {
	site.T.Helper()
	causes := strings.Split(site.Detail("sale"), "; also, ")
	for i := range max(len(causes), len(parts)) {
		if len(causes) != len(parts) || !strings.Contains(causes[i], parts[i]) {
			site.T.Fatalf("the detail has %q, want %q", causes, parts)
		}
	}
}

func wantLifted(site *testsite.Site, causes ...ledger.Cause) {
	site.T.Helper()
	resumed, err := site.App.Ledger.Runs.Resume(site.T.Context(), site.RunOf("sale"), false)
	site.Check(err)
	var got []ledger.Cause
	for _, p := range resumed.Lifted {
		got = append(got, p.Cause)
	}
	if fmt.Sprint(got) != fmt.Sprint(causes) {
		site.T.Fatalf("the resume lifted %v, want %v", got, causes)
	}
}

func setEnabled(site *testsite.Site, enabled bool) {
	site.Exec(`UPDATE drumbeat.campaigns SET enabled = $1`, enabled)
	site.RunFor(time.Minute)
}

func braked(site *testsite.Site) {
	site.Report("bounced", site.Box.Messages()[:8]...)
	site.Run()
}

func TestAnHourWithNoTickHidesNoEarlierCause(t *testing.T) {
	t.Parallel()
	for cause, c := range map[ledger.Cause]struct {
		pause  func(*testsite.Site)
		detail string
	}{
		ledger.CauseBrake:  {braked, "max_bounce_percent"},
		ledger.CauseCanary: {(*testsite.Site).Run, "no delivery event"},
		ledger.CauseOperator: {func(site *testsite.Site) {
			site.Check(site.App.Ledger.Runs.Pause(site.T.Context(), site.RunOf("sale")))
		}, "someone ran drumbeat pause"},
	} {
		t.Run(string(cause), func(t *testing.T) {
			site := afterItsCanary(t)
			c.pause(site)
			site.Clock.Advance(2 * time.Hour)
			site.Tick()
			wantDetail(site, c.detail, "no tick has come")
			site.WantSlack("no tick has come", c.detail, "A resume lifts every cause")
			wantLifted(site, cause, ledger.CauseRestore)
		})
	}
}

func TestEnablingACampaignLiftsOnlyItsOwnCause(t *testing.T) {
	site := afterItsCanary(t)
	braked(site)
	setEnabled(site, false)
	wantDetail(site, "max_bounce_percent", "enabled = false")
	site.WantSlack("enabled = false", "also paused because it has passed its max_bounce_percent")
	if promises := site.SlackPostsWith("It goes on when"); len(promises) > 0 {
		t.Errorf("Slack was told %q", promises)
	}
	setEnabled(site, true)
	wantDetail(site, "max_bounce_percent")
	site.WantCounts("sale", "paused sent=40 pending=360")
	wantLifted(site, ledger.CauseBrake)
}

func TestAPauseOutlastsEnablingTheCampaign(t *testing.T) {
	site := afterItsCanary(t)
	setEnabled(site, false)
	site.Check(site.App.Ledger.Runs.Pause(t.Context(), site.RunOf("sale")))
	// The last release would resume a run that has this set.
	if got := site.Text(`SELECT disabled FROM drumbeat.runs`); got != "false" {
		t.Errorf("disabled is %s", got)
	}
	setEnabled(site, true)
	wantDetail(site, "someone ran drumbeat pause")
	wantLifted(site, ledger.CauseOperator)
}

func TestWhatTheLastReleaseDoesDuringAnUpgradeIsBelieved(t *testing.T) {
	site := afterItsCanary(t)
	setEnabled(site, false)
	// As if it had resumed the run and paused it for another reason, which leaves the column pauses as it was.
	site.Exec(`UPDATE drumbeat.runs SET detail = 'its links are broken', disabled = false`)
	setEnabled(site, true)
	wantDetail(site, "its links are broken")
	wantLifted(site, ledger.CauseUnrecorded)
}

func TestTheConsoleSeesTheCauseThatTheLastReleaseGave(t *testing.T) {
	site := afterItsCanary(t)
	braked(site)
	site.Exec(`UPDATE drumbeat.runs SET detail = 'its digest waits for approval'`)

	facts, err := site.App.Report.Runs.Facts(t.Context(), site.RunOf("sale").ID)

	site.Check(err)
	if !facts.Pauses.Has(ledger.CauseApproval) || facts.Pauses.Has(ledger.CauseBrake) {
		t.Errorf("it is paused for %v", facts.Pauses)
	}
}
