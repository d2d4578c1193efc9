package crawl_test

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// newDigest has one reader, a source at a path of the web site, and a draft campaign named "digest".
func newDigest(t *testing.T, path string, changes ...testsite.Columns) rig {
	t.Helper()
	r := newRig(t)
	r.AddUsers(1)
	r.Exec(`INSERT INTO drumbeat.sources (name, url) VALUES ('blog', $1)`, r.web.URL+path)
	r.AddCampaign("digest", append([]testsite.Columns{{"source": "blog", "send_at": nil, "text_body": nil, "html_body": "{{ digest }}"}}, changes...)...)
	return r
}

func (r rig) start(campaign string) {
	r.T.Helper()
	_, err := r.App.Ledger.Runs.Start(r.T.Context(), campaign, false)
	r.Check(err)
}

var href = regexp.MustCompile(`href="([^"]*)"`)

// mailedBy returns the links in what do has mailed, or "nothing".
func (r rig) mailedBy(do func()) string {
	r.T.Helper()
	before := len(r.Box.Messages())
	do()
	r.Run()
	links := []string{"nothing"}
	for _, m := range r.Box.Messages()[before:] {
		links = links[1:]
		for _, match := range href.FindAllStringSubmatch(m.HTML, -1) {
			links = append(links, r.short(html.UnescapeString(match[1])))
		}
	}
	return strings.Join(links, " ")
}

func (r rig) wantDigest(want string) {
	r.T.Helper()
	r.want("the digest", r.mailedBy(func() { r.start("digest") }), want)
}

// feed serves entries that are each a link, or a link, a space and an ID.
func (r rig) feed(entries ...string) {
	var items string
	for _, entry := range entries {
		link, id, _ := strings.Cut(entry, " ")
		items += fmt.Sprintf(`<item><title>Post</title><link>%s</link><guid isPermaLink="false">%s</guid></item>`, link, id)
	}
	r.web.Serve("/feed", "application/rss+xml", `<rss version="2.0"><channel>`+items+`</channel></rss>`)
}

func TestWeeklyDigestOfAFeed(t *testing.T) {
	r := newDigest(t, "/feed", testsite.Columns{"cron": "0 12 * * 2", "subject": "{{ digest_count }} new: {{ digest_title }}"})
	atNoon := func() {
		next := testsite.Start.Add(3 * time.Hour)
		for !next.After(r.Clock.Now()) {
			next = next.AddDate(0, 0, 7)
		}
		r.Clock.Advance(next.Sub(r.Clock.Now()))
	}
	r.feed("/old")
	r.want("the first run", r.mailedBy(atNoon), "nothing")
	r.want("its detail", r.Detail("digest"), "nothing new was found in its source")

	r.web.Serve("/feed", "application/atom+xml", `<feed xmlns="http://www.w3.org/2005/Atom">
		<entry><title>Tea &amp; &lt;b&gt;{{ name }}</title><link href="/new?a=1&amp;b=%22"/><summary>%recipient.name% "x" &lt;script&gt;</summary></entry>
		<entry><title>Trick</title><link href="javascript:alert(1)"/></entry><entry><link href="/old"/></entry></feed>`)
	r.want("the second", r.mailedBy(atNoon), "/new?a=1&b=%22")
	m := r.Box.Messages()[0]
	r.want("subject", m.Subject, "1 new: Tea & <b>{{ name }}")
	for _, want := range []string{"Tea &amp; &lt;b&gt;{{ name }}", "%recipient.name% &#34;x&#34; &lt;script&gt;"} {
		if !strings.Contains(m.HTML, want) || !strings.Contains(m.Text, html.UnescapeString(want)) {
			t.Errorf("want %q in:\n%s\n%s", want, m.HTML, m.Text)
		}
	}

	r.want("the third", r.mailedBy(atNoon), "nothing")
	r.WantCounts("digest", "done", "done sent=1", "done")
	r.want("Slack posts", fmt.Sprint(len(r.Box.SlackPosts())), "1")
	if asked := r.web.Asked(); strings.Contains(asked, "/new") {
		t.Errorf("a feed's entry was fetched: %s", asked)
	}
}

