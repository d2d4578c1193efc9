package crawl_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestCheckJudgesEachKindOfLink(t *testing.T) {
	r := newRig(t, "PUBLIC_URL=http://mail.test")
	shy, down, held, outage, shut := r.NewWeb(), r.NewWeb(), r.NewWeb(), r.NewWeb(), r.NewWeb()
	shut.Answer("*", 503, "Retry-After", "600")
	outage.Answer("*", 503)
	closed := httptest.NewServer(nil)
	closed.Close()
	shy.Serve("/robots.txt", "text/plain", "User-agent: *\nDisallow: /")
	down.Answer("/", 503, "Retry-After", "3600")
	held.Answer("/", 429, "Retry-After", "3600")
	r.web.Page("/ok?utm_source=mail&a=1", "OK", "/not-followed")
	r.web.Serve("/logo.png", "image/png", "PNG")
	r.web.Answer("/moved", 301, "Location", "/ok?utm_source=mail&a=1")
	r.web.Answer("/sort?b=1&a=2", 301, "Location", "?a=2&b=1")
	r.web.Page("/sort?a=2&b=1", "Sorted")
	r.web.Answer("/stale", 302, "Location", "/gone")
	r.web.Answer("/loop", 302, "Location", "/loop2")
	r.web.Answer("/loop2", 302, "Location", "/loop")
	r.web.Answer("/click", 302, "Location", "/unsubscribe?id=1")
	r.web.Answer("/app", 302, "Location", "shop://item/1")
	r.web.Answer("/error", 500)
	r.web.Answer("/guarded", 403)

	var html strings.Builder
	var want []string
	for _, c := range [][2]string{
		{"/ok?utm_source=mail&a=1#top", "works"}, {"/moved", "works"}, {"/sort?b=1&a=2", "works"}, {outage.URL, "broken its site seems to be down"},
		{"/gone", "broken it answers 404"}, {"/stale", "broken it leads to /gone, where it answers 404"}, {"/error", "broken it answers 500"},
		{"/loop", "broken its redirects go round"}, {closed.URL, "broken"}, {"https://typo.invalid/", "broken"}, {down.URL, "broken its site says that it is down"},
		{down.URL + "/next", "broken its site says"}, {shut.URL, "broken its site says"},
		{"www.example.com", "broken it leads nowhere"}, {"htps://example.com", "broken it leads nowhere"}, {"https://exa mple.com/", "broken"},
		{"/guarded", "unchecked it answers 403"}, {shy.URL + "/gone", "unchecked robots.txt disallows it"},
		{held.URL, "unchecked it answers 429"}, {held.URL + "/next", "unchecked its turn did not come"},
		{"/u?name={{ name }}", "unchecked it has a variable"}, {"/opt-out", "unchecked it is an unsubscribe link"},
		{"{{ unsubscribe_url }}", "unchecked it is an unsubscribe link"}, {"http://mail.test/u/abc", "unchecked it is an unsubscribe link"},
		{"/click", "unchecked it redirects to an unsubscribe link"}, {"/app", "unchecked it redirects"}, {"mailto:help@example.com", "unchecked"},
		{"#", "unchecked it leads nowhere"},
	} {
		link := c[0]
		if strings.HasPrefix(link, "/") {
			link = r.web.URL + link
		}
		fmt.Fprintf(&html, `<p><a href="%s">Read more</a></p>`, link)
		want = append(want, c[0]+" "+c[1])
	}
	content := message.Content{HTML: html.String(), Translations: map[string]message.Content{
		"ko": {HTML: `<img src="` + r.web.URL + `/logo.png"><img src="` + r.web.URL + `/ko.png">`},
	}}
	findings, err := r.App.Crawler.Check(t.Context(), content, func(frontier.Crawl, []frontier.Page) error { return nil })
	r.Check(err)
	var lines []string
	for _, f := range findings {
		lines = append(lines, r.short(fmt.Sprint(f.URL, " ", f.Verdict, " ", f.Reason)))
	}
	r.wantLines(lines, append(want, "/logo.png works", "/ko.png broken it answers 404")...)
	r.want("requests", r.web.Asked(),
		"/robots.txt /ok?utm_source=mail&a=1 /moved /ok?utm_source=mail&a=1 /sort?b=1&a=2 /sort?a=2&b=1 /gone /stale /gone "+
			"/error /error /error /loop /loop2 /guarded /click /app /logo.png /ko.png")
	r.want("requests to the site that refuses robots", shy.Asked(), "/robots.txt")
	r.want("what the check left", r.Text(`SELECT count(*) FROM drumbeat.pages`), "0")
}

