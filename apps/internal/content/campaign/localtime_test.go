package campaign

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestLocalTimeComesNextOnEachClock(t *testing.T) {
	for _, c := range []struct{ time, zone, from, want string }{
		{"09:00", "Asia/Seoul", "2027-01-05T00:00:30Z", "2027-01-05T00:00:00Z"},
		{"09:00", "Asia/Seoul", "2027-01-05T00:01:00Z", "2027-01-06T00:00:00Z"},
		{"09:00:00", "Asia/Kathmandu", "2027-01-05T00:00:00Z", "2027-01-05T03:15:00Z"},
		{"9:00", "UTC-3", "2027-01-05T00:00:00Z", "2027-01-05T12:00:00Z"},
		{"09:00", "nowhere", "2027-01-05T00:00:00Z", "2027-01-05T08:00:00Z"},
		{"09:00", "America/New_York", "2027-03-13T15:00:00Z", "2027-03-14T13:00:00Z"},
		{"09:00", "America/New_York", "2027-11-06T14:00:00Z", "2027-11-07T14:00:00Z"},
		{"02:30", "America/New_York", "2027-03-13T15:00:00Z", "2027-03-14T07:00:00Z"},
		{"01:30", "America/New_York", "2027-11-06T14:00:00Z", "2027-11-07T05:30:00Z"},
	} {
		from, _ := time.Parse(time.RFC3339, c.from)
		local, err := ParseLocalTime(c.time, "Europe/Berlin", from)
		if got := local.In(c.zone).Format(time.RFC3339); err != nil || got != c.want {
			t.Errorf("%v gives %s, %v", c, got, err)
		}
	}
}

func TestLocalTimeIsTheFirstMinuteThatShowsIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone := rapid.SampledFrom([]string{"America/New_York", "Australia/Lord_Howe", "Europe/London", "Pacific/Kiritimati"}).Draw(t, "zone")
		from := time.Date(2027, time.January, 1, 0, rapid.IntRange(0, 366*24*60).Draw(t, "minute"), 0, 0, time.UTC)
		want := from
		for want.In(FindZone(zone)).Format("15:04") != "09:30" {
			want = want.Add(time.Minute)
		}
		if local, _ := ParseLocalTime("09:30", "UTC", from); !local.In(zone).Equal(want) {
			t.Fatalf("it comes at %v, want %v", local.In(zone), want)
		}
	})
}

func FuzzParseLocalTime(f *testing.F) {
	f.Add("09:00", "Asia/Seoul")
	f.Fuzz(func(t *testing.T, text, zone string) {
		from := time.Date(2027, time.March, 13, 15, 0, 0, 0, time.UTC)
		if local, err := ParseLocalTime(text, "UTC", from); err == nil && local.IsSet() {
			if wait := local.In(zone).Sub(from); wait < 0 || wait > 25*time.Hour {
				t.Errorf("the wait is %v", wait)
			}
		}
	})
}
