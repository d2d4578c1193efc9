package crawl

import (
	"context"
	"fmt"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
)

const (
	mostRedirects = 10
	loopReason    = "its redirects go round in a loop"
)

var endlessReason = fmt.Sprintf("it is still redirecting after %d redirects", mostRedirects)

// takesDetour reports whether a page is itself followed to where it leads, which then gets no row of its own. In a check
// or a source it is, since only the end matters and the way may differ each time. So is a page that only respells its URL.
func takesDetour(u *frontier.Update, v *visit) bool {
	return u.Purpose != frontier.ForPages || u.KeyOf(v.result.Location) == v.Key
}

// leavesScope reports whether a page other than a start redirects to where no link would be followed, and then says so.
func leavesScope(c frontier.Crawl, v *visit) bool {
	if to := v.result.Location; v.Role == frontier.Start || !fetch.IsFile(to) && scopeOf(c)(to) {
		return false
	}
	v.result.Reason = "where it leads is out of scope, or a file"
	return true
}

// mayDetour ends a visit whose redirect is not to be followed.
func (c *Crawler) mayDetour(crawl frontier.Crawl, v *visit) bool {
	switch to := v.result.Location.String(); {
	case to == v.URL || to == v.Via:
		v.end(frontier.Trapped, loopReason)
	case v.Detours == mostRedirects:
		v.end(frontier.Trapped, endlessReason)
	case v.Purpose == frontier.ForLinks && c.unsubscribes(to):
		v.end(frontier.Refused, "it redirects to an unsubscribe link")
	default:
		return !leavesScope(crawl, v)
	}
	v.result.Location = nil
	return false
}

// followRedirect admits where a page leads, as a page of the same depth.
func followRedirect(ctx context.Context, u *frontier.Update, v *visit) error {
	to := frontier.Link{URL: v.result.Location, Role: v.Role, Age: frontier.Old, Depth: v.Depth, Hops: v.Hops + 1}
	loops, err := u.LeadsBack(ctx, to.URL, v.Turn)
	switch {
	case err != nil:
	case loops:
		v.end(frontier.Trapped, loopReason)
	case to.Hops > mostRedirects:
		v.end(frontier.Trapped, endlessReason)
	case to.Role == frontier.Start:
		// As a site's address often leads to its real one.
		u.Widen(to.URL)
		_, err = u.Add(ctx, []frontier.Link{to})
	case !leavesScope(u.Crawl, v):
		err = admit(ctx, u, v, []frontier.Link{to})
	}
	return err
}
