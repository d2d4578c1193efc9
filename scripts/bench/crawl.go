package main

import (
	"bytes"
	"fmt"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

func measureCrawl(t *servers.Script, o options) {
	if o.delay+o.latency <= 0 {
		t.Fatalf("-delay or -latency must be more than 0, or politeness sets no limit to measure against")
	}
	// One request to each host is for its robots.txt.
	pages := max(int(o.duration/(o.delay+o.latency))-1, 1)
	s, w := newCrawlSite(t, o, content{pages: pages})
	say("Crawl of %d hosts with %d pages each, delay %v, latency %v, processes %d; the load is %s", webHosts, pages, o.delay, o.latency, o.processes, machineLoad())
	var crawlers []*crawler
	var took time.Duration
	spent := s.measure(func() {
		began := time.Now()
		for range o.processes {
			crawlers = append(crawlers, s.startCrawler(w.atEachHost(pagePath(0))))
		}
		for _, c := range crawlers {
			c.Wait()
			if c.listed != webHosts*pages {
				t.Fatalf("%d pages were listed by %v", c.listed, c)
			}
		}
		took = time.Since(began)
	})
	requests := w.traffic()
	servers.Must(requests.check(o.delay, 0))
	t.Check(requests.checkWhole(pages))
	say("Each page was fetched once, one at a time at a host and never within the delay. From the launch to the last exit:")
	requests.print(took, o)
	say("  least possible:  %.2f s, since no delay follows a host's last request", (time.Duration(pages+1)*(o.delay+o.latency) - o.delay).Seconds())
	for _, c := range crawlers {
		say("  process:         %s", c.cost())
	}
	say("  beside it:       CPU %.1f s in PostgreSQL and %.1f s in the hosts; the load is %s", spent.postgresCPU, spent.ownCPU, machineLoad())
	spent.printSlowest("")
}

// newCrawlSite returns a migrated site whose crawler may reach a new web. Its other settings are the defaults.
func newCrawlSite(t *servers.Script, o options, c content) (*site, *web) {
	s := newSite(t, o)
	s.Set("DRUMBEAT_CRAWL_ALLOW=127.0.0.0/8", "DRUMBEAT_CRAWL_DELAY="+o.delay.String())
	s.emptyLedger()
	return s, startWeb(t, o.latency, c)
}

// crawler is a process of drumbeat crawl.
type crawler struct {
	*servers.Process

	// listed counts the lines of its output. Read it once the process has exited.
	listed int
}

func (s *site) startCrawler(args []string) *crawler {
	c, program := &crawler{}, s.Drumbeat
	program.Stdout = c
	c.Process = program.Start(s, append([]string{"crawl", "--json", "--max-pages", "10000000"}, args...)...)
	return c
}

func (c *crawler) Write(text []byte) (int, error) {
	c.listed += bytes.Count(text, []byte("\n"))
	return len(text), nil
}

func (c *crawler) cost() string {
	return fmt.Sprintf("peak memory %.0f MB, CPU %.1f s", peakMB(c.Cmd.ProcessState), cpuSeconds(c.Cmd.ProcessState))
}
