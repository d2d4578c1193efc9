package operate

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
)

// Wave is the recipients whose clocks show a local time at the same moment.
type Wave struct {
	// Ends is by the pace alone, and after the waves before it.
	Starts, Ends time.Time
	People       int64
	// Zones has the largest first.
	Zones []string
}

// Where names its largest zones.
func (w Wave) Where() string { return strings.Join(words.FirstFew(w.Zones, 3), ", ") }

// planWaves lists them, earliest first, and warns of those that would not be over within their hour.
func (p *Plan) planWaves() {
	if !p.local.IsSet() {
		return
	}
	byStart, inQuietHours := map[time.Time]*Wave{}, int64(0)
	for _, zone := range LargestFirst(p.byZone) {
		starts, people := p.local.In(zone), p.byZone[zone].People
		if byStart[starts] == nil {
			byStart[starts] = &Wave{Starts: starts}
		}
		w := byStart[starts]
		if w.People += people; !slices.Contains(w.Zones, cmp.Or(zone, p.Definition.Timezone)) {
			w.Zones = append(w.Zones, cmp.Or(zone, p.Definition.Timezone))
		}
		if !p.quiet.End(starts, zone).IsZero() {
			inQuietHours += people
		}
	}
	var free time.Time
	for _, starts := range slices.SortedFunc(maps.Keys(byStart), time.Time.Compare) {
		w := *byStart[starts]
		if starts.After(free) {
			free = starts
		}
		free = free.Add(p.Pace.Cost(int(w.People)))
		w.Ends = free
		p.Waves = append(p.Waves, w)
		p.warnIf(w.Ends.Sub(starts) > time.Hour, "the wave of %s does not fit into its hour: at %s, the last of its %s would get it %s late; raise the pace, or accept that",
			w.Zones[0], p.Pace, words.People(w.People), words.Elapsed(w.Ends.Sub(starts).Round(time.Minute)))
	}
	p.warnIf(inQuietHours > 0, "local_time is within the quiet hours of %s, who would wait until those end", words.People(inQuietHours))
}

// LargestFirst returns the keys of some tallies.
func LargestFirst(tallies map[string]*Tally) []string {
	return slices.SortedFunc(maps.Keys(tallies), func(a, b string) int {
		return cmp.Or(cmp.Compare(tallies[b].People, tallies[a].People), cmp.Compare(a, b))
	})
}