func TestNoEntryOfAFeedAppearsTwice(t *testing.T) {
	r := newDigest(t, "/feed")
	r.AddCampaign("other", testsite.Columns{"source": "blog", "send_at": nil, "text_body": nil, "html_body": "{{ digest }}"})
	r.feed("/old 0")
	r.Run()
	r.feed("/a 1", "/log#v2", "/log#v1", "/a?utm_medium=rss 9")
	r.wantDigest("/a /log#v2 /log#v1")

	// One that was only in the feed between two runs is not lost.
	r.feed("/brief")
	r.Clock.Advance(time.Hour)
	r.Run()
	r.Clock.Advance(time.Minute)
	r.feed("/b", "/a-renamed 1", "/a/", strings.Replace(r.web.URL, "http", "https", 1)+"/old")
	r.wantDigest("/b /brief")

	r.AddCampaign("later", testsite.Columns{"source": "blog", "send_at": nil, "text_body": nil, "html_body": "{{ digest }}"})
	r.want("another campaign's", r.mailedBy(func() { r.start("other") }), "/b /brief /a-renamed /log#v2 /log#v1")
	r.want("a later campaign's", r.mailedBy(func() { r.start("later") }), "nothing")

	// Another URL has a baseline of its own, and a feed that has only moved needs none.
	r.feed("/c", "/a")
	r.Exec(`UPDATE drumbeat.sources SET url = url || '?2'`)
	r.web.Answer("/feed?2", 301, "Location", "/feed")
	r.wantDigest("nothing")
	r.web.Answer("/feed", 301, "Location", "/rss")
	r.web.Serve("/rss", "text/xml", `<rss><channel><item><link>/d</link></item><item><link>/c</link></item></channel></rss>`)
	r.wantDigest("/d")
}

func TestAnEntryWithoutALinkOfItsOwnIsNews(t *testing.T) {
	r := newDigest(t, "/feed")
	// Each entry is a title, a day of January, and XML of its own.
	feed := func(entries ...string) {
		items := "<link>/home</link>"
		for _, entry := range entries {
			f := strings.SplitN(entry, " ", 3)
			items += fmt.Sprintf(`<item><title>%s</title><pubDate>%s Jan 2027 08:00:00 +0000</pubDate>%s</item>`, f[0], f[1], f[2])
		}
		r.web.Serve("/feed", "text/xml", "<rss><channel>"+items+"</channel></rss>")
	}
	const old = "Old 01 <link>/log</link><guid>1</guid>"
	feed(old)
	r.Run()
	feed(`Episode 02 <enclosure url="/2.mp3"/>`, "Note 02 ", "Release 02 <link>/log</link><guid>2</guid>", old)
	r.wantDigest("/2.mp3 /home /log")
	feed("Latest 03 <link>/log</link><guid>3</guid>")
	r.wantDigest("/log")
	feed("Edited 03 <link>/log</link><guid>edited</guid>")
	r.wantDigest("nothing")
	feed("Edited 04 <link>/log</link><guid>moved</guid>", "Release 01 <link>/log</link>")
	r.wantDigest("nothing")

	// After an upgrade, only a fresh one is news of those that the last release passed over.
	r.Exec(`DELETE FROM drumbeat.known WHERE key = $1`, frontier.Name("feed", "by entry"))
	feed(`Today 05 <enclosure url="/5.mp3"/>`, old, `Archive 02 <enclosure url="/0.mp3"/>`, "Earlier 02 <link>/log</link><guid>0</guid>")
	r.wantDigest("/5.mp3")
}

