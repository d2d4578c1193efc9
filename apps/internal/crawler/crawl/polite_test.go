package crawl_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// timeline writes each request with the whole seconds since the one before it.
func timeline(hits []testsite.Hit) string {
	var parts []string
	for i, hit := range hits {
		parts = append(parts, fmt.Sprintf("+%d %s", hit.At.Sub(hits[max(i-1, 0)].At)/time.Second, hit.Path))
	}
	return strings.Join(parts, ", ")
}

func TestRobotsAndTheDelayAreObeyed(t *testing.T) {
	r := newRig(t, "CRAWL_DELAY=2s", "CRAWL_CONTACT=ops@example.com")
	slow := r.NewWeb()
	slow.Serve("/robots.txt", "text/plain", "User-agent: *\nDisallow: /\n\nUser-agent: drumbeat\nCrawl-delay: 7\nDisallow: /private\nAllow: /private/open$")
	for _, w := range []*testsite.Web{r.web, slow} {
		w.Page("/", w.URL, "/private/x", "/private/open")
	}
	lines := r.crawl(r.plan(r.web.URL, slow.URL))
	if want := slow.URL + "/private/x 0 refused robots.txt disallows it"; len(lines) != 6 || !strings.Contains(strings.Join(lines, "\n"), want) {
		t.Errorf("got %q, want 6 lines with %q", lines, want)
	}
	quick, slowly := r.web.Hits(), slow.Hits()
	r.want("without robots.txt", timeline(quick), "+0 /robots.txt, +2 /, +2 /private/x, +2 /private/open")
	r.want("with it", timeline(slowly), "+0 /robots.txt, +7 /, +7 /private/open")
	r.want("user agent", quick[1].Header.Get("User-Agent"), "Drumbeat/1.0 (+ops@example.com)")
	if took := r.Clock.Now().Sub(testsite.Start); took > 15*time.Second {
		t.Errorf("it took %v, so one host waited for the other", took)
	}
}

func TestTroubleIsRetriedWhenTheHostSays(t *testing.T) {
	r := newRig(t)
	var calls atomic.Int32
	r.web.Page("/", "Home", "/busy", "/down", "/last")
	r.web.Answer("/down", 500)
	r.web.Handle("/busy", func(w http.ResponseWriter, _ *http.Request) {
		switch calls.Add(1) {
		case 1:
			w.Header().Set("Retry-After", "9")
			w.WriteHeader(http.StatusTooManyRequests)
		case 2:
			w.Header().Set("Retry-After", r.Clock.Now().Add(13*time.Second).Format(http.TimeFormat))
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			_, _ = fmt.Fprint(w, "<html>Ready")
		}
	})
	r.wantLines(r.crawl(r.plan(r.web.URL)), "/ 200", "/busy 200 fetched", "/down 500 failed it answers 500", "/last 404")
	r.want("requests", timeline(r.web.Hits()), "+0 /robots.txt, +1 /, +1 /busy, +9 /busy, +13 /busy, +1 /down, +2 /down, +4 /down, +1 /last")
}

func TestLongRetryAfterLeavesTheCrawlForLater(t *testing.T) {
	r := newRig(t)
	r.web.Page("/", "Home", "/a")
	r.web.Answer("/a", 429, "Retry-After", "3600")
	for range 2 {
		if _, _, err := r.try(t.Context(), r.plan(r.web.URL)); err == nil || !strings.Contains(err.Error(), "left alone until 2027-01-05 10:00:02 UTC") {
			t.Fatalf("got %v, want an error that says when to go on", err)
		}
	}
	r.web.Page("/a", "A")
	r.Clock.Advance(time.Hour)
	r.wantLines(r.crawl(r.plan(r.web.URL)), "/ 200 fetched", "/a 200 fetched")
	r.want("requests", r.web.Asked(), "/robots.txt / /a /a")
}

