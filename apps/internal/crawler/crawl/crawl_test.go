package crawl_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/korean"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestCrawlIsBreadthFirstAndKeepsToItsScope(t *testing.T) {
	r := newRig(t)
	other := r.NewWeb()
	r.web.Page("/", "Home", "a/", "./b#top", "/b?utm_source=x", "/x/../%62", other.URL, "mailto:a@example.com", "/logo.PNG", "/report", "/gone", "/out")
	r.web.Page("/a/", "A", "deep", "../")
	r.web.Page("/a/deep", "Deep", "/copy/")
	r.web.Page("/b", "B", "/moved", "/secret", "/q?")
	r.web.Page("/copy/", "A", "deep", "../")
	r.web.Serve("/report", "application/pdf", "%PDF")
	r.web.Answer("/moved", 301, "Location", "/korean")
	r.web.Answer("/out", 302, "Location", other.URL)
	r.web.Answer("/q", 301, "Location", "/q?")
	r.web.Page("/q?", "Respelt")
	r.web.Serve("/secret", "text/html", `<meta name="robots" content="nofollow"><a href="/never">`)
	legacy, err := korean.EUCKR.NewEncoder().String(testsite.HTML("새 소식"))
	r.Check(err)
	r.web.Serve("/korean", "text/html; charset=euc-kr", legacy)

	r.wantLines(r.crawl(r.plan(r.web.URL)), "/ 200 fetched", "/a/ 200 fetched", "/b 200 fetched", "/report 200 ignored", "/gone 404 failed it answers 404",
		"/out 302 redirected where it leads is out of scope", "/a/deep 200 fetched", "/moved 301 redirected", "/secret 200 fetched", "/q 200 fetched", "/korean 200 fetched",
		"/copy/ 200 duplicate it has the same content as /a/")
	r.want("requests", r.web.Asked(), "/robots.txt / /a/ /b /report /gone /out /a/deep /moved /secret /q /q? /korean /copy/")
	r.want("requests out of scope", other.Asked(), "")
	r.want("stored titles", r.Text(`SELECT string_agg(title, ',' ORDER BY place) FROM drumbeat.pages WHERE title <> ''`), "Home,A,B,Deep,Respelt,새 소식")
}

func TestScopeTakesInWhereAStartLeadsAndWhatItIsGiven(t *testing.T) {
	r := newRig(t)
	at := func(name string) string { return strings.Replace(r.web.URL, "127.0.0.1", name, 1) }
	r.web.Answer("/start", 301, "Location", at("new.test")+"/")
	r.web.Page("/", "Home", "/a", at("www.new.test")+"/www", at("blog.shop.test")+"/sub", at("notshop.test")+"/no")
	plan := r.plan(r.web.URL + "/start")
	plan.Scope = []string{"*." + strings.TrimPrefix(at("shop.test"), "http://")}
	lines := r.crawl(plan)
	slices.Sort(lines)
	r.wantLines(lines, "/start 301", at("blog.shop.test")+"/sub 404", at("new.test")+"/ 200", at("new.test")+"/a 404", at("www.new.test")+"/www 404")
}

func TestLimitsOnPagesAndDepth(t *testing.T) {
	r := newRig(t)
	r.web.Page("/", "Home", "/a", "/b", "/")
	r.web.Page("/a", "A", "/", "/c")
	r.web.Page("/b", "B", "/a")
	r.web.Page("/c", "C", "/b")
	for _, c := range []struct {
		pages, depth int
		want         string
	}{{9, 0, "1 false true"}, {9, 1, "3 false true"}, {2, 9, "2 true false"}, {4, 2, "4 false false"}} {
		plan := r.plan(r.web.URL)
		plan.MaxPages, plan.MaxDepth = c.pages, c.depth
		lines, state, err := r.try(t.Context(), plan)
		r.Check(err)
		r.want(fmt.Sprint("pages, over pages and over depth at ", c), fmt.Sprint(len(lines), state.OverPages, state.OverDepth), c.want)
	}
}

