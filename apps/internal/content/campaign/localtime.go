package campaign

import (
	"cmp"
	"fmt"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// LocalTime has each person wait until their own clock shows a time of day. The zero value is none.
type LocalTime struct {
	daily Cron
	from  time.Time
}

var localTimeForm = lazyregexp.New(`^([01]?\d|2[0-3]):([0-5]\d)(:00)?$`)

// ParseLocalTime reads "09:00", which is to come no sooner than from. zone is for contacts who have none that is known.
func ParseLocalTime(text, zone string, from time.Time) (LocalTime, error) {
	if text == "" {
		return LocalTime{}, nil
	}
	match := localTimeForm.FindStringSubmatch(text)
	if match == nil {
		return LocalTime{}, fmt.Errorf("local_time %.60q is not a time of day; write hours and minutes on a 24-hour clock, such as 09:00", text)
	}
	daily, err := ParseCron(match[2]+" "+match[1]+" * * *", "UTC")
	if daily.zone = FindZone(zone); daily.zone == nil {
		return LocalTime{}, fmt.Errorf("timezone %.60q is not known; write an IANA name, such as Asia/Seoul", zone)
	}
	return LocalTime{daily, from}, err
}

// IsSet reports whether anyone has to wait.
func (l LocalTime) IsSet() bool { return l.daily.wall != nil }

// NoSoonerThan returns the same time of day, from a moment on if that is later.
func (l LocalTime) NoSoonerThan(at time.Time) LocalTime {
	if at.After(l.from) {
		l.from = at
	}
	return l
}

// In returns when a zone's clocks first show the time, or the zero time if none is set. The minute that has begun counts.
// As for a cron, a time that daylight saving skips comes at the end of the gap, and one that it repeats comes once.
func (l LocalTime) In(zone string) time.Time {
	if !l.IsSet() {
		return time.Time{}
	}
	l.daily.zone = cmp.Or(FindZone(zone), l.daily.zone)
	return l.daily.Next(l.from.Truncate(time.Minute).Add(-time.Second)).UTC()
}

var localTime = trimmed(func(_ *reader, text string) (any, error) {
	if !localTimeForm.MatchString(text) {
		return nil, fmt.Errorf("must be hours and minutes on a 24-hour clock, such as 09:00, not %.60q", text)
	}
	return text, nil
})
