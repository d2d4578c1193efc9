package campaign

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/netresearch/go-cron"
)

var cronParser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow |
	cron.DowOrDom | cron.StepWildcard | cron.LenientSteps | cron.DowStepToSaturday)

var cronNicknames = map[string]string{
	"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
	"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
}

// Cron is a five-field schedule in a time zone, with Vixie cron's rules for
// daylight saving. The library only ever sees wall-clock time written as UTC.
type Cron struct {
	wall cron.Schedule
	zone *time.Location
	// fixed means that neither minute nor hour starts with a star.
	fixed bool
}

// ParseCron reads a campaign's cron and timezone.
func ParseCron(spec, timezone string) (Cron, error) {
	zone, err := time.LoadLocation(strings.TrimSpace(timezone))
	// These differ from machine to machine.
	if err != nil || zone == time.Local || slices.Contains([]string{"localtime", "posixrules"}, zone.String()) {
		return Cron{}, fmt.Errorf("timezone %q is unknown; use an IANA name, such as UTC or Asia/Seoul", timezone)
	}
	fields := strings.Fields(spec)
	if full, ok := cronNicknames[strings.ToLower(strings.TrimSpace(spec))]; ok {
		fields = strings.Fields(full)
	}
	const help = `write minute, hour, day of month, month and day of week, such as "0 9 * * MON"`
	if len(fields) != 5 || strings.Contains(spec, "=") {
		return Cron{}, fmt.Errorf("cron %q does not have five fields; %s", spec, help)
	}
	// Only a star at its start makes a day field unrestricted, but the library takes one anywhere.
	fields[2], fields[4] = strings.ReplaceAll(fields[2], ",*", ",1-31"), strings.ReplaceAll(fields[4], ",*", ",0-7")
	wall, err := cronParser.Parse("CRON_TZ=UTC " + strings.Join(fields, " "))
	if err != nil {
		return Cron{}, fmt.Errorf("cron %q cannot be read: %w; %s", spec, err, help)
	}
	c := Cron{wall: wall, zone: zone, fixed: fields[0][0] != '*' && fields[1][0] != '*'}
	// Late enough for today's rules of daylight saving, which skip "* 2 8-14 3 */7" in New York every year.
	if c.Next(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return Cron{}, fmt.Errorf("cron %q names a time that never comes in %s; %s", spec, zone, help)
	}
	return c, nil
}

// A 29 February that is a Sunday can be this many years away.
const cronHorizon = 40

// nextWall asks again and again, because the library looks only five years ahead.
func (c Cron) nextWall(after time.Time) time.Time {
	for years := 0; years <= cronHorizon; years += 4 {
		if next := c.wall.Next(after.AddDate(years, 0, 0)); !next.IsZero() {
			return next
		}
	}
	return time.Time{}
}

// Next returns the first occurrence after the given time, or zero if there is none.
// It walks the stretches in which the zone's offset stays the same.
func (c Cron) Next(after time.Time) time.Time {
	at := after.In(c.zone)
	from := wallClock(at, at)
	for at.Year() <= after.Year()+cronHorizon+1 {
		start, end := at.ZoneBounds()
		if !end.IsZero() && !end.After(at) {
			end = at.Add(24 * time.Hour) // on a leap year's last day, Go's bound is already past
		}
		if c.fixed && !start.IsZero() {
			// Where the clock was before this stretch: a repeated hour is passed over, and a skipped one is caught up.
			before := wallClock(start, start.Add(-time.Second)).Add(-time.Second)
			if before.After(from) || at.After(after) && at.Equal(start) {
				from = before
			}
		}
		wall := c.nextWall(from)
		if wall.IsZero() {
			return wall
		}
		_, offset := at.Zone()
		next := wall.Add(-time.Duration(offset) * time.Second)
		if next.Before(at) {
			return at.UTC()
		}
		if end.IsZero() || next.Before(end) {
			return next
		}
		at = end
		from = wallClock(at, at).Add(-time.Second)
	}
	return time.Time{}
}

// wallClock writes as UTC what a clock shows at t, with the offset in force at offsetAt.
func wallClock(t, offsetAt time.Time) time.Time {
	_, offset := offsetAt.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}
