package campaign

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestCronStartsWhenVixieCronWould(t *testing.T) {
	t.Parallel()
	const newYork = "America/New_York"
	for _, c := range []struct{ name, spec, zone, after, want string }{
		{"a skipped time runs after the jump", "30 2 * * *", newYork, "2027-03-13T08:00", "2027-03-14T07:00 2027-03-15T06:30"},
		{"several skipped times run once", "0,30 2,3 * * *", newYork, "2027-03-14T00:00", "2027-03-14T07:00 2027-03-14T07:30 2027-03-15T06:00"},
		{"a repeated time runs once", "30 1 * * *", newYork, "2027-11-06T08:00", "2027-11-07T05:30 2027-11-08T06:30"},
		{"even when asked in the repeat", "30 1 * * *", newYork, "2027-11-07T06:10", "2027-11-08T06:30"},
		{"a starred hour follows the clock", "30 * * * *", newYork, "2027-11-07T05:00", "2027-11-07T05:30 2027-11-07T06:30 2027-11-07T07:30"},
		{"a starred minute is skipped with it", "*/30 2 * * *", newYork, "2027-03-14T00:00", "2027-03-15T06:00"},
		{"either day matches", "0 0 6 * FRI", "UTC", "2027-01-05T00:00", "2027-01-06T00:00 2027-01-08T00:00"},
		{"after a star both must", "0 0 */2 * fri", "UTC", "2027-01-05T00:00", "2027-01-15T00:00 2027-01-29T00:00"},
		{"only a star at the start counts", "0 0 6,*/10 * 5", "UTC", "2027-01-05T00:00", "2027-01-06T00:00 2027-01-08T00:00"},
		{"even a bare one", "0 0 8 * 5,*", "UTC", "2027-01-05T00:00", "2027-01-06T00:00"},
		{"Sunday is 0", "0 0 * * 0", "UTC", "2027-01-05T00:00", "2027-01-10T00:00"},
		{"Sunday is 7", "0 0 * * 6-7", "UTC", "2027-01-05T00:00", "2027-01-09T00:00 2027-01-10T00:00 2027-01-16T00:00"},
		{"a range may end on SUN", "0 0 * * SAT-SUN", "UTC", "2027-01-05T00:00", "2027-01-09T00:00 2027-01-10T00:00 2027-01-16T00:00"},
		{"a leap day on a Sunday", "0 0 29 2 */7", "UTC", "2088-03-01T00:00", "2128-02-29T00:00"},
		{"the end of a far leap year", "0 12 * * *", newYork, "2040-12-30T18:00", "2040-12-31T17:00 2041-01-01T17:00"},
		{"a nickname", " @Weekly ", " Asia/Seoul ", "2027-01-05T00:00", "2027-01-09T15:00"},
	} {
		const layout = "2006-01-02T15:04"
		cron, err := ParseCron(c.spec, c.zone)
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
			continue
		}
		at, _ := time.Parse(layout, c.after)
		for want := range strings.FieldsSeq(c.want) {
			if at = cron.Next(at); at.UTC().Format(layout) != want {
				t.Errorf("%s: got %s, want %s", c.name, at, want)
			}
		}
	}
}

func TestBadCronNamesTheFix(t *testing.T) {
	t.Parallel()
	const fields, zones = `such as "0 9 * * MON"`, "use an IANA name"
	for _, c := range []struct{ spec, zone, cause, fix string }{
		{"", "UTC", "five fields", fields},
		{"0 0 9 * * *", "UTC", "five fields", fields},
		{"@reboot", "UTC", "five fields", fields},
		{"@every 1s", "UTC", "five fields", fields},
		{"TZ=Asia/Seoul 9 * * *", "UTC", "five fields", fields},
		{"60 9 * * *", "UTC", "60", fields},
		{"*/0 9 * * *", "UTC", "cannot be read", fields},
		{"0 9 L * *", "UTC", "cannot be read", fields},
		{"0 9 * * MONDAY", "UTC", "MONDAY", fields},
		{", 9 * * *", "UTC", "cron", fields},
		{"0 9 30 2 *", "UTC", "never comes", fields},
		{"* 2 8-14 3 */7", "America/New_York", "never comes in America/New_York", fields},
		{"0 9 * * *", "Seoul", "Seoul", zones},
		{"0 9 * * *", "+09:00", "+09:00", zones},
		{"0 9 * * *", "Local", "Local", zones},
		{"0 9 * * *", "localtime", "localtime", zones},
		{"0 9 * * *", "posixrules", "posixrules", zones},
	} {
		if _, err := ParseCron(c.spec, c.zone); err == nil || !strings.Contains(err.Error(), c.cause) || !strings.Contains(err.Error(), c.fix) {
			t.Errorf("%q in %s: got %v, want %q and %q", c.spec, c.zone, err, c.cause, c.fix)
		}
	}
}

// A cronField is drawn as text and as the values that it means, so the oracle parses nothing.
type cronField struct {
	text   string
	values []int
}

func (f cronField) has(value int) bool { return slices.Contains(f.values, value) }
func (f cronField) starred() bool      { return f.text[0] == '*' }

