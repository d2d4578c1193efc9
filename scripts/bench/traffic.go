package main

import (
	"fmt"
	"slices"
	"time"
)

// between keeps the requests that began in a span.
func (t traffic) between(from, to time.Time) (within traffic) {
	for _, hits := range t {
		within = append(within, slices.DeleteFunc(slices.Clone(hits), func(h hit) bool { return h.began.Before(from) || !h.began.Before(to) }))
	}
	return within
}

func (t traffic) requests() int { return len(slices.Concat(t...)) }

// gaps are the times from the end of a request to the start of its host's next, shortest first.
func (t traffic) gaps() (gaps []time.Duration) {
	for _, hits := range t {
		for i := 1; i < len(hits); i++ {
			gaps = append(gaps, hits[i].began.Sub(hits[i-1].ended))
		}
	}
	slices.Sort(gaps)
	return gaps
}

// check fails unless the crawl was polite, and fetched at most so many pages a second time. It returns how many it did.
func (t traffic) check(delay time.Duration, mostAgain int) (again int, err error) {
	switch gaps := t.gaps(); {
	case len(gaps) == 0:
		return 0, fmt.Errorf("no host got a second request, of %d in all", t.requests())
	case gaps[0] < 0:
		return 0, fmt.Errorf("a host had two requests at once, for %v", -gaps[0])
	case gaps[0] < delay:
		return 0, fmt.Errorf("a host had a gap of %v, which is under the delay of %v", gaps[0], delay)
	}
	for host, hits := range t {
		asked := map[string]bool{}
		for _, h := range hits {
			if asked[h.path] {
				again++
			}
			if again > mostAgain {
				return again, fmt.Errorf("%s at host %d was fetched twice, and at most %d pages may be", h.path, host+1, mostAgain)
			}
			asked[h.path] = true
		}
	}
	return again, nil
}

// checkWhole fails unless each host was asked for its robots.txt first, and then for so many pages and nothing else.
func (t traffic) checkWhole(pages int) error {
	for host, hits := range t {
		for n := range pages {
			if path := pagePath(n); !slices.ContainsFunc(hits, func(h hit) bool { return h.path == path }) {
				return fmt.Errorf("%s at host %d was missed", path, host+1)
			}
		}
		if len(hits) != pages+1 || hits[0].path != robotsPath {
			return fmt.Errorf("host %d had %d requests, the first for %s; want %s and %d pages", host+1, len(hits), hits[0].path, robotsPath, pages)
		}
	}
	return nil
}

// print reports the rate over a span that holds all of these requests.
func (t traffic) print(span time.Duration, o options) {
	rate := float64(t.requests()) / span.Seconds()
	say("  rate:            %.1f requests a second: %d in %.2f s", rate, t.requests(), span.Seconds())
	say("                   %.1f%% of hosts/(delay + latency), which is what politeness allows; the target is 90%%", 100*rate*(o.delay+o.latency).Seconds()/webHosts)
	say("                   %.1f%% of hosts/delay", 100*rate*o.delay.Seconds()/webHosts)
	if gaps := t.gaps(); len(gaps) > 0 {
		say("  gap at a host:   least %.1f ms, median %.1f, p99 %.1f, most %.1f",
			percentile(gaps, 0), percentile(gaps, 50), percentile(gaps, 99), percentile(gaps, 100))
	}
}
