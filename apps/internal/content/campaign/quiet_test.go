package campaign_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestQuietHoursEndByTheClockOnTheWall(t *testing.T) {
	for _, c := range [][4]string{
		{"21:00-08:00", "Asia/Seoul", "2027-01-05 11:59", ""},
		{"21:00-08:00", "Asia/Seoul", "2027-01-05 12:00", "2027-01-05 23:00"},
		{"21:00-08:00", " asia/seoul ", "2027-01-05 22:59", "2027-01-05 23:00"},
		{"21:00-08:00", "UTC+9", "2027-01-05 23:00", ""},
		{"21:00 ~ 8:00", "+05:30", "2027-01-05 16:00", "2027-01-06 02:30"},
		{"12:00-24:00", "-0300", "2027-01-05 16:00", "2027-01-06 03:00"},
		{"21:00-08:00", "America/New_York", "2027-03-14 03:00", "2027-03-14 12:00"}, // an hour is skipped
		{"21:00-08:00", "America/New_York", "2027-11-07 03:00", "2027-11-07 13:00"}, // an hour comes twice
		{"21:00-01:30", "America/New_York", "2027-11-07 06:15", "2027-11-07 06:30"},
		// The campaign's zone is Paris.
		{"21:00-08:00", "", "2027-01-05 20:00", "2027-01-06 07:00"},
		{"21:00-08:00", "Local", "2027-01-05 20:00", "2027-01-06 07:00"},
		{"21:00-08:00", "../../etc/passwd", "2027-01-05 20:00", "2027-01-06 07:00"},
	} {
		const layout = "2006-01-02 15:04"
		quiet, err := campaign.ParseQuietHours(c[0], "Europe/Paris")
		now, _ := time.Parse(layout, c[2])
		want, _ := time.Parse(layout, c[3])
		if got := quiet.End(now.Add(30*time.Second), c[1]); err != nil || !got.Equal(want) {
			t.Errorf("%q: they end at %v, %v", c, got, err)
		}
	}
	for _, bad := range [][3]string{{"9pm-8am", "UTC", "21:00-08:00"}, {"00:00-24:00", "UTC", "no time to send"}, {"21:00-08:00", "Mars", "IANA"}} {
		if _, err := campaign.ParseQuietHours(bad[0], bad[1]); err == nil || !strings.Contains(err.Error(), bad[2]) {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

func TestNobodyWaitsMoreThanAnHourPastTheirQuietHours(t *testing.T) {
	changes := map[string]string{"America/New_York": "2027-03-14", "Europe/London": "2027-10-31", "Australia/Lord_Howe": "2027-04-03", "America/Santiago": "2027-09-05"}
	for zone, day := range changes {
		rapid.Check(t, func(t *rapid.T) {
			from, length := rapid.IntRange(0, 1439).Draw(t, "from"), rapid.IntRange(1, 1300).Draw(t, "length")
			until := (from + length) % 1440
			quiet, _ := campaign.ParseQuietHours(fmt.Sprintf("%d:%02d-%d:%02d", from/60, from%60, until/60, until%60), "UTC")
			isQuiet := func(at time.Time) bool {
				hour, minute, _ := at.In(campaign.FindZone(zone)).Clock()
				return (60*hour+minute-from+1440)%1440 < length
			}
			midnight, _ := time.Parse(time.DateOnly, day)
			now := midnight.Add(time.Duration(rapid.IntRange(-1440, 1440).Draw(t, "minute")) * time.Minute)
			morning := now
			for isQuiet(morning) {
				morning = morning.Add(time.Minute)
			}
			if end := quiet.End(now, zone); end.IsZero() != morning.Equal(now) || !end.IsZero() && (end.Before(morning) || end.Sub(morning) > time.Hour) {
				t.Fatalf("in %s at %v they end at %v, want %v", zone, now, end, morning)
			}
		})
	}
}

func FuzzQuietHours(f *testing.F) {
	f.Add("21:00-08:00", "Asia/Seoul")
	f.Add("0:00 – 23:59", "GMT-3:30")
	f.Fuzz(func(t *testing.T, text, zone string) {
		quiet, _ := campaign.ParseQuietHours(text, "UTC")
		if end := quiet.End(testsite.Start, zone); !end.IsZero() && (!end.After(testsite.Start) || end.Sub(testsite.Start) > 25*time.Hour) {
			t.Fatalf("they end at %v", end)
		}
	})
}
