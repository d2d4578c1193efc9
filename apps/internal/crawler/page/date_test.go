package page

import (
	"testing"
	"time"
)

func TestEntriesDatesAreRead(t *testing.T) {
	t.Parallel()
	day := time.Date(2026, time.December, 5, 0, 0, 0, 0, time.UTC)
	for feed, want := range map[string]time.Time{
		`<rss><channel><item><link>/a</link><pubDate>Sat, 5 Dec 2026 09:00:00 +0900</pubDate></item></channel></rss>`:                         day,
		`<rss><channel><item><link>/a</link><pubDate> Sat, 05 Dec 2026 00:00:00 GMT </pubDate></item></channel></rss>`:                        day,
		`<rss xmlns:dc="http://purl.org/dc/elements/1.1/"><channel><item><link>/a</link><dc:date>2026-12-05</dc:date></item></channel></rss>`: day,
		`<feed><entry><link href="/a"/><updated>2027-01-01T00:00:00Z</updated><published>2026-12-05T00:00:00.000Z</published></entry></feed>`: day,
		`<feed><entry><link href="/a"/><updated>last week</updated></entry></feed>`:                                                           {},
	} {
		if got := mustParse(t, feed, "text/xml").Links[0].Entry.Published; !got.Equal(want) {
			t.Errorf("%s: got %v, want %v", feed, got, want)
		}
	}
}
