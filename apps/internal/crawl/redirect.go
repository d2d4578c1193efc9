package crawl

import (
	"context"
	"fmt"
	"net/http"

	"github.com/drumbeat-mail/drumbeat/apps/internal/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/web"
)

const (
	mostRedirects = 10
	loopReason    = "its redirects go round in a loop"
)

var endlessReason = fmt.Sprintf("it is still redirecting after %d redirects", mostRedirects)

// takesDetour reports whether a page is itself followed to where it leads, which then gets no row of its own. A link and
// a source's URL are, since only the end matters and the way may differ each time. So is a page that only respells its URL.
func takesDetour(u *frontier.Update, v *visit) bool {
	return u.Purpose == frontier.ForLinks || u.Purpose == frontier.ForSource && v.Role == frontier.Start || u.KeyOf(v.result.Location) == v.Key
}

// mayDetour ends a visit whose redirect is not to be followed.
func (c *Crawler) mayDetour(v *visit) bool {
	switch to := v.result.Location.String(); {
	case to == v.URL || to == v.Via:
		v.end(frontier.Trapped, loopReason)
	case v.Detours == mostRedirects:
		v.end(frontier.Trapped, endlessReason)
	case v.Purpose == frontier.ForLinks && c.unsubscribes(to):
		v.end(frontier.Refused, "it redirects to an unsubscribe link")
	default:
		return true
	}
	v.result.Location = nil
	return false
}

// followRedirect admits where a page leads, as a page of the same depth. In a source, a page that has moved is not new.
func followRedirect(ctx context.Context, u *frontier.Update, v *visit) error {
	to := frontier.Link{URL: v.result.Location, Role: v.Role, Age: frontier.Old, Depth: v.Depth, Hops: v.Hops + 1}
	if v.Age == frontier.New {
		to.Age = frontier.New
	}
	moved := v.result.Status == http.StatusMovedPermanently || v.result.Status == http.StatusPermanentRedirect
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
	case web.IsFile(to.URL) || !scopeOf(u.Crawl, to.Role)(to.URL):
		v.result.Reason = "where it leads is out of scope, or a file"
	case u.Purpose == frontier.ForSource && v.Age == frontier.Read && !moved:
		// Such as /latest, which would make the newest page an old one.
	default:
		v.result.Read = true
		err = admit(ctx, u, v, []frontier.Link{to})
	}
	return err
}
