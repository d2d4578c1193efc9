package main

import (
	"cmp"
	"strings"
	"testing"
	"time"
)

func TestEachFaultOfACrawlIsCaught(t *testing.T) {
	// Each request takes 50 ms, and the delay is 100 ms.
	at := func(ms int64, path string) hit { return hit{path, time.UnixMilli(ms), time.UnixMilli(ms + 50)} }
	for fault, rest := range map[string][]hit{
		"":                     {at(300, pagePath(1))},
		"two requests at once": {at(199, pagePath(1))},
		"under the delay":      {at(299, pagePath(1))},
		"fetched twice":        {at(300, pagePath(1)), at(450, pagePath(1))},
		"was missed":           {at(300, pagePath(2))},
		"had 4 requests":       {at(300, pagePath(1)), at(450, "/admin/")},
	} {
		crawl := traffic{append([]hit{at(0, robotsPath), at(150, pagePath(0))}, rest...)}
		_, err := crawl.check(100*time.Millisecond, 0)
		err = cmp.Or(err, crawl.checkWhole(2))
		if (err == nil) != (fault == "") || err != nil && !strings.Contains(err.Error(), fault) {
			t.Errorf("got %v, want the fault %q", err, fault)
		}
	}
}