func TestFeedsCorrectionsReachTheDigestAndItsArchiveDoesNot(t *testing.T) {
	r := newDigest(t, "/feed")
	// Each entry is a day of December, a link and a title.
	feed := func(entries ...string) {
		var items string
		for _, entry := range entries {
			f := strings.Fields(entry)
			items += fmt.Sprintf(`<item><guid>id%s</guid><pubDate>%[1]s Dec 2026 09:00:00 +0900</pubDate><link>%s</link><title>%s</title></item>`, f[0], f[1], f[2])
		}
		r.web.Serve("/feed", "text/xml", "<rss><channel>"+items+"</channel></rss>")
		r.Clock.Advance(5 * time.Hour)
		r.Run()
	}
	feed("12 /b B", "10 /pinned Pinned")
	feed("22 /lanuch Lanuch", "21 /secret Secret", "20 /authors/jane Jane", "11 /backdated Backdated", "10 /pinned Pinned")
	r.Exec(`UPDATE drumbeat.news SET title = 'Meet Jane' WHERE title = 'Jane'`)
	feed("12 /b B", "10 /pinned Pinned") // as from a stale cache
	feed("22 /launch Launch", "20 /authors/jane Jane", "11 /backdated Backdated", "10 /pinned Pinned", "09 /older Older", "08 /oldest Oldest")
	feed("10 /pinned Pinned", "22 /launch Launch", "20 /authors/jane Jane")
	r.wantDigest("/launch /authors/jane /backdated")
	r.want("titles", r.Text(`SELECT string_agg(title, ',' ORDER BY id) FROM drumbeat.news WHERE NOT withdrawn`), "Launch,Meet Jane,Backdated")
}

func TestDigestOfASite(t *testing.T) {
	r := newDigest(t, "/")
	r.web.Page("/", "Home", "/index.html", "/blog/", "/archive", "/old")
	r.web.Page("/index.html", "Home", "/index.html", "/blog/", "/archive", "/old")
	r.web.Page("/blog/", "Blog")
	r.web.Page("/old", "Old")
	r.web.Answer("/archive", 404)
	r.Run()

	r.web.Page("/blog/", "Blog", "/new", "/draft", "/hidden", "/print", "/copy", "/tag/go/", "/2027/01/")
	r.web.Page("/new", "New", "/sequel")
	r.web.Serve("/hidden", "text/html", `<meta name="robots" content="noindex">`)
	r.web.Serve("/print", "text/html", `<link rel="canonical" href="/new">`)
	r.web.Page("/copy", "New", "/sequel")
	// What an old page links to is old, however late that is read. Nor is a page new for having moved.
	r.web.Page("/archive", "Archive", "/ancient")
	r.web.Answer("/old", 301, "Location", "/renamed")
	for _, path := range []string{"/sequel", "/tag/go/", "/2027/01/", "/ancient", "/renamed"} {
		r.web.Page(path, path)
	}
	r.wantDigest("/new /sequel")
	r.want("its first page", r.Text(`SELECT title, summary FROM drumbeat.news ORDER BY id LIMIT 1`), "New About New")

	// An edit is no news, but a page that was linked to before it was published is.
	r.web.Page("/new", "New, corrected")
	r.web.Serve("/draft", "text/html", `<meta name="description" content="About Home"><p>Its own words`)
	r.wantDigest("/draft")
	r.want("the summary of a page that has the site's description", r.Text(`SELECT summary FROM drumbeat.news WHERE url LIKE '%/draft'`), "Its own words")
}

func TestEndlessRevisitsHoldUpNoNews(t *testing.T) {
	r := newDigest(t, "/")
	r.Exec(`UPDATE drumbeat.sources SET max_pages = 3`)
	r.web.Handle("*", func(w http.ResponseWriter, request *http.Request) { _, _ = fmt.Fprint(w, "<html>", request.URL) })
	r.web.Page("/", "Home", "/a")
	r.Run()
	// An ordinary revisit that never comes.
	r.Exec(`INSERT INTO drumbeat.hosts VALUES ('held.test', '2999-01-01');
		INSERT INTO drumbeat.host_queues SELECT id, 'held.test' FROM drumbeat.crawls;
		UPDATE drumbeat.pages SET place = 0, priority = 3, depth = 2, host = 'held.test', revisit_at = NULL WHERE depth = 1`)
	for i := range 4 {
		r.web.Page("/", "Home", fmt.Sprint("/post", i))
		r.wantDigest(fmt.Sprint("/post", i))
	}
	if took := r.Clock.Now().Sub(testsite.Start); took > 10*time.Minute {
		t.Errorf("the digests waited %v", took)
	}
}

