package crawl_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestHoweverWorkersDieEachPageIsListedOnceAndPolitely(t *testing.T) {
	const pages = 30
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, dice := newRig(t), rand.New(rand.NewPCG(seed, 0))
			webs := []*testsite.Web{r.web, r.NewWeb(), r.NewWeb()}
			address := func(n int) string { return fmt.Sprint(webs[n%len(webs)].URL, "/p", n) }
			links := map[string][]string{}
			for n := range pages {
				for range 1 + dice.IntN(3) {
					links[address(n)] = append(links[address(n)], address(dice.IntN(pages)))
				}
				webs[n%len(webs)].Page(fmt.Sprint("/p", n), address(n), links[address(n)]...)
			}
			starts, want := []string{address(0), address(1), address(2)}, map[string]bool{}
			for queue := slices.Clone(starts); len(queue) > 0; queue = queue[1:] {
				if line := r.short(queue[0]) + " 200 fetched"; !want[line] {
					want[line], queue = true, append(queue, links[queue[0]]...)
				}
			}

			plan := r.plan(starts...)
			plan.Purpose, plan.Key = frontier.ForPages, plan.OwnKey()
			crawl, err := r.frontier().Open(t.Context(), plan)
			r.Check(err)
			for range 3 {
				// A worker stops after a few pages, and another is killed with leases in hand.
				ctx, stop := context.WithCancel(t.Context())
				until := crawl.Visited + 1 + dice.Int64N(2)
				_ = r.App.Crawler.Crawl(ctx, plan, false, func(now frontier.Crawl, _ []frontier.Page) error {
					crawl = now
					if now.Visited >= until {
						stop()
					}
					return nil
				})
				stop()
				r.Clock.Advance(time.Duration(dice.IntN(3)) * time.Second)
				_, err := r.frontier().Claim(t.Context(), crawl.ID, 2, 3*time.Second)
				r.Check(err)
				r.Restart()
			}
			got := r.crawl(plan)
			slices.Sort(got)
			r.want("pages", strings.Join(got, "\n"), strings.Join(slices.Sorted(maps.Keys(want)), "\n"))
			for _, w := range webs {
				hits := w.Hits()
				for i := 1; i < len(hits); i++ {
					if gap := hits[i].At.Sub(hits[i-1].At); gap < time.Second {
						t.Errorf("only %v before %s", gap, hits[i].Path)
					}
				}
			}
		})
	}
}

// blog has a feed, a sitemap and a home page that shows only its two latest posts, all behind redirects.
type blog struct {
	sync.Mutex
	posts int
	edits map[string]int
	down  map[string]bool
}

func (b *blog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.Lock()
	defer b.Unlock()
	post := func(n int) string { return fmt.Sprint("http://", r.Host, "/p", max(n, 1)) }
	list := func(open, entry, end string) {
		_, _ = fmt.Fprint(w, `<?xml version="1.0"?>`, open)
		for n := b.posts; n > 0; n-- {
			_, _ = fmt.Fprintf(w, entry, post(n))
		}
		_, _ = fmt.Fprint(w, end)
	}
	var n int
	path := r.URL.Path
	switch _, notPost := fmt.Sscanf(path, "/p%d", &n); {
	case b.down[path] || b.down["*"]:
		w.WriteHeader(http.StatusServiceUnavailable)
	case notPost == nil && !strings.HasSuffix(path, "/"):
		http.Redirect(w, r, path+"/", http.StatusMovedPermanently)
	case notPost == nil:
		_, _ = fmt.Fprint(w, "<html>", testsite.HTML(path, "/", post(n-1), post(b.posts)), b.edits[path])
	case path == "/en/feed":
		list("<rss><channel>", "<item><link>%s</link></item>", "</channel></rss>")
	case path == "/en/sitemap":
		list("<urlset>", "<url><loc>%s</loc></url>", "</urlset>")
	case path == "/en/":
		_, _ = fmt.Fprint(w, "<html>", testsite.HTML("Home", post(b.posts), post(b.posts-1)))
	case path != "/robots.txt":
		http.Redirect(w, r, "/en"+path, http.StatusFound)
	}
}

func TestWhateverABlogDoesEachNewPostIsMailedOnce(t *testing.T) {
	const oldPosts = 3
	for seed, source := range []string{"/", "/feed", "/sitemap"} {
		t.Run(source, func(t *testing.T) {
			r, dice := newDigest(t, source), rand.New(rand.NewPCG(uint64(seed), 8))
			b := &blog{posts: oldPosts, edits: map[string]int{}, down: map[string]bool{}}
			r.web.Handle("*", b.ServeHTTP)
			r.Run()
			var got, want []string
			take := func() {
				if links := r.mailedBy(func() { r.start("digest") }); links != "nothing" {
					got = append(got, strings.Fields(strings.ReplaceAll(links, "/", ""))...)
				}
			}
			for range 24 {
				b.Lock()
				step, some := dice.IntN(8), fmt.Sprint("/p", 1+dice.IntN(b.posts+1), "/")
				switch step {
				case 0, 1:
					b.posts++
					want = append(want, fmt.Sprint("p", b.posts))
				case 2:
					b.edits[some]++
				case 3:
					b.down[[]string{"*", some}[dice.IntN(2)]] = true
				case 4:
					clear(b.down)
				}
				b.Unlock()
				switch step {
				case 5:
					r.Restart()
				case 6:
					take()
				case 7:
					r.Clock.Advance(time.Duration(dice.IntN(300)) * time.Minute)
					r.Tick()
				}
			}
			b.Lock()
			clear(b.down)
			b.Unlock()
			r.Clock.Advance(31 * 24 * time.Hour)
			r.RunFor(2 * time.Minute)
			take()
			slices.Sort(got)
			slices.Sort(want)
			if r.want("mailed", fmt.Sprint(got), fmt.Sprint(want)); len(want) < 3 {
				t.Errorf("this seed publishes only %d posts", len(want))
			}
		})
	}
}
