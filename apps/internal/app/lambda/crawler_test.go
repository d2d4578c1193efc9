package lambda_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/app/lambda"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func newCrawlingRig(t *testing.T, settings ...string) (*lambdaRig, *testsite.Web) {
	r := newLambdaRig(t, append(settings, "CRAWL_QUEUE_URL="+crawlQueueURL, testsite.AllowLoopback)...)
	web := r.NewWeb()
	web.Page("/terms", "Terms")
	return r, web
}

func (r *lambdaRig) addCheckedCampaign(name, link string) {
	r.T.Helper()
	r.AddCampaign(name, testsite.Columns{"check_links": true, "text_body": "Read " + link})
}

// tickAndWantWakes has the next minute's tick.
func (r *lambdaRig) tickAndWantWakes(want int, when string) {
	r.T.Helper()
	r.Clock.Advance(time.Minute)
	r.tick(r.scheduler)
	if got := r.crawlQueue.Len(); got != want {
		r.T.Fatalf("%s, the crawl queue has %d messages, want %d", when, got, want)
	}
}

func TestLambdaTickWakesTheCrawlerOnlyWhenThereIsWork(t *testing.T) {
	t.Parallel()
	r, web := newCrawlingRig(t)
	r.queueCampaign("unchecked", 1)
	r.tickAndWantWakes(0, "with no source and no check")

	r.Exec(`INSERT INTO drumbeat.sources (name, url, check_every) VALUES ('site', $1, '15 minutes')`, web.URL+"/terms")
	r.tickAndWantWakes(1, "with a new source")
	r.mustDeliver(r.crawlQueue, r.crawler)
	r.tickAndWantWakes(0, "after the baseline")

	r.Clock.Advance(15 * time.Minute)
	r.tickAndWantWakes(1, "when the source is due")
	r.mustDeliver(r.crawlQueue, r.crawler)
	if got, want := web.Asked(), "/robots.txt /terms /terms"; got != want {
		t.Errorf("the site was asked for %q, want %q", got, want)
	}

	r.Exec(`UPDATE drumbeat.sources SET enabled = false`)
	r.Clock.Advance(30 * time.Minute)
	r.tickAndWantWakes(0, "with the source turned off")
}

func TestLambdasCheckARunsLinksBeforeTheySendIt(t *testing.T) {
	t.Parallel()
	r, web := newCrawlingRig(t)
	r.AddUsers(3)
	r.addCheckedCampaign("terms", web.URL+"/terms")
	r.addCheckedCampaign("typo", web.URL+"/trems")

	r.tickAndWantWakes(1, "with two runs to check")
	if asked := web.Asked(); asked != "" || r.Queues[app.ExtractQueue].Len() != 0 {
		t.Fatalf("the scheduler fetched %q and asked for %d snapshots; want it to leave both until the crawler has been", asked, r.Queues[app.ExtractQueue].Len())
	}
	r.mustDeliver(r.crawlQueue, r.crawler)
	r.tickAndWantWakes(0, "after the checks")
	r.mustDeliver(r.Queues[app.ExtractQueue], r.extractor)
	r.mustDeliver(r.Queues["email"], r.sender)
	r.tick(r.scheduler)

	r.WantCounts("terms", "done sent=3")
	r.WantCounts("typo", "paused")
	r.WantOneCopyEach(3)
	r.WantSlack("typo", "1 broken link", web.URL+"/trems", "404")
}

func TestLambdaCrawlerWithTooShortATimeOutSaysSoAndSlackHearsOnce(t *testing.T) {
	t.Parallel()
	r, web := newCrawlingRig(t, "CRAWL_TIMEOUT=1m")
	r.AddUsers(1)
	r.addCheckedCampaign("terms", web.URL+"/terms")
	r.tickAndWantWakes(1, "with a run to check")
	r.tickAndWantWakes(2, "while no crawler has been")

	r.timeout = 75 * time.Second
	for range 5 {
		for range 2 {
			if acknowledged, err := r.deliver(r.crawlQueue, r.crawler); acknowledged || err != nil {
				t.Fatalf("acknowledged is %v and the error %v, want an item failure", acknowledged, err)
			}
		}
		r.Clock.Advance(time.Minute)
	}
	if asked := web.Asked(); asked != "" || !strings.Contains(r.logged(), "set it to DRUMBEAT_CRAWL_TIMEOUT and 90 s") {
		t.Fatalf("the site was asked for %q; want nothing, and the fix in the log", asked)
	}
	if _, ready, _ := r.crawlQueue.Receive(t.Context()); ready {
		t.Fatal("the messages have not gone to the dead letters")
	}
	r.mustDeliver(r.Queues[app.DeadLetterQueue], r.notifier)
	r.mustDeliver(r.Queues[app.DeadLetterQueue], r.notifier)
	r.WantSlack("Dead letter")
	r.WantSlack("from the crawl queue", "A call to the crawler", "The next tick calls it again")

	// The run is not let go unchecked, and its wait counts as a stall.
	r.Clock.Advance(25 * time.Minute)
	r.tickAndWantWakes(1, "after the dead letters")
	r.WantCounts("terms", "extracting")
	if stalled, open := slices.Max(r.metric("Stalled")), slices.Max(r.metric("OpenDeadLetters")); stalled <= 1800 || open != 0 {
		t.Errorf("Stalled reached %v and OpenDeadLetters %v; want over the alarm's 1800, and 0", stalled, open)
	}

	r.timeout = 150 * time.Second
	r.mustDeliver(r.crawlQueue, r.crawler)
	r.tickAndWantWakes(0, "after the check")
	r.mustDeliver(r.Queues[app.ExtractQueue], r.extractor)
	r.WantCounts("terms", "sending pending=1")
}

func TestLambdaCrawlerHandsBackAMessageThatIsNotDrumbeats(t *testing.T) {
	t.Parallel()
	r, _ := newCrawlingRig(t)
	r.Check(r.crawlQueue.Publish(t.Context(), []queue.Message{{Body: "not JSON"}}))

	if acknowledged, err := r.deliver(r.crawlQueue, r.crawler); acknowledged || err != nil {
		t.Fatalf("acknowledged is %v and the error %v, want an item failure", acknowledged, err)
	}
}

func TestLambdaWithoutACrawlQueuePausesOnlyTheRunsThatNeedIt(t *testing.T) {
	t.Parallel()
	r := newLambdaRig(t, testsite.AllowLoopback)
	web := r.NewWeb()
	web.Page("/terms", "Terms")
	r.addCheckedCampaign("checked", web.URL+"/terms")

	r.queueCampaign("plain", 3)

	r.WantCounts("plain", "sending pending=3")
	r.WantCounts("checked", "paused")
	r.WantSlack("checked", "it needs the crawler", "DRUMBEAT_CRAWL_QUEUE_URL is not set", "drumbeat resume")

	r.scheduler = r.newFunction(lambda.Scheduler, "DRUMBEAT_CRAWL_QUEUE_URL="+crawlQueueURL)
	_, err := r.App.Ledger.Runs.Resume(t.Context(), r.RunOf("checked"), false)
	r.Check(err)
	r.tickAndWantWakes(1, "after the fix")
}
