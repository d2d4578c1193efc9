package sheet

import (
	"strconv"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

var (
	// 2026/03/01, 2026. 3. 1. and 2026년 3월 1일 all have the year first, so they can be read in only one way.
	yearFirst = lazyregexp.New(`^(\d{4}) ?[-/.년年] ?(\d{1,2}) ?[-/.월月] ?(\d{1,2})(?:[.일日] ?|[T ]|$)`)
	// From 2001 to 2033, in seconds or milliseconds.
	unixTime = lazyregexp.New(`^(1\d{9})(?:\d{3})?$`)
	hasYear  = lazyregexp.New(`\d{4}`).MatchString

	timeLayouts = func() (layouts []string) {
		for _, date := range []string{"2006-1-2", "20060102", "Mon 2 Jan 2006", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2 2006", "January 2 2006"} {
			layouts = append(layouts, date)
			for _, clock := range []string{" 15:04:05", " 15:04", " 3:04:05 PM", " 3:04 PM"} {
				for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " MST"} {
					layouts = append(layouts, date+clock+zone)
				}
			}
		}
		return layouts
	}()
)

// TimeReader reads dates and times as exports and spreadsheets write them, but none that could have the day or the month first.
type TimeReader struct {
	// last is tried first, since a file mostly keeps to one layout.
	last string
}

// Read takes a time without an offset to be in UTC.
func (r *TimeReader) Read(cell string) (at time.Time, ok bool) {
	if unix := unixTime.FindStringSubmatch(cell); unix != nil {
		seconds, err := strconv.ParseInt(unix[1], 10, 64)
		return time.Unix(seconds, 0).UTC(), err == nil
	}
	cell = strings.Join(strings.Fields(strings.ReplaceAll(cell, ", ", " ")), " ")
	cell = strings.TrimSpace(yearFirst.ReplaceAllString(cell, "$1-$2-$3 "))
	if !hasYear(cell) {
		return at, false
	}
	at, err := time.ParseInLocation(r.last, cell, time.UTC)
	for i := 0; err != nil && i < len(timeLayouts); i++ {
		if at, err = time.ParseInLocation(timeLayouts[i], cell, time.UTC); err == nil {
			r.last = timeLayouts[i]
		}
	}
	return at, err == nil
}
