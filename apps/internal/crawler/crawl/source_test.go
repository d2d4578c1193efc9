package crawl_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestSourceThatFailsMakesNoFalseNews(t *testing.T) {
	r := newDigest(t, "/feed")
	r.web.Answer("/feed", 503)
	r.wantDigest("nothing")
	r.want("detail", r.short(r.Detail("digest")), "nothing new was found in its source, but the source cannot be read: /feed: it answers 503 Service Unavailable")
	r.web.Serve("/feed", "text/xml", `<rss><channel><item><link>/1</link></item><item><li`)
	r.wantDigest("nothing")
	r.WantSlack(`Source "blog" cannot be read`)
	r.want("baselines", r.Text(`SELECT count(baseline_at) FROM drumbeat.source_status`), "0")

	r.web.Page("/feed", "Back soon")
	r.wantDigest("nothing")
	r.feed("/1", "/2")
	r.wantDigest("nothing")

	r.web.Page("/feed", "Back soon", "/status")
	r.web.Page("/status", "Status")
	r.wantDigest("nothing")
	r.want("status", r.short(r.Text(`SELECT detail FROM drumbeat.source_status`)), "/feed: it is a web page, and no longer a feed or a sitemap")
	r.feed("/3", "/1", "/2")
	r.wantDigest("/3")
	r.want("alerts, for two outages", fmt.Sprint(len(r.SlackPostsWith("cannot be read"))), "2")
	r.want("status", r.Text(`SELECT news, waiting, detail FROM drumbeat.source_status`), "1 0 <nil>")

	r.Exec(`INSERT INTO drumbeat.sources (name, url) VALUES ('private', 'https://me:secret@blog.test/')`)
	r.Run()
	if posts := r.SlackPostsWith(`Source "private" cannot be read`, "password"); len(posts) != 1 || strings.Contains(posts[0], "secret") {
		t.Errorf("Slack got %q, want one post that names the cause and not the password", posts)
	}
}

func TestNofollowMakesNeitherSilenceNorFalseNews(t *testing.T) {
	r := newDigest(t, "/")
	r.web.Serve("/", "text/html", `<meta name="robots" content="nofollow"><a href="/old">`)
	r.web.Page("/old", "Old")
	r.wantDigest("nothing")
	r.WantSlack("cannot be read", "it has nofollow")
	r.web.Page("/", "Home", "/old", "/shy")
	r.web.Serve("/shy", "text/html", `<meta name="robots" content="nofollow"><a href="/older">`)
	r.wantDigest("nothing")
	r.web.Page("/shy", "Shy", "/older")
	r.web.Page("/older", "Older")
	r.wantDigest("nothing")

	entries := "<item><link>/a</link></item>"
	r.Exec(`UPDATE drumbeat.sources SET url = url || 'feed'`)
	for _, want := range []string{"nothing", "/b"} {
		feed := "<rss><channel>" + entries + "</channel></rss>"
		r.web.Handle("/feed", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Robots-Tag", "noindex, nofollow")
			_, _ = fmt.Fprint(w, `<?xml version="1.0"?>`, feed)
		})
		r.wantDigest(want)
		entries += "<item><link>/b</link></item>"
	}
}

