package main

import (
	"context"
	"errors"
	"math"
	"time"
)

const webLatency = 50 * time.Millisecond

func measureCrawl(ctx context.Context, o options) error {
	if !o.given["latency"] {
		o.latency = webLatency
	}
	if o.delay+o.latency <= 0 {
		return errors.New("-delay or -latency must be more than 0, or politeness sets no limit to measure against")
	}
	// One turn at each host goes to its robots.txt.
	pages := max(int(o.duration/(o.delay+o.latency))-1, 1)
	return withWeb(ctx, o, content{pages: pages}, func(s *site, w *web) error {
		say("Crawl of %d hosts with %d pages each, delay %v, latency %v, processes %d; the load is %s", webHosts, pages, o.delay, o.latency, o.processes, machineLoad())
		var crawlers []*crawler
		var took time.Duration
		ownBefore := ownCPU()
		server, err := s.onServer(ctx, func() (err error) {
			began := time.Now()
			crawlers, err = s.crawlWhole(ctx, w)
			took = time.Since(began)
			return err
		})
		if err != nil {
			return err
		}
		t := w.traffic()
		if _, err := t.check(o.delay, 0); err != nil {
			return err
		}
		if err := t.checkWhole(pages); err != nil {
			return err
		}
		say("Each page was fetched once, one at a time at a host and never within the delay. From the launch to the last exit:")
		t.print(took, o)
		say("  least possible:  %.2f s, since no delay follows a host's last request", (time.Duration(pages+1)*(o.delay+o.latency) - o.delay).Seconds())
		for _, c := range crawlers {
			say("  process:         %s", c.cost())
		}
		say("  beside it:       CPU %.1f s in PostgreSQL and %.1f s in the hosts; the load is %s", server.cpuSeconds, (ownCPU() - ownBefore).Seconds(), machineLoad())
		return s.printStatements(ctx, server)
	})
}

// crawlWhole runs the processes to their end, and checks that each listed every page.
func (s *site) crawlWhole(ctx context.Context, w *web) (crawlers []*crawler, err error) {
	var starts []string
	for host := range w.hosts {
		starts = append(starts, w.url(host, pagePath(0)))
	}
	for range s.processes {
		c, err := s.startCrawler(ctx, starts)
		if err != nil {
			return nil, err
		}
		defer c.kill()
		crawlers = append(crawlers, c)
	}
	for _, c := range crawlers {
		if <-c.exited; !c.cmd.ProcessState.Success() || int(c.listed) != webHosts*w.pages {
			return nil, c.failure()
		}
	}
	return crawlers, nil
}

func (s *site) printStatements(ctx context.Context, server serverCost) error {
	if math.IsNaN(server.statements) {
		return nil
	}
	statements, err := s.slowestStatements(ctx)
	say("PostgreSQL's time in execution, without planning or commits:")
	for _, statement := range statements {
		say("%s", statement)
	}
	return err
}
