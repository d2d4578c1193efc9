package send_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func saying(status int, message string) sandbox.Answer {
	return sandbox.Answer{Status: status, Body: fmt.Sprintf(`{"message": %q}`, message)}
}

// answerWhere gives the answer to the calls that match, and accepts the rest.
func answerWhere(site *testsite.Site, answer sandbox.Answer, matches func(sandbox.Call) bool) {
	site.Box.OnSend(func(call sandbox.Call) sandbox.Answer {
		if matches(call) {
			return answer
		}
		return sandbox.Answer{}
	})
}

func holding(address string) func(sandbox.Call) bool {
	return func(call sandbox.Call) bool { return slices.Contains(call.To, address) }
}

// numbered matches the calls with these numbers, from 1.
func numbered(site *testsite.Site, numbers ...int) func(sandbox.Call) bool {
	return func(sandbox.Call) bool { return slices.Contains(numbers, len(site.Box.Calls())+1) }
}

func always(sandbox.Call) bool { return true }

func callsWhere(site *testsite.Site, matches func(sandbox.Call) bool) []sandbox.Call {
	return slices.DeleteFunc(site.Box.Calls(), func(call sandbox.Call) bool { return !matches(call) })
}

func wantApart(t *testing.T, calls []sandbox.Call, least time.Duration) {
	t.Helper()
	for i := 1; i < len(calls); i++ {
		if gap := calls[i].At.Sub(calls[i-1].At); gap < least {
			t.Errorf("call %d came %v after the one before, want at least %v", i+1, gap, least)
		}
	}
}

func redrive(site *testsite.Site, campaign string, unknownToo, dryRun bool) ledger.Redriven {
	site.T.Helper()
	r, err := site.App.Ledger.Runs.Redrive(site.T.Context(), site.RunOf(campaign), ledger.RedriveOptions{Unknown: unknownToo, DryRun: dryRun})
	site.Check(err)
	return r
}

func withCampaign(t *testing.T, users int, settings ...string) *testsite.Site {
	t.Helper()
	site := testsite.New(t, settings...)
	site.AddUsers(users)
	site.AddCampaign("terms")
	return site
}

func TestFailingBatchHasThreeAttemptsAndRedriveMailsItAlone(t *testing.T) {
	t.Parallel()
	site := withCampaign(t, 30, "BATCH_SIZE=10")
	answerWhere(site, saying(503, "Down for repairs"), holding("user15@example.com"))
	site.Run()

	site.WantCounts("terms", "done sent=20 failed=10")
	attempts := callsWhere(site, holding("user15@example.com"))
	wantEqual(t, "the number of attempts", len(attempts), 3)
	wantApart(t, attempts, 3*time.Minute)
	wantEqual(t, "user 15's outcome", site.Outcomes("terms")["15"], "failed Mailgun answered 503: Down for repairs")
	site.WantSlack("Dead letter from the email queue (receive count 6)", `"terms" (run 1)`, "batch 2", "Down for repairs", "drumbeat redrive --run 1")

	site.Box.OnSend(nil)
	wantEqual(t, "the dry run", redrive(site, "terms", false, true), ledger.Redriven{Failed: 10})
	site.WantCounts("terms", "done sent=20 failed=10")
	wantEqual(t, "the redrive", redrive(site, "terms", false, false), ledger.Redriven{Failed: 10})
	wantEqual(t, "a second redrive", redrive(site, "terms", false, false), ledger.Redriven{})
	site.Run()
	site.WantCounts("terms", "done sent=30")
	site.WantOneCopyEach(30)
	wantEqual(t, "open dead letters", site.Text(`SELECT count(*) FROM drumbeat.dead_letters WHERE closed_at IS NULL`), "0")
}

func TestThrottlingWaitsAndCostsNoAttempt(t *testing.T) {
	t.Parallel()
	site := withCampaign(t, 10, "MAX_ATTEMPTS=1", "CONCURRENCY=2", "BATCH_SIZE=5")
	site.Box.OnSend(func(sandbox.Call) sandbox.Answer {
		if len(site.Box.Calls()) >= 4 {
			return sandbox.Answer{}
		}
		wantEqual(t, "sent, meanwhile", site.Text(`SELECT sent FROM drumbeat.run_status`), "0")
		return sandbox.Answer{Status: 429, Header: http.Header{"Retry-After": {"2"}}}
	})
	site.Run()

	site.WantCounts("terms", "done sent=10")
	wantApart(t, site.Box.Calls()[:5], 2*time.Second)
	wantEqual(t, "the number of Slack posts", len(site.Box.SlackPosts()), 1)
}

