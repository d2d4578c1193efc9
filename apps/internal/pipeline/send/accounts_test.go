package send_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// twoAccounts has 20 users, in batches of 2.
func twoAccounts(t *testing.T, settings ...string) *testsite.Site {
	site := testsite.New(t, testsite.WithBackup(append([]string{"BATCH_SIZE=2", "PACE=off"}, settings...)...)...)
	site.AddUsers(20)
	return site
}

func answering(answer sandbox.Answer) func(sandbox.Call) sandbox.Answer {
	return func(sandbox.Call) sandbox.Answer { return answer }
}

func TestAnOutageFailsOverAndBackWithOneNoticeEachWay(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]sandbox.Answer{
		"no connection": {Unreachable: true}, "a 500": {Status: 500}, "a refused key": {Status: 401}, "throttling": {Status: 429},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := twoAccounts(t)
			site.Box.OnSend(answering(outage))
			site.AddCampaign("first", testsite.WithFailover)
			site.Run()
			site.WantCounts("first", "done sent=20")
			site.WantCopies(0, 20)

			site.Box.OnSend(answering(sandbox.Answer{}))
			site.Clock.Advance(5 * time.Minute)
			site.AddCampaign("second", testsite.WithFailover)
			site.Run()
			if got := site.Box.Delivered(); got != 20 {
				t.Errorf("the first account delivered %d after its outage, want all 20", got)
			}
			site.WantSlack("account default of the email lane is held", "backup takes over")
			site.WantSlack("is held")
			site.WantSlack("account default of the email lane is back")
		})
	}
}

func TestALoneBatchMovesOnWhenItHasUsedItsAttempts(t *testing.T) {
	t.Parallel()
	site := twoAccounts(t, "BATCH_SIZE=20")
	site.Box.OnSend(answering(sandbox.Answer{Status: 503}))
	site.AddCampaign("terms", testsite.WithFailover)
	site.Run()
	site.WantCounts("terms", "done sent=20")
	site.WantCopies(0, 20)

	shares, err := site.App.Report.Runs.Accounts(t.Context(), site.RunOf("terms").ID)
	if err != nil || len(shares) != 1 || shares[0] != (report.AccountShare{Account: "backup", Sent: 20}) {
		t.Errorf("the shares are %v, %v", shares, err)
	}
	if got := site.Text(`SELECT outcome, account FROM drumbeat.history_with_accounts('7')`); got != "sent backup" {
		t.Errorf("user 7 is %q", got)
	}
}

func TestADeadLetterAfterAProvidersFailuresLeavesTheFurtherAccountItsTurn(t *testing.T) {
	t.Parallel()
	for letters, want := range map[int]string{1: "done sent=20", 2: "done failed=20"} {
		site := twoAccounts(t, "BATCH_SIZE=20", "MAX_ATTEMPTS=3")
		site.Box.OnSend(answering(sandbox.Answer{Status: 503}))
		site.AddCampaign("terms", testsite.WithFailover)
		site.Tick()
		site.Exec(`UPDATE drumbeat.batches SET attempts = 2, reason = 'Mailgun answered 503'`)
		for range letters {
			site.Do(app.Release)
			body := site.Text(`SELECT jsonb_build_object('batch_id', id, 'run_id', run_id, 'generation', generation)::text FROM drumbeat.batches WHERE state = 'queued'`)
			site.Check(site.App.Ledger.DeadLetters.File(t.Context(), ledger.DeadLetter{Queue: "email", Body: body}))
		}
		site.Run()
		site.WantCounts("terms", want)
	}
}

func TestNobodyFailsWhileBothAccountsAreDown(t *testing.T) {
	t.Parallel()
	site := twoAccounts(t)
	site.Box.OnSend(answering(sandbox.Answer{Status: 503}))
	site.Backup.OnSend(answering(sandbox.Answer{Status: 503}))
	site.AddCampaign("terms", testsite.WithFailover)
	site.RunFor(40 * time.Minute)
	site.WantCounts("terms", "sending pending=20")
	if detail := site.Detail("terms"); !strings.Contains(detail, "is held") {
		t.Errorf("the detail is %q", detail)
	}
	site.Backup.OnSend(answering(sandbox.Answer{}))
	site.Run()
	site.WantCopies(0, 20)
}