func TestALinkThatNeedsABrowserIsNotCalledBroken(t *testing.T) {
	r := newRig(t)
	r.web.Handle("/app", func(out http.ResponseWriter, request *http.Request) {
		if !strings.HasPrefix(request.Header.Get("Accept"), "text/html") {
			http.NotFound(out, request)
		}
	})
	r.web.Answer("/self", 302, "Location", "/self", "Set-Cookie", "seen=1")
	r.web.Answer("/set", 302, "Location", "/test", "Set-Cookie", "seen=1")
	r.web.Answer("/test", 302, "Location", "/set")
	findings, err := r.App.Crawler.Check(t.Context(), message.Content{Text: fmt.Sprintf("%s/app %[1]s/self %[1]s/set", r.web.URL)},
		func(frontier.Crawl, []frontier.Page) error { return nil })
	r.Check(err)
	r.want("the findings", findings.Summary(), "3 links: 1 working, 0 broken, 2 unchecked")
}

func (r rig) resume(campaign string) {
	r.T.Helper()
	_, err := r.App.Ledger.Runs.Resume(r.T.Context(), r.RunOf(campaign), false)
	r.Check(err)
}

func TestBrokenLinkStopsARunBeforeAnyoneIsMailed(t *testing.T) {
	r := newRig(t)
	r.AddUsers(3)
	body := testsite.Columns{"text_body": "See " + r.web.URL + "/logo@2x.png"}
	r.AddCampaign("unasked", body)
	r.Run()
	r.WantCounts("unasked", "done sent=3")
	r.want("requests for a campaign that did not ask", r.web.Asked(), "")

	r.AddCampaign("sale", body, testsite.Columns{"check_links": true})
	r.AddCampaign("regardless", body, testsite.Columns{"check_links": true})
	r.Run()
	r.WantCounts("sale", "paused")
	r.want("detail", r.short(r.Detail("sale")), "it has 1 broken link: /logo@2x.png (it answers 404 Not Found)")
	r.WantSlack(`"sale"`, r.web.URL+"/logo@2x.png", "drumbeat resume --run 2")

	r.resume("sale")
	r.Exec(`UPDATE drumbeat.campaigns SET check_links = false WHERE name = 'regardless'`)
	r.resume("regardless")
	r.Run()
	r.WantCounts("sale", "paused")
	r.WantCounts("regardless", "done sent=3")

	r.web.Serve("/logo@2x.png", "image/png", "PNG")
	r.resume("sale")
	r.Run()
	r.WantCounts("sale", "done sent=3")
	r.Tick()
	r.want("checks left", r.Text(`SELECT count(*) FROM drumbeat.crawls`), "0")
}