func TestRobotsFileThatIsNotSimplyThere(t *testing.T) {
	r := newRig(t)
	elsewhere := r.NewWeb()
	elsewhere.Serve("/rules", "text/plain", "User-agent: *\nDisallow: /")
	for _, c := range []struct {
		status         int
		location, want string
		requests       int
	}{
		{403, "", "200 fetched", 2},
		{503, "", "0 failed its site seems to be down", 3},
		{302, "http://gone.invalid/robots.txt", "0 refused robots.txt cannot be read", 1},
		{429, "", "0 refused robots.txt cannot be read", 3},
		{301, elsewhere.URL + "/rules", "0 refused robots.txt disallows it", 1},
		{302, "/robots.txt", "200 fetched", 7},
	} {
		w := r.NewWeb()
		w.Page("/", "Home")
		w.Answer("/robots.txt", c.status, "Location", c.location)
		r.wantLines(r.crawl(r.plan(w.URL)), w.URL+"/ "+c.want)
		r.want(fmt.Sprint("requests after ", c.status), fmt.Sprint(len(w.Hits())), fmt.Sprint(c.requests))
	}
	r.want("requests to the other host", elsewhere.Asked(), "/rules")

	r.web.Page("/", "Home", "/closed")
	r.web.Serve("/robots.txt", "text/html", "User-agent: *\nDisallow: /closed")
	r.crawl(r.plan(r.web.URL))
	r.web.Answer("/robots.txt", 500)
	r.wantLines(r.crawl(r.plan(r.web.URL)), "/ 304", "/closed 0 refused robots.txt disallows it")
}

func TestHostKeepsItsDelayWhenAnothersRobotsFileLeadsThere(t *testing.T) {
	r := newRig(t)
	slow := r.NewWeb()
	slow.Serve("/robots.txt", "text/plain", "User-agent: *\nCrawl-delay: 9")
	r.web.Answer("/robots.txt", 301, "Location", slow.URL+"/rules")
	for _, start := range []string{slow.URL, r.web.URL, slow.URL} {
		r.crawl(r.plan(start))
	}
	r.want("requests", timeline(slow.Hits()), "+0 /robots.txt, +9 /, +9 /rules, +9 /robots.txt, +9 /")
}

func TestStoppedCrawlGoesOnAtOnce(t *testing.T) {
	r := newRig(t)
	ctx, stop := context.WithCancel(t.Context())
	r.web.Page("/", "Home", "/a", "/b")
	r.web.Handle("/a", func(_ http.ResponseWriter, request *http.Request) {
		stop()
		<-request.Context().Done()
	})
	if _, _, err := r.try(ctx, r.plan(r.web.URL)); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want it cancelled", err)
	}
	r.web.Page("/a", "A")
	r.Restart()
	r.wantLines(r.crawl(r.plan(r.web.URL)), "/ 200 fetched", "/a 200 fetched", "/b 404")
	r.want("requests", timeline(r.web.Hits()), "+0 /robots.txt, +1 /, +1 /a, +2 /a, +1 /b")
}

func TestPageThatCannotBeRecordedIsGivenUp(t *testing.T) {
	r := newRig(t)
	r.Exec(`ALTER TABLE drumbeat.pages ADD CHECK (title <> 'Poison')`)
	r.web.Page("/poison", "Poison")
	plan := r.plan(r.web.URL+"/poison", r.web.URL+"/good")
	for range 6 {
		if _, _, err := r.try(t.Context(), plan); err == nil {
			t.Fatal("it was recorded")
		}
	}
	r.wantLines(r.crawl(plan), "/poison 0 failed the crawler stopped 6 times", "/good 404")
}

func TestPageThatKeepsKillingItsWorkerIsGivenUp(t *testing.T) {
	r := newRig(t)
	plan := r.plan(r.web.URL+"/poison", r.web.URL+"/good")
	plan.Purpose, plan.Key = frontier.ForPages, plan.OwnKey()
	f := r.frontier()
	crawl, err := f.Open(t.Context(), plan)
	r.Check(err)
	for range 6 {
		_, err := f.Claim(t.Context(), crawl.ID, 1, time.Second)
		r.Check(err)
		r.Clock.Advance(time.Second)
	}
	r.wantLines(r.crawl(plan), "/poison 0 failed the crawler stopped 6 times", "/good 404")
}