func TestDigestOfASitemap(t *testing.T) {
	r := newDigest(t, "/sitemap.xml")
	r.Exec(`UPDATE drumbeat.sources SET only_pattern = '/posts/'`)
	list := func(path, outer, inner string, paths ...string) {
		var entries string
		for _, p := range paths {
			entries += fmt.Sprintf("<%s><loc>%s%s</loc></%[1]s>", inner, r.web.URL, p)
		}
		r.web.Serve(path, "application/xml", fmt.Sprintf("<%s>%s</%[1]s>", outer, entries))
	}
	list("/sitemap.xml", "sitemapindex", "sitemap", "/1.xml")
	list("/1.xml", "urlset", "url", "/posts/a", "/posts/b")
	r.Run()
	r.want("the baseline's requests", r.web.Asked(), "/robots.txt /sitemap.xml /1.xml")

	list("/sitemap.xml", "sitemapindex", "sitemap", "/1.xml", "/2.xml")
	list("/1.xml", "urlset", "url", "/posts/a", "/posts/c")
	list("/2.xml", "urlset", "url", "/posts/b", "/posts/d", "/jobs")
	for _, path := range []string{"/posts/c", "/posts/d", "/jobs"} {
		r.web.Page(path, path, "/not-followed")
	}
	r.wantDigest("/posts/c /posts/d")
	r.want("requests", r.web.Asked(), "/sitemap.xml /1.xml /2.xml /posts/c /posts/d /jobs")
	r.wantDigest("nothing")
	r.want("later requests", r.web.Asked(), "/sitemap.xml /1.xml /2.xml")
}

func TestDigestWaitsForApproval(t *testing.T) {
	r := newDigest(t, "/feed", testsite.Columns{"needs_approval": true})
	r.feed()
	r.Run()
	r.feed("/a", "/junk")
	r.wantDigest("nothing")
	r.want("detail", r.Detail("digest"), "its digest waits for approval")
	r.WantSlack("2 new pages, waits for approval", r.web.URL+"/junk", "drumbeat resume --run 1")
	r.want("after enabled is turned off and on", r.mailedBy(func() {
		r.Exec(`UPDATE drumbeat.campaigns SET enabled = false`)
		r.Tick()
		r.Exec(`UPDATE drumbeat.campaigns SET enabled = true`)
	}), "nothing")

	// A digest that is cancelled leaves its pages to the next.
	r.want("after a cancel", r.mailedBy(func() { r.Check(r.App.Ledger.Runs.Cancel(t.Context(), r.RunOf("digest"))) }), "nothing")
	r.wantDigest("nothing")

	// What goes is what was shown, less what has been deleted, and without what has come since.
	r.feed("/late", "/a", "/junk")
	r.Clock.Advance(time.Hour)
	r.Run()
	r.Exec(`DELETE FROM drumbeat.news WHERE url LIKE '%/junk'`)
	r.want("once approved", r.mailedBy(func() { r.resume("digest") }), "/a")

	// With none of its pages left, approving it approves no others.
	r.wantDigest("nothing")
	r.feed("/unseen", "/late", "/a", "/junk")
	r.Exec(`DELETE FROM drumbeat.news WHERE url LIKE '%/late'`)
	r.want("once emptied", r.mailedBy(func() { r.resume("digest") }), "nothing")
	r.want("once approved again", r.mailedBy(func() { r.resume("digest") }), "/unseen")
	r.WantCounts("digest", "cancelled", "done sent=1", "done sent=1")
}

func TestDigestLosesNoPageToAFailedRunOrToItsLimit(t *testing.T) {
	r := newDigest(t, "/feed", testsite.Columns{"audience_sql": "SELECT oops"})
	r.feed()
	r.Run()
	var entries []string
	for i := range 101 {
		entries = append(entries, fmt.Sprint("/", i))
	}
	r.feed(entries...)
	r.wantDigest("nothing")
	r.WantCounts("digest", "failed")
	r.Exec(`UPDATE drumbeat.campaigns SET audience_sql = 'SELECT id FROM users', needs_approval = true`)
	r.start("digest")
	r.Run()
	r.WantSlack("100 new pages, waits for approval.\n• Post "+r.web.URL+"/0\n", "/9\n… and 90 more\nTo see it")
	r.Exec(`UPDATE drumbeat.campaigns SET needs_approval = false`)
	r.want("the digest", r.mailedBy(func() { r.resume("digest") }), strings.Join(entries[:100], " "))

	r.Exec(`UPDATE drumbeat.campaigns SET check_links = true`)
	r.wantDigest("nothing")
	r.WantSlack("broken link", "/100 ")
	r.web.Page("/100", "Post")
	r.want("once its page is there", r.mailedBy(func() { r.resume("digest") }), "/100")
}

