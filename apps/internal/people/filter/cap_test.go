package filter_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/filter"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func cappedSite(t *testing.T, limit string) *testsite.Site {
	t.Parallel()
	site := testsite.New(t, "REDIS_URL="+testenv.Redis(t).URL, "FREQUENCY_CAP="+limit)
	site.AddUsers(2)
	return site
}

func TestTheCapSlidesAndSparesServiceNotices(t *testing.T) {
	site := cappedSite(t, "2/24h")
	site.Mail("terms", testsite.Columns{"topic": "service"})
	site.Mail("one", testsite.Columns{"audience_sql": "SELECT 1"})
	site.Clock.Advance(12 * time.Hour)
	site.Mail("two")
	site.Mail("three")
	site.WantOutcomes("three", "frequency_cap", "accepted")
	site.Mail("more terms", testsite.Columns{"topic": "service"})
	site.WantOutcomes("more terms", "accepted", "accepted")
	site.Clock.Advance(12 * time.Hour)
	site.Mail("four")
	site.WantOutcomes("four", "accepted", "frequency_cap")
}

func TestOnlyAMessageThatMayHaveGoneCountsAndOnlyOnce(t *testing.T) {
	site := cappedSite(t, "2/24h")
	site.AddCampaign("planned", testsite.Columns{"send_at": nil})
	_, err := site.App.Operator.Plan(t.Context(), "planned", func(int64) {}, func(message.Content) (crawl.Findings, error) { return nil, nil })
	site.Check(err)

	script := []int{503, 503, 503, 500, 429, 500}
	site.Box.OnSend(func(sandbox.Call) (answer sandbox.Answer) {
		if len(script) > 0 {
			answer.Status, script = script[0], script[1:]
		}
		return answer
	})
	site.Mail("fails")
	site.WantCounts("fails", "done failed=2")
	site.Mail("retried")
	site.WantCounts("retried", "done sent=2")
	site.Mail("second")
	site.WantCounts("second", "done sent=2")
	site.Mail("third")
	site.WantCounts("third", "done skipped=2")
}

func TestSendersAtOnceNeverPassTheCap(t *testing.T) {
	site := cappedSite(t, "3/1h")
	quota := site.Email().Sender.Screener.Quota
	batch := func(run int64, channel string) filter.Batch {
		return filter.Batch{RunID: run, Channel: channel, Topic: "news", Recipients: []message.Recipient{{Person: message.Pseudonym{1}}, {Person: message.Pseudonym{2}}}}
	}
	var taken atomic.Int64
	var senders sync.WaitGroup
	for run := range int64(30) {
		senders.Go(func() {
			decisions, err := quota.Take(t.Context(), batch(run+1, "email"), fmt.Sprint("call", run))
			if err != nil {
				t.Error(err)
			} else if decisions == nil {
				taken.Add(1)
			}
		})
	}
	if senders.Wait(); taken.Load() != 3 {
		t.Errorf("%d of 30 runs got a place", taken.Load())
	}

	// A second sender of one batch loses the claim, and gives back its own place alone.
	for i, call := range []string{"winner", "loser", "other", "another"} {
		if decisions, err := quota.Take(t.Context(), batch(int64(max(i, 1)), "push"), call); decisions != nil || err != nil {
			t.Fatalf("%s on another channel: %v, %v", call, decisions, err)
		}
	}
	site.Check(quota.GiveBack(t.Context(), batch(1, "push"), "loser"))
	if decisions, err := quota.Apply(t.Context(), batch(9, "push")); len(decisions) != 2 || err != nil {
		t.Errorf("the winner's place went too: %v, %v", decisions, err)
	}
}

func TestACapNeedsRedis(t *testing.T) {
	_, err := app.Open(t.Context(), app.Options{Environ: testsite.Environ("postgres://127.0.0.1:1/x", "http://127.0.0.1:0", "FREQUENCY_CAP=3/24h")})
	if err == nil || !strings.Contains(err.Error(), "set DRUMBEAT_REDIS_URL") {
		t.Errorf("it starts with %v", err)
	}
}
