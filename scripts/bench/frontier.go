package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const (
	frontierURLs = 1_000_000
	// A kill loses at most the fetches under way, of which DRUMBEAT_CRAWL_CONCURRENCY allows this many by default.
	fetchesAtOnce = 32
)

// frontierShapes are how the URLs arrive. The pages that they lead to are the crawl scenario's, so that the rates compare.
var frontierShapes = []struct {
	name string
	args func(*web) []string
}{
	{fmt.Sprintf("%d hosts with %d pages of %d links", webHosts, archives, frontierURLs/webHosts/archives), func(w *web) []string {
		return w.atEachHost(archivePath(0))
	}},
	{fmt.Sprintf("%d sitemaps of %d URLs at once", sitemaps, frontierURLs/sitemaps), func(w *web) (args []string) {
		for host, h := range w.hosts {
			if host < sitemaps {
				args = append(args, w.url(host, sitemapPath))
			} else {
				args = append(args, "--scope", h.name)
			}
		}
		return args
	}},
}

func measureFrontier(t *servers.Script, o options) {
	for _, shape := range frontierShapes {
		say("\nFrontier from %s, delay %v, latency %v; the load is %s", shape.name, o.delay, o.latency, machineLoad())
		t.Run(func(t *servers.Script) {
			s, w := newCrawlSite(t, o, content{pages: frontierURLs, listed: frontierURLs / webHosts})
			s.measure(func() {
				s.fillAndKill(w, shape.args(w))
				s.resumeCrawl(w, shape.args(w))
			}).printSlowest("")
		})
	}
}

// crawlUntil starts a crawler, and returns it when something has happened. It looks seldom, so as not to slow the crawl.
func (s *site) crawlUntil(args []string, what string, happened func() bool) *crawler {
	c := s.startCrawler(args)
	if !servers.Poll(c.Context(), 100*time.Millisecond, 10*time.Minute, happened) {
		s.Fatalf("gave up waiting for %s, from %v", what, c)
	}
	return c
}

func (s *site) fillAndKill(w *web, args []string) {
	began := time.Now()
	// Counting the rows this often would slow the crawl, so that is done afterwards.
	c := s.crawlUntil(args, "the frontier to fill", func() bool {
		return servers.Value[bool](s.Site, `SELECT EXISTS (SELECT FROM drumbeat.crawls WHERE admitted >= $1)`, frontierURLs)
	})
	filled := time.Now()
	s.runFor(c.Process, s.duration)
	killed := time.Now()
	c.Kill()

	var urls int
	var rowBytes, allBytes float64
	s.Scan(`SELECT count(*), pg_table_size('drumbeat.pages'), pg_total_relation_size('drumbeat.pages')
		FROM drumbeat.pages WHERE role <> 'robots'`, &urls, &rowBytes, &allBytes)
	if urls < frontierURLs {
		s.Fatalf("the crawl counted %d URLs, but drumbeat.pages has %d", frontierURLs, urls)
	}
	say("  filled in:       %.1f s from the launch; then:", filled.Sub(began).Seconds())
	w.traffic().between(filled, killed).print(killed.Sub(filled), s.options)
	say("  drumbeat.pages:  %d URLs at %.0f bytes each, of which %.0f are in indexes", urls, allBytes/float64(urls), (allBytes-rowBytes)/float64(urls))
	say("  process:         %s; the target is under 128 MB", c.cost())
}

// resumeCrawl runs the same command until every host has been asked again, even those whose leases must first expire.
func (s *site) resumeCrawl(w *web, args []string) {
	began := time.Now()
	c := s.crawlUntil(args, "every host to be asked again", func() bool {
		return !slices.ContainsFunc(w.traffic().between(began, time.Now()), func(hits []hit) bool { return len(hits) == 0 })
	})
	reached := time.Now()
	s.runFor(c.Process, s.duration-reached.Sub(began))
	ended := time.Now()
	c.Kill()
	t := w.traffic()
	again := servers.Must(t.check(s.delay, fetchesAtOnce))
	say("After SIGKILL it went on at every host within %.1f s, and fetched %d pages again. It was polite throughout.", reached.Sub(began).Seconds(), again)
	say("  rate:            %.1f requests a second, while the killed leases expire", float64(t.between(began, ended).requests())/ended.Sub(began).Seconds())
	say("  process:         %s; the load is %s", c.cost(), machineLoad())
}
