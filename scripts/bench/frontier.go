package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	frontierURLs = 1_000_000
	// A kill loses at most the turns in hand, of which DRUMBEAT_CRAWL_CONCURRENCY allows this many by default.
	turnsInHand = 32
)

// frontierShape is how the URLs arrive. The pages that they lead to are the crawl scenario's, so that the rates compare.
type frontierShape struct {
	name string
	args func(*web) []string
}

var frontierShapes = []frontierShape{
	{fmt.Sprintf("%d hosts with %d pages of %d links", webHosts, archives, frontierURLs/webHosts/archives), func(w *web) (args []string) {
		for host := range w.hosts {
			args = append(args, w.url(host, archivePath(0)))
		}
		return args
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

func measureFrontier(ctx context.Context, o options) error {
	if !o.given["latency"] {
		o.latency = webLatency
	}
	if !o.given["duration"] {
		o.duration = 15 * time.Second
	}
	for _, shape := range frontierShapes {
		say("\nFrontier from %s, delay %v, latency %v; the load is %s", shape.name, o.delay, o.latency, machineLoad())
		err := withWeb(ctx, o, content{pages: frontierURLs, listed: frontierURLs / webHosts}, func(s *site, w *web) error {
			server, err := s.onServer(ctx, func() error {
				if err := s.fillAndKill(ctx, w, shape.args(w)); err != nil {
					return err
				}
				return s.goOn(ctx, w, shape.args(w))
			})
			if err != nil {
				return err
			}
			return s.printStatements(ctx, server)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *site) fillAndKill(ctx context.Context, w *web, args []string) error {
	began := time.Now()
	c, err := s.startCrawler(ctx, args)
	if err != nil {
		return err
	}
	defer c.kill()
	// Counting the rows this often would slow the crawl, so that is done afterwards.
	err = c.runUntil("the frontier to fill", func() (full bool, err error) {
		err = s.DB.QueryRow(ctx, `SELECT EXISTS (SELECT FROM drumbeat.crawls WHERE admitted >= $1)`, frontierURLs).Scan(&full)
		return full, err
	})
	filled := time.Now()
	if err == nil {
		err = c.runFor(s.duration)
	}
	if err != nil {
		return err
	}
	killed := time.Now()
	c.kill()

	var urls int
	var rowBytes, allBytes float64
	err = s.DB.QueryRow(ctx, `SELECT count(*), pg_table_size('drumbeat.pages'), pg_total_relation_size('drumbeat.pages')
		FROM drumbeat.pages WHERE role <> 'robots'`).Scan(&urls, &rowBytes, &allBytes)
	if err != nil {
		return err
	} else if urls < frontierURLs {
		return fmt.Errorf("the crawl counted %d URLs, but drumbeat.pages has %d", frontierURLs, urls)
	}
	say("  filled in:       %.1f s from the launch; then:", filled.Sub(began).Seconds())
	w.traffic().between(filled, killed).print(killed.Sub(filled), s.options)
	say("  drumbeat.pages:  %d URLs at %.0f bytes each, of which %.0f are in indexes", urls, allBytes/float64(urls), (allBytes-rowBytes)/float64(urls))
	say("  process:         %s; the target is under 128 MB", c.cost())
	return nil
}

// goOn runs the same command until every host has been asked again, even those whose turns the kill has left to lapse.
func (s *site) goOn(ctx context.Context, w *web, args []string) error {
	began := time.Now()
	c, err := s.startCrawler(ctx, args)
	if err != nil {
		return err
	}
	defer c.kill()
	err = c.runUntil("every host to be asked again", func() (bool, error) {
		return !slices.ContainsFunc(w.traffic().between(began, time.Now()), func(hits []hit) bool { return len(hits) == 0 }), nil
	})
	reached := time.Now()
	if err == nil {
		err = c.runFor(s.duration - reached.Sub(began))
	}
	if err != nil {
		return err
	}
	ended := time.Now()
	c.kill()
	t := w.traffic()
	again, err := t.check(s.delay, turnsInHand)
	if err != nil {
		return err
	}
	say("After SIGKILL it went on at every host within %.1f s, and fetched %d pages again. It was polite throughout.", reached.Sub(began).Seconds(), again)
	say("  rate:            %.1f requests a second, while the killed turns lapse", float64(t.between(began, ended).requests())/ended.Sub(began).Seconds())
	say("  process:         %s; the load is %s", c.cost(), machineLoad())
	return nil
}