func TestCallsShrinkOnProbationAndGrowAgain(t *testing.T) {
	t.Parallel()
	for name, refusal := range map[string]sandbox.Answer{
		"420": saying(420, "Domain mg.example.com is not allowed to send: recipient limit exceeded"),
		"403": saying(403, "Domain mg.example.com is not allowed to send large batches yet"),
		"400": saying(400, "Only 100 recipients per request is allowed on probation"),
		"413": {Status: 413},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := withCampaign(t, 250, "MAX_ATTEMPTS=1")
			answerWhere(site, refusal, func(call sandbox.Call) bool { return len(call.To) > 100 })
			site.Run()
			site.WantCounts("terms", "done sent=250")
			site.WantOneCopyEach(250)
			site.WantSlack("smaller calls")

			site.Box.OnSend(nil)
			site.Clock.Advance(time.Hour)
			site.AddCampaign("later")
			site.Run()
			calls := site.Box.Calls()
			wantEqual(t, "the size of a call an hour later", len(calls[len(calls)-1].To), 250)
		})
	}
}

func TestRefusedAddressFailsAlone(t *testing.T) {
	t.Parallel()
	site := withCampaign(t, 1000)
	answerWhere(site, saying(400, "'to' parameter is not a valid address. please check documentation"), holding("user618@example.com"))
	site.Run()

	site.WantCounts("terms", "done sent=999 failed=1")
	site.WantOneCopyEach(999)
	wantEqual(t, "copies to the refused address", site.Box.Copies()["user618@example.com"], 0)
	if calls := len(site.Box.Calls()); calls > 14 {
		t.Errorf("the bisection took %d calls", calls)
	}
}

func TestRefusedSenderPausesOnlyItsCampaign(t *testing.T) {
	t.Parallel()
	site := withCampaign(t, 30, "BATCH_SIZE=10")
	site.AddCampaign("bad", columns{"from_address": "nobody@elsewhere.example"})
	answerWhere(site, saying(400, "from parameter is not a valid address"), func(call sandbox.Call) bool { return call.From == "nobody@elsewhere.example" })
	site.Run()

	site.WantCounts("terms", "done sent=30")
	site.WantCounts("bad", "paused pending=30")
	site.WantOneCopyEach(30)
	wantEqual(t, "the detail", site.Detail("bad"), "the provider refused the message: Mailgun answered 400: from parameter is not a valid address")
	site.WantSlack(`"bad"`, "is paused", "from parameter", "drumbeat resume bad")
}

func TestOutageOfAnyLengthFailsAtMostTwoBatchesAGroup(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		groups int
		answer sandbox.Answer
	}{
		{"503", 1, sandbox.Answer{Status: 503}},
		{"no connection", 3, sandbox.Answer{Unreachable: true}},
		{"500", 2, sandbox.Answer{Status: 500}},
		{"lost answers", 1, sandbox.Answer{HangUp: true}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			site := withCampaign(t, 100, "BATCH_SIZE=5", fmt.Sprint("CONCURRENCY=", c.groups))
			answerWhere(site, c.answer, func(sandbox.Call) bool { return len(site.Box.Calls()) >= 2 })
			site.RunFor(65 * time.Minute)
			probes := callsWhere(site, func(call sandbox.Call) bool { return call.At.After(testsite.Start.Add(30 * time.Minute)) })
			wantApart(t, probes, 3*time.Minute)
			if len(probes) < 10 || slices.ContainsFunc(probes, func(call sandbox.Call) bool { return len(call.To) != 1 }) {
				t.Errorf("a held lane made %d calls in 35 minutes, want one recipient every retry delay", len(probes))
			}
			site.WantSlack("lane is held", "outage")

			site.Box.OnSend(nil)
			site.Run()
			failed := 100 - site.Box.Delivered()
			if failed > 2*5*c.groups {
				t.Fatalf("%d people were not mailed: %s", failed, site.Counts("terms"))
			}
			wantEqual(t, "the redrive", redrive(site, "terms", false, false), ledger.Redriven{Failed: int64(failed)})
			site.Run()
			site.WantOneCopyEach(100)
		})
	}
}

func TestAccountFaultHoldsTheLaneAndEndsByItself(t *testing.T) {
	t.Parallel()
	site := withCampaign(t, 30, "BATCH_SIZE=10", "MAX_ATTEMPTS=1", "MAILGUN_API_KEY=a-revoked-key")
	site.RunFor(20 * time.Minute)
	site.WantCounts("terms", "sending pending=30")
	site.WantSlack("lane is held", "refuses the account", "401")
	wantEqual(t, "the detail", site.Detail("terms"), "the lane is held: Mailgun answered 401: Forbidden")

	site.Restart("MAILGUN_API_KEY=" + sandbox.DefaultAPIKey)
	site.Run()
	site.WantCounts("terms", "done sent=30")
	site.WantOneCopyEach(30)
}

func TestSweepFindsWhatAQueueLost(t *testing.T) {
	t.Parallel()
	site := withCampaign(t, 30, "BATCH_SIZE=10")
	site.Tick()
	for range 3 {
		delivery, _, _ := site.Queues["email"].Receive(t.Context())
		site.Check(site.Queues["email"].Delete(t.Context(), delivery.Receipt))
	}
	wantEqual(t, "messages left", site.Queues["email"].Len(), 0)
	site.Run()
	site.WantCounts("terms", "done sent=30")
	site.WantOneCopyEach(30)
}
