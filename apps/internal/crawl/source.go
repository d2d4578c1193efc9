package crawl

import (
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/web"
	"github.com/drumbeat-mail/drumbeat/apps/internal/web/page"
)

const (
	longestRevisit = 30 * 24 * time.Hour
	// A feed drops its oldest entries, so a source's own URL is never left for more than this many times its check_every.
	longestAtStart = 16
)

// acceptStart guards against a page that stands in for a source while its site is down, whose links would all look new.
// After the real thing, such a page is a failure. Before it, such a page has set no baseline.
func acceptStart(u *frontier.Update, v *visit) bool {
	isList, place := v.document.Kind != page.HTML, web.Identity(web.Tidy(v.url))
	elsewhere := !isList && place != u.ReadFrom
	switch {
	case u.IsList && !isList:
		v.end(frontier.Failed, "it is a web page, and no longer a feed or a sitemap")
	case !v.isRoot():
		return true
	case !isList && v.document.NoFollow:
		v.end(frontier.Refused, "it has nofollow, so none of its links is followed")
	case elsewhere && u.ReadFrom != "" && place != web.Identity(v.home):
		v.end(frontier.Failed, "it did not lead before; if the site has moved there, change the source's url")
	default:
		if elsewhere || isList != u.IsList {
			v.Age = frontier.Old
		}
		u.IsList, u.ReadFrom, u.Scope = isList, place, []string{web.Host(v.home)}
		u.Widen(v.url)
		return true
	}
	return false
}

// linksInSource returns what becomes of the pages that a source's page is the first to link to. Unless
// the baseline had all of the site, a new page may well link to old ones that were missed, so its links are not followed.
func linksInSource(c frontier.Crawl, t *frontier.Turn) (frontier.Role, frontier.Age) {
	switch {
	case t.Age == frontier.Old:
		return frontier.Linked, frontier.Old
	case c.HasBaseline && !c.OverPages && !c.OverDepth:
		return frontier.Linked, frontier.New
	}
	return frontier.Listed, frontier.New
}

// closeInSource plans a page's next visit, and notes whether the source can be read.
func closeInSource(u *frontier.Update, v *visit) {
	v.result.Revisit = revisitAfter(u.CheckEvery, v)
	if !v.isRoot() {
		return
	}
	switch v.result.Outcome {
	case frontier.Fetched, frontier.Unchanged, frontier.Duplicate:
		u.Trouble = ""
	default:
		u.Trouble = v.URL + ": " + reason(v.result.Reason, v.Via)
	}
}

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
