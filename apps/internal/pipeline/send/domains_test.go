package send_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// checkDomainPace returns when the last call to the domain began, and the last to anyone else, from the start.
func checkDomainPace(t *testing.T, site *testsite.Site, most int, each time.Duration) (domainEnds, othersEnd time.Duration) {
	t.Helper()
	var next time.Time
	for _, call := range site.Box.Calls() {
		n := strings.Count(strings.ToLower(strings.Join(call.To, " ")), "naver.com")
		if n < len(call.To) {
			othersEnd = call.At.Sub(testsite.Start)
		}
		if n == 0 {
			continue
		}
		if n > most || call.At.Before(next) {
			t.Fatalf("a call to %d at the domain came at %v; the next was due at %v", n, call.At, next)
		}
		next, domainEnds = call.At.Add(time.Duration(n)*each), call.At.Sub(testsite.Start)
	}
	return domainEnds, othersEnd
}

func TestASlowDomainDelaysOnlyItsOwnRecipients(t *testing.T) {
	for name, tick := range map[string]time.Duration{"in one process": time.Second, "on AWS": time.Minute} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := testsite.New(t, "BATCH_SIZE=12", "PACE=12/3s", "DOMAIN_PACE=naver.com=3/9s")
			site.AddUsers(120)
			site.Exec(`UPDATE users SET email = 'u' || id || CASE id % 2 WHEN 0 THEN '@Naver.com' ELSE '@mail.naver.com' END WHERE id % 3 = 0`)
			site.AddCampaign("urgent", testsite.Columns{"priority": 1, "audience_sql": "SELECT id FROM users WHERE id <= 60"})
			site.AddCampaign("other", testsite.Columns{"audience_sql": "SELECT id FROM users WHERE id > 60"})
			platform := site.App.InProcess(site.Queues)
			platform.Tick, platform.LostAfter = tick, 5*time.Minute
			var err error
			site.Steps, err = site.App.Steps(t.Context(), platform)
			site.Check(err)
			for next := testsite.Start; site.Box.Delivered() < 120 && next.Sub(testsite.Start) < time.Hour; {
				if !site.Clock.Now().Before(next) {
					site.Tick()
					next = site.Clock.Now().Add(tick)
				}
				if !site.Send() {
					site.Clock.Advance(next.Sub(site.Clock.Now()))
				}
			}
			site.WantOneCopyEach(120)
			// 40 people take 120 s at the domain's pace, and all 120 take 30 s at the lane's.
			if domain, others := checkDomainPace(t, site, 3, 3*time.Second); others > 30*time.Second || domain > 125*time.Second+tick {
				t.Errorf("the domain took %v, and the others %v", domain, others)
			}
		})
	}
}

func TestADomainsPaceBindsEveryProcessAndEndsWithItsSetting(t *testing.T) {
	t.Parallel()
	site := testsite.New(t, "BATCH_SIZE=4", "PACE=off", "CONCURRENCY=2", "DOMAIN_PACE=naver.com=4/1h")
	site.AddUsers(8)
	site.Exec(`UPDATE users SET email = 'u' || id || '@naver.com'`)
	site.AddCampaign("news")
	site.Tick()

	// The second sender reads its batch, and is then overtaken by the first's call.
	first, _, _ := site.Queues["email"].Receive(t.Context())
	second, _, _ := site.Queues["email"].Receive(t.Context())
	other := site.NewProcess(app.Options{Clock: &interrupted{Clock: site.Clock, once: func() { site.Check(site.Email().Sender.Handle(t.Context(), first)) }}})
	site.Check(other.Email().Sender.Handle(t.Context(), second))
	site.WantCounts("news", "sending sent=4 pending=4")
	if got := site.Outcomes("news")["8"]; got != "pending domain_pace" {
		t.Errorf("user 8 is %s", got)
	}

	site.Restart("DOMAIN_PACE=")
	site.RunFor(5 * time.Second)
	site.WantCounts("news", "done sent=8")
}

func TestADomainsBatchDoesNotGiveWayToARetryInAnotherGroup(t *testing.T) {
	t.Parallel()
	site := testsite.New(t, "BATCH_SIZE=3", "PACE=off", "CONCURRENCY=2", "DOMAIN_PACE=naver.com=1/2s")
	site.AddUsers(6)
	site.Exec(`UPDATE users SET email = id || '@naver.com' WHERE id > 3`)
	site.Box.OnSend(func(call sandbox.Call) sandbox.Answer {
		if len(call.To) == 3 {
			return sandbox.Answer{Status: 503}
		}
		return sandbox.Answer{}
	})
	site.AddCampaign("news")
	for range 10 {
		site.Tick()
		site.Send()
	}
	site.WantOneCopyEach(3)
}

// interrupted does something during its first sleep, which for a sender is just before the claim.
type interrupted struct {
	clock.Clock
	once func()
}

func (c *interrupted) Sleep(ctx context.Context, d time.Duration) error {
	if do := c.once; do != nil {
		c.once = nil
		do()
	}
	return c.Clock.Sleep(ctx, d)
}
