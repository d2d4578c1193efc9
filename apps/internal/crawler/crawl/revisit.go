package crawl

import (
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
)

const (
	longestRevisit = 30 * 24 * time.Hour
	// A feed drops its oldest entries, so a source's own URL is never left for more than this many times its check_every.
	longestAtStart = 16
)

// revisitAfter returns the time until a page's next visit, or 0 for never. It halves when the page has changed, and grows by half when not.
func revisitAfter(least time.Duration, v *visit) time.Duration {
	// Many pages change with every request. So unless a page brings new links, it keeps to four times as long for each level of depth.
	resting := least << (2 * min(v.Depth, 4))
	after, longest := v.Revisit*3/2, longestRevisit
	switch {
	case v.Trap != "" || v.Role == frontier.Listed && v.result.Read:
		return 0
	case v.Revisit == 0:
		after = resting
	case v.added > 0:
		after = v.Revisit / 2
	case v.result.Outcome == frontier.Fetched:
		after = max(v.Revisit/2, resting)
	}
	if v.Role == frontier.Start {
		longest = min(longest, longestAtStart*least)
	}
	return min(max(after, least), longest)
}