// drawCronField favours near, so that a schedule often meets the change of the clocks.
func drawCronField(t *rapid.T, low, high, near int) (f cronField) {
	number := rapid.OneOf(rapid.IntRange(max(low, near-1), min(high, near+1)), rapid.IntRange(low, high))
	var items []string
	for range rapid.IntRange(1, 2).Draw(t, "items") {
		a, b, step := number.Draw(t, "a"), number.Draw(t, "b"), rapid.IntRange(1, high+1).Draw(t, "step")
		from, to := min(a, b), max(a, b)
		switch rapid.IntRange(0, 4).Draw(t, "form") {
		case 0:
			items, from, to, step = append(items, fmt.Sprint(a)), a, a, 1
		case 1:
			items, from, to, step = append(items, "*"), low, high, 1
		case 2:
			items, step = append(items, fmt.Sprintf("%d-%d", from, to)), 1
		case 3:
			items, from, to = append(items, fmt.Sprintf("*/%d", step)), low, high
		default:
			items = append(items, fmt.Sprintf("%d-%d/%d", from, to, step))
		}
		for ; from <= to; from += step {
			f.values = append(f.values, from)
		}
	}
	f.text = strings.Join(items, ",")
	return f
}

type cronOracle struct{ minute, hour, day, month, weekday cronField }

func (o cronOracle) matches(wall time.Time) bool {
	if !o.minute.has(wall.Minute()) || !o.hour.has(wall.Hour()) || !o.month.has(int(wall.Month())) {
		return false
	}
	day, weekday := o.day.has(wall.Day()), o.weekday.has(int(wall.Weekday())) || wall.Weekday() == time.Sunday && o.weekday.has(7)
	if o.day.starred() || o.weekday.starred() {
		return day && weekday
	}
	return day || weekday
}

// starts wakes every minute, as the daemon does. A job at a fixed time is run
// for each minute that the wall clock reaches, or passes, for the first time.
func (o cronOracle) starts(from, to time.Time) (starts []time.Time) {
	wallAt := func(at time.Time) time.Time {
		year, month, day := at.Date()
		hour, minute, _ := at.Clock()
		return time.Date(year, month, day, hour, minute, 0, 0, time.UTC)
	}
	reached := wallAt(from)
	for at := from.Add(time.Minute); at.Before(to); at = at.Add(time.Minute) {
		wall, due := wallAt(at), false
		for reached.Before(wall) {
			reached = reached.Add(time.Minute)
			due = due || o.matches(reached)
		}
		if o.minute.starred() || o.hour.starred() {
			due = o.matches(wall)
		}
		if due {
			starts = append(starts, at)
		}
	}
	return starts
}

// Each is a zone, and a day after which its clocks change in some odd way.
var clockChanges = []string{
	"America/New_York 2027-01-01", "America/New_York 2027-06-01", "America/New_York 2044-12-01", "Europe/Dublin 2027-06-01",
	"Australia/Lord_Howe 2027-01-01", "Australia/Lord_Howe 2027-06-01", "Pacific/Chatham 2027-06-01", // half an hour; at 02:45
	"America/Sao_Paulo 2018-01-01", "America/Sao_Paulo 2018-06-01", "America/Havana 2027-06-01", // at midnight
	"Pacific/Apia 2011-12-01", "Antarctica/Troll 2027-01-01", "Antarctica/Troll 2027-06-01", // a whole day; two hours
	"Asia/Kathmandu 1985-06-01", "Africa/Casablanca 2025-01-01",
}

func TestCronAgreesWithAClockWatchedEveryMinute(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		name, date, _ := strings.Cut(rapid.SampledFrom(clockChanges).Draw(t, "change"), " ")
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		day, _ := time.ParseInLocation(time.DateOnly, date, zone)
		_, change := day.ZoneBounds()
		near := change.Add(-time.Minute)
		o := cronOracle{
			drawCronField(t, 0, 59, 30), drawCronField(t, 0, 23, near.Hour()), drawCronField(t, 1, 31, near.Day()),
			cronField{"*", []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}}, drawCronField(t, 0, 7, int(near.Weekday())),
		}
		if rapid.IntRange(0, 3).Draw(t, "months") == 3 {
			o.month = drawCronField(t, 1, 12, int(near.Month()))
		}
		spec := strings.Join([]string{o.minute.text, o.hour.text, o.day.text, o.month.text, o.weekday.text}, " ")
		from, to := change.Add(-26*time.Hour), change.Add(26*time.Hour)
		starts := o.starts(from, to)
		cron, err := ParseCron(spec, name)
		if err != nil {
			if len(starts) > 0 || !strings.Contains(err.Error(), "never comes") {
				t.Fatal(err)
			}
			return
		}
		// From each start, and from moments in between.
		moments := append([]time.Time{from, change.Add(-time.Nanosecond), change}, starts...)
		for _, seconds := range rapid.SliceOfN(rapid.IntRange(-3*3600, 3*3600), 5, 5).Draw(t, "moments") {
			moments = append(moments, change.Add(time.Duration(seconds)*time.Second))
		}
		for _, after := range moments {
			i, _ := slices.BinarySearchFunc(starts, after.Add(time.Nanosecond), time.Time.Compare)
			if got := cron.Next(after); i < len(starts) && !got.Equal(starts[i]) || i == len(starts) && got.Before(to) {
				t.Fatalf("%q after %s: got %s, want the first of %v", spec, after, got.In(zone), starts[i:min(i+1, len(starts))])
			}
		}
	})
}

func FuzzCron(f *testing.F) {
	for _, spec := range []string{"30 2 * * *", "* 2 8-14 3 */7", "0 0 29 2 */7", "@hourly", "1-5/2,7 ? * JAN-mar fri-MON", "0 0 31 4 *", "- / , * *"} {
		f.Add(spec, uint8(0), uint32(1800000000))
	}
	f.Fuzz(func(t *testing.T, spec string, zone uint8, seconds uint32) {
		name, _, _ := strings.Cut(clockChanges[int(zone)%len(clockChanges)], " ")
		cron, err := ParseCron(spec, name)
		if err != nil {
			return
		}
		after := time.Unix(int64(seconds), 0)
		if next := cron.Next(after); !next.IsZero() && !next.After(after) {
			t.Errorf("%q after %s is %s", spec, after, next)
		}
	})
}