func TestOnlyWhereASourceLeadsNowCounts(t *testing.T) {
	r := newDigest(t, "/")
	status := r.NewWeb()
	status.Page("/", "Status", "/incident")
	status.Page("/incident", "Incident")
	r.web.Page("/", "Home", "/latest")
	r.web.Answer("/latest", 302, "Location", "/first")
	r.Run()
	r.web.Answer("/", 302, "Location", status.URL)
	r.wantDigest("nothing")
	r.WantSlack("it leads to " + status.URL + "/, where it did not lead before")

	r.web.Answer("/latest", 302, "Location", "/second")
	r.Clock.Advance(3 * time.Hour)
	r.Tick()
	r.web.Page("/", "Home", "/latest", "/second")
	r.web.Serve("/second", "text/html", `<title>Second</title><link rel="canonical" href="/">`)
	r.wantDigest("/second")
	if asked := status.Asked(); strings.Contains(asked, "/incident") {
		t.Errorf("the status site was crawled: %s", asked)
	}

	// A feed whose URL is signed anew each time is still one feed.
	var signature atomic.Int32
	r.Exec(`UPDATE drumbeat.sources SET url = url || 'signed'`)
	r.web.Handle("/signed", func(w http.ResponseWriter, request *http.Request) {
		http.Redirect(w, request, fmt.Sprint("/stored?signature=", signature.Add(1)), http.StatusFound)
	})
	r.web.Handle("*", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<?xml version="1.0"?><rss><channel><item><link>/post%d</link></item></channel></rss>`, signature.Load())
	})
	r.wantDigest("nothing")
	r.wantDigest("/post2")
	r.want("rows", r.Text(`SELECT count(*) FROM drumbeat.pages`), "1")
}

func TestPagesThatTheBaselineLeftOutAreNotNews(t *testing.T) {
	r := newDigest(t, "/")
	r.Exec(`UPDATE drumbeat.sources SET max_pages = 2`)
	r.web.Handle("*", func(w http.ResponseWriter, request *http.Request) { _, _ = fmt.Fprint(w, "<html>", request.URL) })
	r.web.Page("/", "Home", "/a", "/b", "/c")
	r.Run()
	r.want("status", r.Text(`SELECT detail FROM drumbeat.source_status`), "it has more pages than max_pages")
	r.web.Page("/", "Home", "/n1", "/n2", "/n3", "/a", "/b", "/c")
	r.web.Page("/n1", "New", "/linked-from-b", "/n3")
	r.wantDigest("/n1 /n2")
	r.web.Page("/n1", "New, with a comment", "/linked-from-b", "/n3")
	r.wantDigest("/n3")
}

// posts serves pages that have their path as their title.
func (r rig) posts(paths ...string) {
	for _, path := range paths {
		r.web.Page(path, path)
	}
}

func TestRedirectsNeitherMakeNewsNorHideIt(t *testing.T) {
	r := newDigest(t, "/")
	r.posts("/maintenance", "/a1", "/login?next=b", "/c", "/d", "/e")
	r.web.Answer("/", 302, "Location", "/en/")
	r.web.Page("/en/", "Home", "/archive", "/blog")
	r.web.Answer("/archive", 302, "Location", "/maintenance")
	r.web.Page("/blog", "Blog")
	r.Run()

	r.web.Page("/archive", "Archive", "/a1")
	r.web.Answer("/blog", 302, "Location", "/en/blog")
	r.web.Page("/en/blog", "Blog", "/b", "/c", "/short", "/soon")
	r.web.Answer("/b", 302, "Location", "/login?next=b")
	r.web.Answer("/short", 302, "Location", "/d")
	r.web.Answer("/soon", 302, "Location", "/en/")
	r.wantDigest("/c /d")

	r.web.Page("/", "Back soon")
	r.wantDigest("nothing")
	r.web.Answer("/", 302, "Location", "/en/")
	r.web.Page("/en/", "Home", "/archive", "/blog", "/e")
	r.posts("/b", "/soon")
	r.Clock.Advance(7 * 24 * time.Hour)
	r.wantDigest("/e /b /soon")
}

func TestPageUnderAnotherNameIsNotNews(t *testing.T) {
	r := newDigest(t, "/")
	article := func(path, title string) {
		r.web.Serve(path, "text/html", `<link rel="canonical" href="`+path+`"><title>`+title+`</title><p>`+strings.Repeat("A long read. ", 50))
	}
	r.web.Page("/", "Home", "/old", "/psot")
	r.web.Page("/old", "Old")
	article("/psot", "Post")
	r.Run()
	r.web.Page("/", "Home", "/old?ref=home", "/post", "/sequel")
	r.web.Page("/old?ref=home", "Old")
	article("/post", "Post")
	article("/sequel", "Sequel")
	r.wantDigest("/sequel")
	r.web.Page("/old?ref=home", "Old", "/")
	r.wantDigest("nothing")
}

func TestOutageDuringTheBaselineMakesNoNewsOfTheArchive(t *testing.T) {
	r := newDigest(t, "/")
	r.web.Page("/", "Home", "/p2")
	r.web.Answer("/p2", 503)
	r.Run()
	r.web.Page("/", "Home", "/p3", "/p2")
	r.web.Page("/p3", "Third", "/p2", "/p1")
	r.posts("/p2", "/p1")
	r.wantDigest("/p3")
}

func TestPagesOfAStandInEndWithIt(t *testing.T) {
	r := newDigest(t, "/feed")
	r.web.Page("/feed", "Not here yet", "/")
	r.posts("/", "/privacy")
	r.Run()
	r.feed("/1")
	r.web.Page("/", "Home", "/privacy")
	r.wantDigest("nothing")
}