func TestABatchWithNowhereToMoveWaitsWithoutHoldingItsAccount(t *testing.T) {
	t.Parallel()
	site := twoAccounts(t, "BATCH_SIZE=20", "MAX_ATTEMPTS=1")
	site.Backup.OnSend(answering(sandbox.Answer{Status: 401}))
	site.AddCampaign("holds the backup", testsite.Columns{"accounts": "{backup}"})
	site.RunFor(time.Second)
	site.Box.OnSend(answering(sandbox.Answer{Status: 503}))
	site.AddCampaign("terms", testsite.WithFailover)
	site.RunUntil(func() bool { return site.Text(`SELECT count(*) FROM drumbeat.timeline WHERE step = 'moved on'`) == "1" })
	if held := site.SlackPostsWith("outage"); len(held) > 0 {
		t.Errorf("Slack was told %q", held)
	}
	site.Box.OnSend(answering(sandbox.Answer{}))
	site.RunFor(10 * time.Minute)
	site.WantCounts("terms", "done sent=20")
}

func TestAnUnknownCallIsSettledAgainstTheAccountThatTookIt(t *testing.T) {
	t.Parallel()
	site := twoAccounts(t)
	calls := 0
	site.Box.OnSend(func(sandbox.Call) sandbox.Answer {
		if calls++; calls <= 2 {
			return sandbox.Answer{Accept: true, HangUp: true}
		}
		return sandbox.Answer{Unreachable: true}
	})
	site.AddCampaign("terms", testsite.WithFailover)
	site.Run()
	site.WantCounts("terms", "done sent=20")
	site.WantCopies(4, 16)
}

