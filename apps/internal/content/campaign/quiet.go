package campaign

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

const minutesInADay = 24 * 60

// QuietHours has people wait while it is night where they are. The zero value is none.
type QuietHours struct {
	// from and until are minutes into the day.
	from, until int
	fallback    *time.Location
}

var quietForm = regexp.MustCompile(`^ *([01]?\d|2[0-3]):([0-5]\d) *[-–~] *([01]?\d|2[0-4]):([0-5]\d) *$`)

// ParseQuietHours reads "21:00-08:00". zone is for contacts who have none that is known.
func ParseQuietHours(text, zone string) (q QuietHours, err error) {
	if text == "" {
		return q, nil
	}
	match := quietForm.FindStringSubmatch(text)
	if match == nil || match[3] == "24" && match[4] != "00" {
		return q, fmt.Errorf("quiet_hours %.60q is not two times of day; write it as 21:00-08:00", text)
	}
	if q.from, q.until = minutes(match[1], match[2]), minutes(match[3], match[4])%minutesInADay; q.from == q.until {
		return q, fmt.Errorf("quiet_hours %q leaves no time to send; give two different times, such as 21:00-08:00", text)
	}
	if q.fallback = FindZone(zone); q.fallback == nil {
		return q, fmt.Errorf("timezone %.60q is not known; write an IANA name, such as Asia/Seoul", zone)
	}
	return q, nil
}

// minutes takes digits, or nothing for zero.
func minutes(hours, rest string) int {
	h, _ := strconv.Atoi(hours)
	m, _ := strconv.Atoi(rest)
	return 60*h + m
}

// End returns when the quiet hours end in a zone, or the zero time if it is not quiet there now.
func (q QuietHours) End(now time.Time, zone string) time.Time {
	if q.fallback == nil {
		return time.Time{}
	}
	location := FindZone(zone)
	if location == nil {
		location = q.fallback
	}
	left := q.minutesLeft(now.In(location))
	if left == 0 {
		return time.Time{}
	}
	end := now.Truncate(time.Minute).Add(time.Duration(left) * time.Minute)
	// If the clocks change meanwhile, the hour on the wall comes sooner or later than that.
	_, before := now.In(location).Zone()
	_, after := end.In(location).Zone()
	if onTheWall := end.Add(time.Duration(before-after) * time.Second); onTheWall.After(now) && q.minutesLeft(onTheWall.In(location)) == 0 && (after > before || q.minutesLeft(end.In(location)) > 0) {
		return onTheWall
	}
	return end
}

func (q QuietHours) minutesLeft(local time.Time) int {
	since := func(from, to int) int { return (to - from + minutesInADay) % minutesInADay }
	minute := 60*local.Hour() + local.Minute()
	if since(q.from, minute) >= since(q.from, q.until) {
		return 0
	}
	return since(minute, q.until)
}
