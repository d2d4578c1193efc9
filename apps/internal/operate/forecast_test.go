package operate

import (
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

func TestForecast(t *testing.T) {
	t.Parallel()
	noon := time.Date(2027, time.January, 5, 12, 0, 0, 0, time.UTC)
	nights, err := campaign.ParseQuietHours("20:00-08:00", "UTC")
	if err != nil {
		t.Fatal(err)
	}
	hourly := func(count int) pace.Pace { return pace.Pace{Count: count, Period: time.Hour} }
	slow := pace.Domains{"slow.test": hourly(10)}
	here, seoul, atSlow := cohort{}, cohort{zone: "Asia/Seoul"}, cohort{domain: "slow.test"}
	type people = map[cohort]int64
	for name, c := range map[string]struct {
		forecast
		hours float64
	}{
		"nobody":                             {forecast{pace: hourly(100)}, 0},
		"the pace alone":                     {forecast{pace: hourly(100), people: people{here: 250}}, 2.5},
		"no pace":                            {forecast{people: people{here: 20_000_000}}, 0},
		"ends as the night begins":           {forecast{pace: hourly(100), quiet: nights, people: people{here: 800}}, 8},
		"two nights on the way":              {forecast{pace: hourly(100), quiet: nights, people: people{here: 2800}}, 52},
		"starts at night, with no pace":      {forecast{quiet: nights, people: people{seoul: 5}}, 11},
		"one zone fills another's night":     {forecast{pace: hourly(100), quiet: nights, people: people{here: 800, seoul: 100}}, 12},
		"a slow domain outlasts the rest":    {forecast{pace: hourly(100), domains: slow, people: people{here: 100, atSlow: 50}}, 5},
		"a slow domain keeps up":             {forecast{pace: hourly(100), domains: slow, people: people{here: 990, atSlow: 10}}, 10},
		"a domain is no faster than a lane":  {forecast{pace: hourly(5), domains: slow, people: people{here: 5, atSlow: 10}}, 3},
		"a canary":                           {forecast{pace: hourly(100), samples: []sample{{0.5, time.Hour}}, people: people{here: 200}}, 3},
		"a canary's wait ends at night":      {forecast{pace: hourly(100), quiet: nights, samples: []sample{{0.5, 9 * time.Hour}}, people: people{here: 200}}, 21},
		"a canary within a test":             {forecast{pace: hourly(100), samples: []sample{{0.25, time.Hour}, {0.5, 4 * time.Hour}}, people: people{here: 200}}, 7},
		"more nights than there are steps":   {forecast{pace: hourly(1), quiet: nights, people: people{here: 12 * 6000}}, 24 * 6000},
		"longer than a Duration can express": {forecast{pace: hourly(1), people: people{here: 20_000_000}}, longestForecast.Hours()},
	} {
		got := c.run(noon, noon.Add(longestForecast)).at.Sub(noon).Hours()
		if off := got - c.hours; max(off, -off) > c.hours/1000 {
			t.Errorf("%s: it takes %v hours, want %v", name, got, c.hours)
		}
	}
}
