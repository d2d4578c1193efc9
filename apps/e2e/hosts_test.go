package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

const (
	crawlDelay = 30 * time.Millisecond
	hostCount  = 3
	pagesEach  = 6
)

var crawling = []string{testsite.AllowLoopback, "CRAWL_DELAY=" + crawlDelay.String()}

// hosts are web sites whose pages, /0 and on, each link to the next and to the same page of the others.
type hosts struct {
	site *site
	urls []string

	mu       sync.Mutex
	requests []request
	// A request for heldPath gets no answer until release. holding counts them.
	heldPath string
	holding  int
	released chan struct{}
}

// request ends before its answer is sent, so a slow machine cannot shorten a gap.
type request struct {
	host, path   string
	began, ended time.Time
}

func (s *site) newHosts(heldPath string) *hosts {
	h := &hosts{site: s, heldPath: heldPath, released: make(chan struct{})}
	var webs []*testsite.Web
	for i := range hostCount {
		webs = append(webs, s.NewWeb())
		h.urls = append(h.urls, webs[i].URL)
	}
	for _, w := range webs {
		w.Handle("/robots.txt", h.answer(w.URL, "text/plain", "User-agent: *\nAllow: /\n"))
		for n := range pagesEach {
			path, links := fmt.Sprint("/", n), []string{fmt.Sprint("/", (n+1)%pagesEach)}
			for _, other := range h.urls {
				links = append(links, other+path)
			}
			w.Handle(path, h.answer(w.URL, "text/html", testsite.HTML(w.URL+path, links...)))
		}
	}
	return h
}

func (h *hosts) answer(host, contentType, body string) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		began := time.Now()
		if r.URL.Path == h.heldPath {
			h.locked(func() { h.holding++ })
			select {
			case <-h.released:
			case <-r.Context().Done():
			}
		}
		h.locked(func() { h.requests = append(h.requests, request{host, r.URL.Path, began, time.Now()}) })
		out.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(out, body) // the crawler may have been killed
	}
}

func (h *hosts) locked(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
}

func (h *hosts) crawl(settings ...string) *process {
	h.site.T.Helper()
	args := []string{"crawl", "--json"}
	for _, url := range h.urls {
		args = append(args, url+"/0")
	}
	return h.site.with(settings...).start(args...)
}

// awaitHeld waits until so many requests for the held path have come.
func (h *hosts) awaitHeld(requests int) {
	h.site.T.Helper()
	h.site.await("requests for "+h.heldPath, func() (come bool) {
		h.locked(func() { come = h.holding >= requests })
		return come
	})
}

func (h *hosts) release() { close(h.released) }

// wantFetched checks that each page was asked for once, and the held one so many times. It returns the requests by host and time.
func (h *hosts) wantFetched(heldTimes int) (requests []request) {
	h.site.T.Helper()
	h.locked(func() { requests = slices.Clone(h.requests) })
	slices.SortFunc(requests, func(a, b request) int { return cmp.Or(cmp.Compare(a.host, b.host), a.began.Compare(b.began)) })
	asked := map[string]string{}
	for _, r := range requests {
		asked[r.host] += " " + r.path
	}
	want := " /robots.txt"
	for n := range pagesEach {
		if path := fmt.Sprint("/", n); path == h.heldPath {
			want += strings.Repeat(" "+path, heldTimes)
		} else {
			want += " " + path
		}
	}
	for _, url := range h.urls {
		if asked[url] != want {
			h.site.T.Errorf("%s was asked for%s, want%s", url, asked[url], want)
		}
	}
	return requests
}

// wantListed checks that a process ends well, having printed each page once.
func (h *hosts) wantListed(p *process) {
	h.site.T.Helper()
	var got, want []string
	for line := range strings.Lines(p.wantExit(0).output()) {
		var page struct{ URL, Outcome string }
		if strings.HasPrefix(line, "{") {
			h.site.Check(json.Unmarshal([]byte(line), &page))
			got = append(got, page.URL+" "+page.Outcome)
		}
	}
	for _, url := range h.urls {
		for n := range pagesEach {
			want = append(want, fmt.Sprintf("%s/%d fetched", url, n))
		}
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		h.site.T.Errorf("it listed %q, want %q", got, want)
	}
}
