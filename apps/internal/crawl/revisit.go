package crawl

import (
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/frontier"
)

const (
	longestRevisit = 30 * 24 * time.Hour
	// A feed drops its oldest entries, so a source's own URL is never left for more than this many times its check_every.
	longestAtStart = 16
)

// revisitAfter returns the time until a source's page is next visited, or 0 for never. It
// halves when the page has changed, and grows by half when not. A deeper page begins with a longer one.
func revisitAfter(least time.Duration, t *frontier.Turn, outcome frontier.Outcome) time.Duration {
	after, longest := t.Revisit*3/2, longestRevisit
	switch {
	case t.Trap != "" || t.Role == frontier.Listed && (outcome == frontier.Fetched || outcome == frontier.Redirected):
		return 0
	case t.Revisit == 0:
		after = least << (2 * min(t.Depth, 4))
	case outcome == frontier.Fetched:
		after = t.Revisit / 2
	}
	if t.Role == frontier.Start {
		longest = min(longest, longestAtStart*least)
	}
	return min(max(after, least), longest)
}
