package crawl_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testsite"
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
			crawl, err := r.App.Crawler.Frontier.Open(t.Context(), plan)
			r.Check(err)
			for range 3 {
				// A worker stops after a few pages, and another is killed with turns in hand.
				ctx, stop := context.WithCancel(t.Context())
				until := crawl.Visited + 1 + dice.Int64N(2)
				_ = r.App.Crawler.Crawl(ctx, plan, false, func(now frontier.Crawl, _ []frontier.Page) error {
					if crawl = now; now.Visited >= until {
						stop()
					}
					return nil
				})
				stop()
				r.Clock.Advance(time.Duration(dice.IntN(3)) * time.Second)
				_, err := r.App.Crawler.Frontier.Claim(t.Context(), crawl.ID, 2, 3*time.Second)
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
