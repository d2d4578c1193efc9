package campaign

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

var timeZone = trimmed(func(_ *reader, name string) (any, error) {
	if _, err := ParseCron("@daily", name); err != nil {
		return nil, fmt.Errorf("%.60q is unknown; use an IANA name, such as UTC or Asia/Seoul", name)
	}
	return name, nil
})

// checkCron takes a nil zone as UTC, like the column's default.
func checkCron(spec string, zone *time.Location) error {
	if len(spec) > 500 {
		return errors.New("cron must be at most 500 characters")
	}
	_, err := ParseCron(spec, zone.String())
	return err
}

var timeForm = lazyregexp.New(`^(\d{4}[-/.]\d\d?[-/.]\d\d?)(?:T|\s+)(\d\d?:\d\d)(:\d\d(?:\.\d+)?)?\s*(Z|UTC|[-+](?:0\d|1[0-4])(?::?[0-5]\d)?)?$`)

// parseTime reads a time without an offset in zone, and refuses it if zone is nil.
func parseTime(text string, zone *time.Location) (time.Time, error) {
	parts := timeForm.FindStringSubmatch(strings.ToUpper(text))
	if parts == nil {
		return time.Time{}, errors.New("is not a date and time; write year-month-day and a 24-hour time, such as 2027-03-01 09:00 +09:00")
	}
	offset := cmp.Or(strings.Trim(strings.ReplaceAll(parts[4], ":", ""), "ZUTC"), "+00")
	day := strings.NewReplacer("/", "-", ".", "-").Replace(parts[1])
	at, err := time.Parse("2006-1-2 15:04:05 -0700", fmt.Sprintf("%s %s%s %.5s", day, parts[2], cmp.Or(parts[3], ":00"), offset+"00"))
	switch {
	case err != nil:
		return time.Time{}, errors.New("is not on the calendar or the clock; write year-month-day and a 24-hour time")
	case at.Year() < 1970 || at.Year() > 9998:
		return time.Time{}, errors.New("must be between the years 1970 and 9998")
	case parts[4] != "":
		return at, nil
	case zone == nil:
		return time.Time{}, errors.New("does not say whose clock it is on; add an offset such as +09:00 or Z, or a key such as timezone: Asia/Seoul")
	}
	return onClockOf(zone, at)
}

// onClockOf returns the one moment at which the zone's clocks show wall, which is written as UTC.
func onClockOf(zone *time.Location, wall time.Time) (found time.Time, err error) {
	for _, days := range []int{-1, 1} {
		_, offset := wall.AddDate(0, 0, days).In(zone).Zone()
		at := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := at.Zone(); actual != offset {
			continue
		}
		if !found.IsZero() && !found.Equal(at) {
			return time.Time{}, fmt.Errorf("comes twice in %s, as the clocks go back; add %s for the first or %s for the second",
				zone, found.Format("-07:00"), at.Format("-07:00"))
		}
		found = at
	}
	if found.IsZero() {
		return found, fmt.Errorf("never comes in %s, as the clocks go forward; choose another time", zone)
	}
	return found, nil
}