func TestLinkThatDiesPausesTheRun(t *testing.T) {
	r := newRig(t, "PACE=1/1m")
	r.AddUsers(30)
	r.web.Page("/sale", "Sale")
	r.AddCampaign("sale", testsite.Columns{"text_body": r.web.URL + "/sale", "check_links": true, "check_links_every": "5 minutes"})
	r.RunFor(8 * time.Minute)
	r.want("requests in 8 minutes", r.web.Asked(), "/robots.txt /sale /sale")

	// The copy of robots.txt is a day's, so a site that is down altogether is still asked.
	r.web.Answer("/robots.txt", 500)
	r.web.Answer("/sale", 500)
	r.Run()
	sent := r.Box.Stats().Addresses
	if r.WantCounts("sale", fmt.Sprintf("paused sent=%d pending=%d", sent, 30-sent)); sent < 10 || sent > 16 {
		t.Errorf("%d were mailed before the pause, want about 10 minutes' worth", sent)
	}
	r.WantSlack("is paused", "/sale (it answers 500")

	// An edit is checked before anyone else is mailed, though batches are still queued.
	r.Exec(`UPDATE drumbeat.campaigns SET text_body = $1`, r.web.URL+"/typo")
	r.resume("sale")
	r.Send()
	r.Run()
	r.WantCounts("sale", fmt.Sprintf("paused sent=%d pending=%d", sent, 30-sent))

	r.web.Page("/typo", "Sale")
	r.resume("sale")
	r.Run()
	r.WantCounts("sale", "done sent=30")
	r.WantOneCopyEach(30)
}

func TestRedriveChecksTheLinksFirst(t *testing.T) {
	r := newRig(t, "MAX_ATTEMPTS=1")
	r.AddUsers(1)
	r.web.Page("/sale", "Sale")
	r.Box.OnSend(func(sandbox.Call) sandbox.Answer { return sandbox.Answer{Status: 503} })
	r.AddCampaign("sale", testsite.Columns{"text_body": r.web.URL + "/sale", "check_links": true})
	r.Run()
	r.WantCounts("sale", "done failed=1")

	r.Box.OnSend(nil)
	r.web.Answer("/sale", 410)
	_, err := r.App.Ledger.Runs.Redrive(t.Context(), r.RunOf("sale"), ledger.RedriveOptions{})
	r.Check(err)
	r.Run()
	r.WantCounts("sale", "paused pending=1")
}

func TestRunIsNotLetGoForWantOfACrawler(t *testing.T) {
	r := newRig(t)
	r.AddUsers(1)
	r.AddCampaign("sale", testsite.Columns{"text_body": r.web.URL, "check_links": true})
	for range 4 {
		r.Check(r.Steps.Scheduler.Tick(t.Context()))
		r.Clock.Advance(10 * time.Minute)
	}
	r.WantCounts("sale", "extracting")
	r.want("detail, and snapshots asked for", fmt.Sprint(r.Detail("sale"), r.Queues[app.ExtractQueue].Len()), "its links are being checked0")

	r.Steps.CrawlScheduler.Off = errors.New("there is none")
	r.Check(r.Steps.Scheduler.Tick(t.Context()))
	r.WantCounts("sale", "paused")
	r.want("detail", r.Detail("sale"), "it needs the crawler, and there is none")
}

func TestRunGoesOnWithoutALinkWhoseRobotsFileIsHeldUp(t *testing.T) {
	r := newRig(t)
	r.AddUsers(1)
	held := r.NewWeb()
	held.Answer("*", 429, "Retry-After", "3600")
	r.web.Answer("/robots.txt", 301, "Location", held.URL+"/robots.txt")
	r.AddCampaign("sale", testsite.Columns{"text_body": r.web.URL + "/sale", "check_links": true})
	r.Run()
	r.WantCounts("sale", "done sent=1")
	r.WantSlack("no time to check 1 link")
	if waited := r.Clock.Now().Sub(testsite.Start); waited > time.Minute {
		t.Errorf("it waited %v", waited)
	}
}

func TestBadContentIsReportedAsItselfAndNotAsALink(t *testing.T) {
	r := newRig(t)
	r.AddCampaign("typo", testsite.Columns{"text_body": "{{ oops", "check_links": true})
	r.AddCampaign("linkless", testsite.Columns{"check_links": true})
	r.Run()
	r.WantCounts("typo", "failed")
	r.WantSlack("cannot read {{ oops")
	r.WantCounts("linkless", "done")
}
