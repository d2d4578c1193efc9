package campaign

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Lambda's runtime has no time zones

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/cache"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

const minutesInADay = 24 * 60

// QuietHours has people wait while it is night where they are, by a campaign, its topic or both. The zero value is none.
type QuietHours []night

type night struct {
	// from and until are minutes into the day.
	from, until int
	fallback    *time.Location
}

var quietForm = lazyregexp.New(`^ *([01]?\d|2[0-3]):([0-5]\d) *[-–~] *([01]?\d|2[0-4]):([0-5]\d) *$`)

// ParseQuietHours reads "21:00-08:00". zone is for contacts who have none that is known.
func ParseQuietHours(text, zone string) (QuietHours, error) {
	if text == "" {
		return nil, nil
	}
	match := quietForm.FindStringSubmatch(text)
	if match == nil || match[3] == "24" && match[4] != "00" {
		return nil, fmt.Errorf("quiet_hours %.60q is not two times of day; write it as 21:00-08:00", text)
	}
	q := night{minutes(match[1], match[2]), minutes(match[3], match[4]) % minutesInADay, FindZone(zone)}
	if q.from == q.until {
		return nil, fmt.Errorf("quiet_hours %q leaves no time to send; give two different times, such as 21:00-08:00", text)
	}
	if q.fallback == nil {
		return nil, fmt.Errorf("timezone %.60q is not known; write an IANA name, such as Asia/Seoul", zone)
	}
	return QuietHours{q}, nil
}

// minutes takes digits, or nothing for zero.
func minutes(hours, rest string) int {
	h, _ := strconv.Atoi(hours)
	m, _ := strconv.Atoi(rest)
	return 60*h + m
}

// End returns when the quiet hours end in a zone, or the zero time if it is not quiet there now.
func (q QuietHours) End(now time.Time, zone string) (end time.Time) {
	// One night may end within the other, and then that within the first. The bound is for two that leave no time at all.
	for range 2 * len(q) {
		moved := false
		for _, n := range q {
			if next := n.end(now, zone); !next.IsZero() {
				now, end, moved = next, next, true
			}
		}
		if !moved || len(q) == 1 {
			break
		}
	}
	return end
}

// coverTheDay reports whether no minute is left for someone whose zone is known, or for someone whose zone is not.
func (q QuietHours) coverTheDay() bool {
	if len(q) < 2 {
		return false
	}
	for _, zone := range []*time.Location{time.UTC, nil} {
		free, day := false, time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)
		for minute := 0; minute < minutesInADay && !free; minute++ {
			at := day.Add(time.Duration(minute) * time.Minute)
			free = !slices.ContainsFunc(q, func(n night) bool { return n.minutesLeft(at.In(cmp.Or(zone, n.fallback))) > 0 })
		}
		if !free {
			return true
		}
	}
	return false
}

func (q night) end(now time.Time, zone string) time.Time {
	location := cmp.Or(FindZone(zone), q.fallback)
	left := q.minutesLeft(now.In(location))
	if left == 0 {
		return time.Time{}
	}
	end := now.Truncate(time.Minute).Add(time.Duration(left) * time.Minute)
	// If the clocks change meanwhile, the hour on the wall comes sooner or later than that.
	_, before := now.In(location).Zone()
	_, after := end.In(location).Zone()
	onTheWall := end.Add(time.Duration(before-after) * time.Second)
	if onTheWall.After(now) && q.minutesLeft(onTheWall.In(location)) == 0 && (after > before || q.minutesLeft(end.In(location)) > 0) {
		return onTheWall
	}
	return end
}

func (q night) minutesLeft(local time.Time) int {
	since := func(from, to int) int { return (to - from + minutesInADay) % minutesInADay }
	minute := 60*local.Hour() + local.Minute()
	if since(q.from, minute) >= since(q.from, q.until) {
		return 0
	}
	return since(minute, q.until)
}

// There are about 600 zones, so a column with more values than this is full of something else.
const zonesKept = 4096

var (
	offsetForm = lazyregexp.New(`^(?i:UTC|GMT)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?$`)
	wordStart  = lazyregexp.New(`(^|[/_-])[a-z]`)

	zones cache.Cache[string, *time.Location]
)

// FindZone reads an IANA name, or an offset east of UTC such as +09:00 or UTC+9. It returns nil for anything else.
func FindZone(name string) *time.Location {
	if len(name) > 64 {
		return nil
	}
	// A copy, since the name may be a slice of a whole batch's rows.
	zone, _ := zones.Keep(strings.Clone(name), zonesKept, func() (*time.Location, error) { return loadZone(strings.TrimSpace(name)), nil })
	return zone
}

func loadZone(name string) *time.Location {
	if match := offsetForm.FindStringSubmatch(name); match != nil {
		east := 60 * minutes(match[2], match[3])
		if match[1] == "-" {
			east = -east
		}
		return time.FixedZone(name, east)
	}
	// To Go, the first is UTC and the second this machine's zone.
	if name == "" || strings.EqualFold(name, "Local") {
		return nil
	}
	capitalised := wordStart.ReplaceAllStringFunc(strings.ToLower(strings.ReplaceAll(name, " ", "_")), strings.ToUpper)
	for _, spelling := range []string{name, capitalised, strings.ToUpper(name)} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone
		}
	}
	return nil
}
