package fetch

import (
	"net/url"
	"strings"
	"testing"
)

// checkPaths takes two lists of paths, parted by white space.
func checkPaths(t *testing.T, holds func(*url.URL) bool, yes, no string) {
	t.Helper()
	for want, paths := range map[bool]string{true: yes, false: no} {
		for path := range strings.FieldsSeq(paths) {
			if got := holds(mustResolve(t, "http://h.zip"+path)); got != want {
				t.Errorf("%s: got %t, want %t", path, got, want)
			}
		}
	}
}

func TestIsFile(t *testing.T) {
	t.Parallel()
	checkPaths(t, IsFile,
		`/a.JPG /a.png?v=2 /a.mp4 /a.mp3 /a.tar.gz /a.woff2 /a.css /a.min.js /a.pdf;jsessionid=1 /a.xlsx /a.exe`,
		`/ /a /a.html /a.php?file=b.pdf /feed.xml /sitemap.XML.gz /a.rss /a.pdf/ /v1.2 /sites/example.com /pdf /a.`)
}

func TestRepeats(t *testing.T) {
	t.Parallel()
	checkPaths(t, Repeats,
		`/a/b/a/b/a/b/ /x/a/b/c/a/b/c/a/b/c/y /a/a/a/a /p/1/p/1/p/1 /1/1/1/1/1/1/1 /1/2/1/2/1/2/1/2 /a/1/a/2/a/3/a/4/a/5/a/6
		/?x=1&x=1&x=1 /?x=1&y=2&x=1&y=3&x=1 /?x=1?x=1?x=1 /?a=1&amp;amp;amp;b=2 /login?next=%252525252F`,
		`/ /2011/11/11/11 /11/11/11/11/11/11 /docs/api/docs /a/b/a/b /a/a/a/aaa1 /go/go/tree/main/go/go /1/0/1/1/0/0/1/1/1/0/1
		/?x=1&x=2&x=3 /?x=1&y=1&z=1 /?x=1&x=1 /login?next=%2F%3Fa%3D%252F`)
}

func TestCalendarShape(t *testing.T) {
	t.Parallel()
	for want, paths := range map[string]string{
		"/calendar/*/*":             `/calendar/2027/01 /calendar/1999/12/ /calendar/2027/March /calendar/9999/13`,
		"/calendar/*":               `/calendar/123 /calendar/-4 /calendar/2027 /calendar/202701 /calendar/2027-01-05.html`,
		"/events/*":                 `/events/2027-01-05 /events/2027-02 /events/20270105 /events/may-2027 /events/31.01.2027 /events/2027-W23`,
		"/*/*":                      `/2027/january /2028/02/`,
		"/*/*/*/index.html":         `/2027/01/05/index.html`,
		"/plan/*/week/*":            `/plan/2027/week/53`,
		"/rooms/7/calendar/*/*":     `/rooms/7/calendar/2027/01`,
		"/users/17/*/*":             `/users/17/2027/01`,
		"/calendar/month/*":         `/calendar/month/17`,
		"/?month=*&year=*":          `/?year=2027&month=3 /?month=april&year=12000`,
		"/cal?month=*":              `/cal?month=17 /cal?month=-1`,
		"/?date=*":                  `/?date=1767225600 /?date=2027-01-05T10%3A00%3A00Z`,
		"/?week=*":                  `/?week=3 /?week=2027-W05`,
		"/?m=*":                     `/?m=202701`,
		"/?m=*&y=*":                 `/?y=2027&m=3`,
		"/on?from=*&room=7":         `/on?room=7&from=2027-01-05`,
		"/on?startDate=*":           `/on?startDate=1767225600`,
		"/?id=12&tx_cal[month]=*":   `/?id=12&tx_cal[month]=3`,
		"/team-calendar.php?step=*": `/team-calendar.php?step=5`,
		"": `/ /calendar /calendar/ /2027/01/05/a-slug /2027/01/05/00123456 /2027/01/45 /post/17 /post/2027 /page/3 /?id=2027
			/?p=20270105 /events/123 /calendar/event/123 /calendar?event_id=5 /calendar?id=5 /calendar-tips/3 /products/1234/5
			/issues/2027/13 /2027-01-05-a-slug /people/may /?update=3 /?m=1 /?x=3&y=4 /?page=2 /?month=all /course/week/3`,
	} {
		if want != "" {
			want = "h.test" + want
		}
		for path := range strings.FieldsSeq(paths) {
			if got := CalendarShape(mustResolve(t, "https://www.h.test"+path)); got != want {
				t.Errorf("%s has the shape %q, want %q", path, got, want)
			}
		}
	}
}