func TestContentThatTheNextAccountCannotSendWaitsAndSaysSo(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		columns testsite.Columns
		why     string
	}{
		"a stored template":            {testsite.Columns{"provider_template": "welcome", "text_body": nil}, `"welcome" is stored with the account default`},
		"a refused sender":             {nil, "from parameter"},
		"an account that is not there": {testsite.Columns{"accounts": "{default,bakup}"}, `there is no account "bakup"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := twoAccounts(t)
			site.Box.AddTemplate("welcome", sandbox.Template{HTML: "<p>Hello</p>"})
			site.Box.OnSend(answering(sandbox.Answer{Status: 401}))
			site.Backup.OnSend(answering(sandbox.Answer{Status: 400, Body: `{"message": "from parameter is not a valid address"}`}))
			site.AddCampaign("terms", testsite.WithFailover, c.columns)
			site.RunFor(10 * time.Minute)
			site.WantCounts("terms", "sending pending=20")
			if detail := site.Detail("terms"); !strings.Contains(detail, "the account default is held") || !strings.Contains(detail, c.why) {
				t.Errorf("the detail is %q", detail)
			}
			site.WantSlack("cannot go through the account", c.why)

			site.Box.OnSend(answering(sandbox.Answer{}))
			site.Run()
			site.WantCopies(20, 0)
		})
	}
}

func TestOneBrandsOutageDoesNotHoldTheOther(t *testing.T) {
	t.Parallel()
	site := twoAccounts(t)
	site.Box.OnSend(answering(sandbox.Answer{Status: 401}))
	site.AddCampaign("a", testsite.Columns{"priority": 1})
	site.AddCampaign("b", testsite.Columns{"accounts": "{backup}"})
	site.RunFor(time.Minute)
	site.WantCounts("a", "sending pending=20")
	site.WantCounts("b", "done sent=20")
	site.WantCopies(0, 20)

	// The column is live, so an operator can name a further account in mid-outage.
	site.Exec(`UPDATE drumbeat.campaigns SET accounts = '{default,backup}'`)
	site.Run()
	site.WantCounts("a", "done sent=20")
}

func TestAccountsComeFromTheCampaignThenItsTemplateThenItsTopic(t *testing.T) {
	t.Parallel()
	site := twoAccounts(t)
	site.Exec(`INSERT INTO drumbeat.topics (name, accounts) VALUES ('news', '{of_topic}'), ('service', '{backup}');
		INSERT INTO drumbeat.templates (name, from_address, subject, text_body, accounts)
		VALUES ('own', 'a@example.com', 's', 't', '{of_template}'), ('plain', 'a@example.com', 's', '{{ code }}', NULL)`)
	for arguments, want := range map[string]string{
		`'{own}', 'own', 'news'`: "own", `NULL, 'own', 'news'`: "of_template", `NULL, 'plain', ' News'`: "of_topic",
		`NULL, NULL, 'other'`: "default", `NULL, 'plain', NULL`: "backup",
	} {
		if got := site.Text(`SELECT (drumbeat.accounts_of(` + arguments + `))[1]`); got != want {
			t.Errorf("%s gives %q, want %q", arguments, got, want)
		}
	}
	site.Notify("reset", 1, "plain")
	site.Run()
	site.WantCopies(0, 1)

	site.AddCampaign("terms")
	site.Run()
	if detail := site.Detail("terms"); site.Counts("terms") != "paused pending=20" || !strings.Contains(detail, "DRUMBEAT_ACCOUNTS") {
		t.Errorf("with an account that does not exist, the run is %q: %s", site.Counts("terms"), detail)
	}
	for _, bad := range []string{"{}", "{a,a}", "{Backup}", "{a,NULL}", "{{a},{b}}"} {
		if err := site.TryCampaign("bad", testsite.Columns{"accounts": bad}); err == nil || !strings.Contains(err.Error(), "accounts must be") {
			t.Errorf("%s gives %v", bad, err)
		}
	}
}

func TestALoneSingleMessageFailsOverWithinSeconds(t *testing.T) {
	t.Parallel()
	site := twoAccounts(t)
	site.AddCodeTemplates()
	site.Exec(`UPDATE drumbeat.templates SET accounts = '{default,backup}'`)
	site.Box.OnSend(answering(sandbox.Answer{Unreachable: true}))
	site.Notify("code", 1, "email")
	site.RunFor(20 * time.Second)
	site.WantSingleStatus("code", "sent")
	site.WantCopies(0, 1)
}

func TestAnAccountsOwnPaceBindsAllItsCampaignsAndNoOthers(t *testing.T) {
	t.Parallel()
	site := twoAccounts(t, "ACCOUNT_BACKUP_PACE=2/10s")
	site.AddCampaign("slow 1", testsite.Columns{"accounts": "{backup}"})
	site.AddCampaign("slow 2", testsite.Columns{"accounts": "{backup}"})
	site.AddCampaign("quick")
	site.RunUntil(func() bool { return site.Box.Delivered() == 20 })
	if took := site.Clock.Now().Sub(testsite.Start); took > 20*time.Second {
		t.Errorf("the other account's campaign took %v", took)
	}
	site.Run()
	calls := site.Backup.Calls()
	for i := 1; i < len(calls); i++ {
		if gap := calls[i].At.Sub(calls[i-1].At); gap < 10*time.Second {
			t.Fatalf("call %d came %v after the last", i, gap)
		}
	}
	if len(calls) != 20 {
		t.Errorf("%d calls", len(calls))
	}
}

func TestOnePushServicesOutageNeitherHoldsNorLosesTheOthers(t *testing.T) {
	t.Parallel()
	for _, down := range []string{"apns", "fcm"} {
		t.Run(down, func(t *testing.T) {
			t.Parallel()
			site := testsite.New(t, testsite.WithChannels("PUSH_PACE=off", "BATCH_SIZE=40")...)
			site.AddUsers(200)
			site.AddPhonesAndDevices()
			site.Box.OnNote(func(n sandbox.Note) sandbox.Answer {
				if n.Service == down {
					return sandbox.Answer{Status: 503}
				}
				return sandbox.Answer{}
			})
			site.AddCampaign("news", testsite.On("push"))
			site.RunFor(time.Minute)
			if sent := len(site.Box.Notes()); sent != 100 {
				t.Fatalf("the service that is up has %d of its 100", sent)
			}
			site.RunFor(20 * time.Minute)
			site.WantSlack("account default/"+down, "is held")

			site.Box.OnNote(func(sandbox.Note) sandbox.Answer { return sandbox.Answer{} })
			site.Run()
			// As in any outage without a further account, a batch may use up its attempts before the hold.
			if sent := len(site.Box.Notes()); sent < 160 || site.Text(`SELECT sent + failed FROM drumbeat.run_status`) != "200" {
				t.Errorf("%d were sent, and the run is %s", sent, site.Counts("news"))
			}
		})
	}
}

func TestFiftyLikeRefusalsStopARunAndAResumeGoesFurther(t *testing.T) {
	t.Parallel()
	site := testsite.New(t, testsite.WithChannels("SMS_PACE=off", "BATCH_SIZE=20")...)
	site.AddUsers(200)
	site.AddPhonesAndDevices()
	site.Box.OnNote(func(sandbox.Note) sandbox.Answer {
		return sandbox.Answer{Status: 400, Body: `{"code": 21614, "message": "cannot take it", "status": 400}`}
	})
	site.AddCampaign("news", testsite.On("sms"))
	site.Run()
	site.WantCounts("news", "paused failed=40 pending=160")
	site.WantSlack(fmt.Sprintf("for %d people in a row", 60))

	_, err := site.App.Ledger.Runs.Resume(t.Context(), site.RunOf("news"), false)
	site.Check(err)
	site.Run()
	if counts := site.Counts("news"); !strings.HasPrefix(counts, "done") {
		t.Errorf("after a resume it is %s", counts)
	}
}