func TestSecondRoundAsksOnlyWhatHasChanged(t *testing.T) {
	r := newRig(t)
	const monday = "Mon, 04 Jan 2027 09:00:00 GMT"
	r.web.Page("/", "Home", "/dated", "/plain", "/edited")
	r.web.Page("/edited", "Draft")
	r.web.Handle("/plain", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html>No validators") })
	r.web.Handle("/dated", func(w http.ResponseWriter, request *http.Request) {
		if w.Header().Set("Last-Modified", monday); request.Header.Get("If-Modified-Since") == monday {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		_, _ = fmt.Fprint(w, "<html>Dated")
	})
	r.crawl(r.plan(r.web.URL))
	r.web.Page("/edited", "Final", "/added")
	r.wantLines(r.crawl(r.plan(r.web.URL)), "/ 304 unchanged", "/dated 304 unchanged", "/plain 200 unchanged", "/edited 200 fetched", "/added 404")
	r.wantLines(r.crawl(r.plan(r.web.URL)), "/ 304", "/dated 304", "/plain 200 unchanged", "/edited 304", "/added 404")
	r.want("the title of an unchanged page", r.Text(`SELECT title FROM drumbeat.pages WHERE depth = 0`), "Home")
}

func TestTrapsEndWithAReason(t *testing.T) {
	r := newRig(t)
	r.web.Page("/", "Home", "/ping", "/pong", "/self", "/hop?n=0", "/huge", "/bomb", "/cal?month=0", "/maze/")
	r.web.Answer("/ping", 302, "Location", "/pong")
	r.web.Answer("/pong", 302, "Location", "/ping")
	r.web.Answer("/self", 302, "Location", "/self#again")
	r.web.Answer("/huge", 200, "Content-Type", "text/html", "Content-Length", "99999999999")
	var bomb bytes.Buffer
	packer := gzip.NewWriter(&bomb)
	_, _ = packer.Write(make([]byte, 4<<20))
	r.Check(packer.Close())
	r.web.Handle("*", func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		n, _ := strconv.Atoi(request.FormValue("n") + request.FormValue("month"))
		switch request.URL.Path {
		case "/robots.txt":
		case "/bomb":
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(bomb.Bytes())
		case "/hop":
			http.Redirect(w, request, fmt.Sprint("/hop?n=", n+1), http.StatusFound)
		case "/cal":
			_, _ = fmt.Fprint(w, testsite.HTML(request.RequestURI, fmt.Sprint("?month=", n+1), fmt.Sprint("?month=", n+12)))
		default:
			_, _ = fmt.Fprint(w, testsite.HTML(request.RequestURI, "turn/"))
		}
	})
	traps := slices.DeleteFunc(r.crawl(r.plan(r.web.URL)), func(line string) bool { return !strings.Contains(line, " trap ") })
	slices.Sort(traps)
	r.wantLines(traps, "/bomb 200 trap the body expands", "/cal?month=6 0 trap it is in an endless calendar", "/hop?n=10 302 trap it is still redirecting",
		"/huge 200 trap the body is larger", "/maze/turn/turn/turn/turn/ 0 trap its URL repeats", "/pong 302 trap its redirects go round", "/self 302 trap its redirects go round")
	if asked := r.web.Asked(); strings.Count(asked, "/cal") != 21 || strings.Count(asked, "/ping") != 1 || strings.Count(asked, "/bomb") != 1 {
		t.Errorf("asked for %s; want 21 pages of the calendar, and the loop and the bomb once", asked)
	}
}

func TestTokensMakeNoNewPages(t *testing.T) {
	r := newRig(t)
	var nonce atomic.Int64
	r.web.Handle("*", func(w http.ResponseWriter, request *http.Request) {
		token := fmt.Sprintf("nonce=%08d", nonce.Add(1))
		day, _ := strconv.Atoi(request.FormValue("day"))
		next := []string{"/about?" + token, "/login?" + token}
		if request.URL.Path == "/cal" {
			next = []string{fmt.Sprint("/cal?day=", day+1, "&", token)}
		}
		_, _ = fmt.Fprintf(w, `<html><input type="hidden" value="%s">%s`, token, testsite.HTML(fmt.Sprint(request.URL.Path, day), next...))
	})
	r.wantLines(r.crawl(r.plan(r.web.URL+"/about")), "/about 200 fetched", "/about?nonce=00000002 200 duplicate", "/login?nonce=00000002 200 fetched",
		"/about?nonce=00000004 200 duplicate", "/login?nonce=00000004 200 duplicate")
	if lines := r.crawl(r.plan(r.web.URL + "/cal?day=1")); len(lines) != 22 || !strings.Contains(lines[21], "endless calendar") {
		t.Errorf("the calendar gave %q", lines)
	}
}

func TestSmallPageCannotMakeEndlessWork(t *testing.T) {
	r := newRig(t)
	var page strings.Builder
	fmt.Fprintf(&page, `<base href="/%s/">`, strings.Repeat("1/2/3/4/5", 210))
	for i := range 10_000 {
		fmt.Fprintf(&page, `<a href="%d">`, i)
	}
	r.web.Serve("/2027/01/", "text/html", page.String())
	plan := r.plan(r.web.URL + "/2027/01/")
	plan.MaxPages = 2
	r.wantLines(r.crawl(plan), "/2027/01/ 200 fetched it has too many links", "/1/2/3/4/51/2")
	r.want("requests", r.web.Asked(), "/robots.txt /2027/01/")
}

func TestVerySlowPageIsATrap(t *testing.T) {
	r := newRig(t)
	r.web.Handle("/", func(w http.ResponseWriter, request *http.Request) {
		_, _ = fmt.Fprint(w, "<html>")
		w.(http.Flusher).Flush()
		<-request.Context().Done()
	})
	r.Restart("CRAWL_TIMEOUT=1s")
	r.wantLines(r.crawl(r.plan(r.web.URL)), "/ 200 trap")
}

func TestAddressThatIsNotAllowedGetsNoConnection(t *testing.T) {
	r := newRig(t)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.2:0")
	if err != nil {
		t.Skip("this system has no 127.0.0.2:", err)
	}
	inner := &httptest.Server{Listener: listener, Config: &http.Server{ConnState: func(net.Conn, http.ConnState) { t.Error("it was connected to") }}}
	inner.Start()
	defer inner.Close()
	r.web.Answer("/", 302, "Location", inner.URL+"/admin")
	lines := r.crawl(r.plan(r.web.URL))
	r.wantLines(lines, "/ 302 redirected", inner.URL+"/admin 0 refused")
	if !strings.Contains(lines[1], "DRUMBEAT_CRAWL_ALLOW") {
		t.Errorf("the reason does not name the setting: %s", lines[1])
	}

	// By default, and whatever the name, not even the first is allowed.
	r.web.Hits()
	r.Restart("CRAWL_ALLOW=")
	named := strings.Replace(r.web.URL, "127.0.0.1", "public.test", 1)
	for _, start := range []string{r.web.URL + "/other", named + "/"} {
		r.wantLines(r.crawl(r.plan(start)), r.short(start)+" 0 refused")
	}
	r.want("requests", r.web.Asked(), "")
}

func TestSitemapsAreFollowed(t *testing.T) {
	r := newRig(t)
	r.web.Serve("/index.xml", "application/xml", `<sitemapindex><sitemap><loc>`+r.web.URL+`/posts.xml</loc></sitemap></sitemapindex>`)
	r.web.Serve("/posts.xml", "text/xml", `<urlset><url><loc>`+r.web.URL+`/one</loc></url></urlset>`)
	r.web.Page("/one", "One", "/two")
	plan := r.plan(r.web.URL + "/index.xml")
	plan.MaxDepth = 1
	r.wantLines(r.crawl(plan), "/index.xml 200 fetched", "/posts.xml 200 fetched", "/one 200 fetched it links to pages beyond")
}

func TestLoopOfListedRedirectsIsFoundInEachRound(t *testing.T) {
	r := newRig(t)
	r.web.Answer("/a", 302, "Location", "/b")
	r.web.Answer("/b", 302, "Location", "/c")
	r.web.Answer("/c", 302, "Location", "/a")
	for range 2 {
		r.wantLines(r.crawl(r.plan(r.web.URL+"/a")), "/a 302 redirected", "/b 302 redirected", "/c 302 trap its redirects go round")
	}
	// What a page did in the last round says nothing of this one.
	r.web.Answer("/a", 302, "Location", "/c")
	r.web.Answer("/b", 302, "Location", "/a")
	r.web.Page("/c", "C")
	r.wantLines(r.crawl(r.plan(r.web.URL+"/a")), "/a 302 redirected", "/b 302 redirected", "/c 200 fetched")
}

func TestMalformedFeedFailsWithItsReason(t *testing.T) {
	r := newRig(t)
	r.web.Page("/", "Home", "/bracket", "/version")
	r.web.Serve("/bracket", "application/rss+xml", "<rss><channel><title>a < b</title></channel></rss>")
	r.web.Serve("/version", "application/rss+xml", `<?xml version="1.1"?><rss><channel/></rss>`)
	r.wantLines(r.crawl(r.plan(r.web.URL+"/")), "/ 200 fetched",
		"/bracket 200 failed the XML is broken at line 1", `/version 200 failed xml: unsupported version "1.1"`)
}
