package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestThreeProcessesShareACrawlPolitely(t *testing.T) {
	t.Parallel()
	h := newSite(t, crawling...).newHosts("/0")
	// Each may have one turn in hand, so once every host is held, all three are at work.
	var all []*process
	for range hostCount {
		all = append(all, h.crawl("CRAWL_CONCURRENCY=1"))
	}
	h.awaitHeld(hostCount)
	h.release()
	for _, p := range all {
		h.wantListed(p)
	}

	requests := h.wantFetched(1)
	for i := 1; i < len(requests); i++ {
		before, r := requests[i-1], requests[i]
		// Two at once would have a gap under zero.
		if gap := r.began.Sub(before.ended); r.host == before.host && gap < crawlDelay {
			t.Errorf("%s%s began %v after %s had ended, want at least %v", r.host, r.path, gap, before.path, crawlDelay)
		}
	}
}

func TestAKilledCrawlGoesOnAndRefetchesOnlyWhatWasInFlight(t *testing.T) {
	t.Parallel()
	s := newSite(t, crawling...)
	h := s.newHosts("/3")
	first := h.crawl()
	h.awaitHeld(hostCount)
	first.kill()
	h.release()

	if held := s.Text(`SELECT count(*) FROM drumbeat.hosts WHERE ready_at > now() + interval '1 second'`); held != "3" {
		t.Fatalf("%s hosts are left to the killed process, want all 3", held)
	}
	// Its turns lapse after the time-out and five seconds. This stands in for that wait.
	s.Exec(`UPDATE drumbeat.hosts SET ready_at = now()`)
	h.wantListed(h.crawl())
	h.wantFetched(2)
}

func TestAnInterruptedCrawlGivesItsTurnsBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, crawling...)
	h := s.newHosts("/3")
	// A turn that was kept would then be plain to see for a minute.
	first := h.crawl("CRAWL_TIMEOUT=1m")
	h.awaitHeld(hostCount)
	first.signal(os.Interrupt)
	first.wantExit(1).wantOutput("To go on with this crawl, run the same command.")
	h.release()

	if kept := s.Text(`SELECT count(*) FROM drumbeat.hosts WHERE ready_at > now() + interval '1 second'`); kept != "0" {
		t.Fatalf("it kept its turn at %s hosts", kept)
	}
	if blamed := s.Text(`SELECT count(*) FROM drumbeat.pages WHERE attempts > 0 OR claims > 0`); blamed != "0" {
		t.Errorf("the stop counts against %s pages", blamed)
	}
	h.wantListed(h.crawl())
	h.wantFetched(2)
}

func TestAFeedsNewEntryIsMailedAsADigest(t *testing.T) {
	t.Parallel()
	s := newSite(t, crawling...)
	s.AddUsers(2)
	blog := s.NewWeb()
	publish := func(items string) {
		blog.Serve("/feed.xml", "application/rss+xml", `<rss version="2.0"><channel><title>Blog</title>`+items+`</channel></rss>`)
	}
	const old = `<item><title>Old times</title><link>/old</link></item>`
	publish(old)
	s.Exec(`INSERT INTO drumbeat.sources (name, url) VALUES ('blog', $1)`, blog.URL+"/feed.xml")
	s.AddCampaign("weekly", testsite.Columns{"source": "blog", "send_at": nil, "text_body": "New:\n{{ digest }}"})

	s.serveUntilIdle().wantExit(0)
	if status := s.Text(`SELECT format('%s %s', baseline_at IS NOT NULL, news) FROM drumbeat.source_status`); status != "t 0" {
		t.Fatalf("the source's baseline and news are %q, want one and none", status)
	}
	s.wantOneCopyEach(0)

	publish(`<item><title>Fresh drums</title><link>/fresh</link><description>They have come.</description></item>` + old)
	s.start("start", "weekly").wantExit(0)
	s.serveUntilIdle().wantExit(0)
	s.WantCounts("weekly", "done sent=2")
	s.wantOneCopyEach(2)
	for _, m := range s.box.Messages() {
		for text, want := range map[string]bool{"Fresh drums": true, blog.URL + "/fresh": true, "They have come.": true, "Old times": false} {
			if strings.Contains(m.Text, text) != want {
				t.Errorf("whether the digest has %q should be %t:\n%s", text, want, m.Text)
			}
		}
	}
}
