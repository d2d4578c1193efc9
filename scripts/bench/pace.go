package main

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const smallCampaign = 10

func measurePace(t *servers.Script, o options) {
	t.Run(func(t *servers.Script) { measureOnePace(t, o) })
	if !o.given["pace"] && !o.given["concurrency"] {
		o.pace, o.concurrency = "10000/s", 4
		measureOnePace(t, o)
	}
}

func measureOnePace(t *servers.Script, o options) {
	count, period := parsePace(t, o.pace)
	perSecond, size := float64(count)/period.Seconds(), min(count, callSize)
	// Whole calls, and one more to mark the end of the last gap.
	o.users = size * (1 + max(int(o.duration.Seconds()*perSecond)/size, 1))
	calls := seededSite(t, o).sendAll(o.users, []string{everyone}, "DRUMBEAT_PACE="+o.pace)
	rate, smallest, largest := spacing(calls)
	say("Pace %s, concurrency %d, provider %v: %d calls; everyone arrived exactly once", o.pace, o.concurrency, o.latency, len(calls))
	say("  rate, start to start:  %.1f a second, %.2f%% of the pace", rate, 100*rate/perSecond)
	say("  gap between calls:     %v to %v at the sink; the pace's is %v",
		smallest.Round(10*time.Microsecond), largest.Round(10*time.Microsecond), period*time.Duration(size)/time.Duration(count))
}

// spacing leaves the last call's people out of the rate, since their share of the time is still to come.
func spacing(calls []call) (perSecond float64, smallestGap, largestGap time.Duration) {
	people := 0
	smallestGap = math.MaxInt64
	for i, next := range calls[1:] {
		gap := next.at.Sub(calls[i].at)
		people, smallestGap, largestGap = people+calls[i].size, min(smallestGap, gap), max(largestGap, gap)
	}
	return float64(people) / calls[len(calls)-1].at.Sub(calls[0].at).Seconds(), smallestGap, largestGap
}

func parsePace(t *servers.Script, text string) (count int, period time.Duration) {
	before, after, _ := strings.Cut(text, "/")
	count, _ = strconv.Atoi(before)
	period, err := time.ParseDuration(after)
	if err != nil {
		period, _ = time.ParseDuration("1" + after)
	}
	if count < 1 || period <= 0 {
		t.Fatalf("-pace %q is not recipients/period, such as 1000/5s", text)
	}
	return count, period
}

func measureMany(t *servers.Script, o options) {
	o.users = o.campaigns * smallCampaign
	s := seededSite(t, o)
	var audiences []string
	for first := 1; first <= o.users; first += smallCampaign {
		audiences = append(audiences, s.numbered(first, first+smallCampaign-1))
	}
	calls := s.sendAll(o.users, audiences)
	tick := s.firstTick()
	say("%d campaigns of %d people, default pace, provider %v: %d calls; everyone arrived exactly once",
		o.campaigns, smallCampaign, o.latency, len(calls))
	say("  from the tick to the first call:  %.2f s", calls[0].at.Sub(tick).Seconds())
	say("  from the tick to the last call:   %.2f s", calls[len(calls)-1].at.Sub(tick).Seconds())
}