func TestSitemapsMayBeOnAnotherHost(t *testing.T) {
	r := newDigest(t, "/index.xml")
	cdn := r.NewWeb()
	r.web.Serve("/index.xml", "text/xml", "<sitemapindex><sitemap><loc>"+cdn.URL+"/1.xml</loc></sitemap></sitemapindex>")
	cdn.Serve("/1.xml", "text/xml", "<urlset></urlset>")
	r.Run()
	cdn.Serve("/1.xml", "text/xml", "<urlset><url><loc>"+r.web.URL+"/new</loc></url></urlset>")
	r.posts("/new")
	r.wantDigest("/new")
}

func TestOnlyTheLinksOfADigestAreChecked(t *testing.T) {
	r := newDigest(t, "/feed", testsite.Columns{"check_links": true, "subject": "{{ digest_title }}", "text_body": "{{ digest }}"})
	r.Exec(`UPDATE drumbeat.campaigns SET html_body = $1`, `<img src="`+r.web.URL+`/cover?of={{ digest_title }}">{{ digest }}`)
	r.feed()
	r.Run()
	r.web.Serve("/feed", "text/xml", `<rss><channel><item><link>/hello!</link><description>See `+r.web.URL+`/cut-sh…</description></item></channel></rss>`)
	r.posts("/hello!")
	r.web.Hits()
	r.wantDigest("/hello!")
	r.want("requests", r.web.Asked(), "/feed /hello!")
}

func TestRevisitsFollowHowOftenAPageChanges(t *testing.T) {
	r := newDigest(t, "/")
	var version atomic.Int32
	r.web.Page("/", "Home", "/restless", "/still", "/lively")
	r.web.Handle("/restless", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html>", r.Clock.Now()) })
	r.web.Page("/still", "Still")
	r.web.Handle("/lively", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, "<html>", testsite.HTML("Lively", fmt.Sprint("/post", version.Add(1))))
	})
	for range 4 * 12 {
		r.Tick()
		r.Clock.Advance(15 * time.Minute)
	}
	r.want("intervals after 12 hours", r.short(r.Text(`SELECT url, revisit::text FROM drumbeat.pages WHERE depth < 2 ORDER BY url`)),
		"/ 04:00:00\n/lively 00:15:00\n/restless 01:00:00\n/still 05:03:45")
	asked := r.web.Asked()
	r.want("visits", fmt.Sprint(strings.Count(asked, "/robots.txt"), strings.Count(asked, "/lively") > 40, strings.Count(asked, "/still")), "1 true 5")

	r.Exec(`UPDATE drumbeat.sources SET enabled = false`)
	r.Clock.Advance(24 * time.Hour)
	r.wantDigest("nothing")
	r.want("requests once disabled", r.web.Asked(), "")
}

func TestBadSourceIsRefusedAtInsert(t *testing.T) {
	r := newRig(t)
	for values, want := range map[string]string{
		`'blog.test', NULL, '1 hour'`: "url must start with", `'https://blog.test', '(', '1 hour'`: "regular expression",
		`'https://blog.test', NULL, '0'`: "check_every must be",
	} {
		_, err := r.Pool.Exec(t.Context(), `INSERT INTO drumbeat.sources (name, url, only_pattern, check_every) VALUES ('blog', `+values+`)`)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", values, err, want)
		}
	}
	for want, columns := range map[string]testsite.Columns{"source must name": {"source": "typo"}, "needs_approval is for": {"needs_approval": true}} {
		if err := r.TryCampaign("digest", columns); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", columns, err, want)
		}
	}
}

func TestAnHourWithNoTickDoesNotHideThatADigestAwaitsApproval(t *testing.T) {
	r := newDigest(t, "/feed", testsite.Columns{"needs_approval": true})
	r.feed()
	r.Run()
	r.feed("/a")
	r.wantDigest("nothing")
	r.Clock.Advance(2 * time.Hour)
	r.Tick()
	r.WantSlack("no tick has come", "also paused because its digest waits for approval")
	if detail := r.Detail("digest"); !strings.HasPrefix(detail, "its digest waits for approval; also, no tick has come") {
		t.Errorf("the detail is %q", detail)
	}
}
