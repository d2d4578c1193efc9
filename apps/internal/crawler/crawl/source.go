package crawl

// How a source's pages are read. The care here is for a site that is down or half built, and shows some
// stand-in: neither may that become news, nor may the real page's links look new when it is back.

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/page"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

var standInPath = lazyregexp.New(`(?i)/((log|sign)[-_]?(in|on)|wp-login|auth|authorize|sso|maintenance|coming-?soon|error|not-?found|40\d|50\d)(\.\w+)?/?$`)

// readInSource deals with a document of a source: with the page itself, and then with its links.
func readInSource(ctx context.Context, u *frontier.Update, v *visit) error {
	isPage := v.document.Kind == page.HTML
	switch {
	case u.IsList && v.Role == frontier.Linked:
		return nil // it was found on a stand-in
	case u.IsList && v.Role == frontier.Start && isPage:
		v.end(frontier.Failed, "it is a web page, and no longer a feed or a sitemap")
		return nil
	case v.isRoot() && v.hasNoFollow():
		v.end(frontier.Refused, "it has nofollow, so none of its links is followed")
		return nil
	case v.isRoot() && !isPage && !u.IsList:
		u.IsList, v.Age = true, frontier.Old
	}
	v.elsewhere = isPage && fetch.Identity(v.url) != fetch.Identity(v.ownURL)
	if v.elsewhere {
		err := readElsewhere(ctx, u, v)
		if err != nil || v.result.Outcome == frontier.Failed {
			return err
		}
	}
	if v.isRoot() {
		u.Scope = []string{fetch.Host(v.ownURL)}
		u.AddToScope(v.url)
	}
	if v.elsewhere && !v.isRoot() {
		// The content is that of the page at that URL, which may have a row of its own.
		v.result.Hash = nil
	} else if err := u.Compare(ctx, &v.Lease, &v.result); err != nil {
		return err
	}
	follow, err := announceOrRemember(ctx, u, v)
	switch {
	case err != nil || !follow || v.Role == frontier.Listed:
		return err
	case v.Role == frontier.Start && v.document.Kind == page.Feed:
		return readFeed(ctx, u, v)
	}
	role, age := linksInSource(u.Crawl, v)
	return followLinks(ctx, u, v, role, age)
}

// readElsewhere deals with a page that has redirected to another. Unless it is new, it takes the age that it has at that place.
func readElsewhere(ctx context.Context, u *frontier.Update, v *visit) error {
	if v.Age == frontier.New && standInPath.MatchString(v.url.Path) {
		v.end(frontier.Failed, "there is only a stand-in")
		return nil
	}
	place := frontier.Name("place", fmt.Sprint(u.ID, " ", v.URL, " ", fetch.Identity(v.url)))
	known, err := u.Known(ctx, place, titledName(v.ownURL, v.document.Title))
	switch sameTitle := len(known) > 0 && v.Age == frontier.Read; {
	case err != nil:
		return err
	case v.Age == frontier.New:
	case known[place]:
		v.Age = frontier.Read
	case v.isRoot() && u.HasBaseline:
		v.end(frontier.Failed, "it did not lead before; if the site has moved there, change the source's url")
		return nil
	case !sameTitle:
		v.Age = frontier.Old
	}
	return u.MarkKnown(ctx, place)
}

// announceOrRemember announces a page or makes it known, says whether it now counts as read, and reports whether to follow its links.
func announceOrRemember(ctx context.Context, u *frontier.Update, v *visit) (follow bool, err error) {
	d, duplicate := v.document, v.result.Outcome == frontier.Duplicate
	switch {
	case v.Age != frontier.New || d.Kind != page.HTML:
		// What an old page links to is still old on the day that it may be followed.
		v.result.Read = !v.elsewhere && (v.Age != frontier.Old || !v.hasNoFollow())
		// A page that has moved is not new, but /latest must not make the newest page an old one.
		onlyPointing := v.elsewhere && v.Temporary && u.HasBaseline
		if d.Kind == page.HTML && (v.Age == frontier.Old || v.elsewhere) && !onlyPointing {
			err = u.MarkKnown(ctx, append(namesOf(v), summaryName(d))...)
		}
		return !duplicate, err
	case duplicate:
		// It may yet get content of its own, but an edit that it shares with another page is no news.
		return false, u.MarkKnown(ctx, titledName(v.url, d.Title))
	case d.NoIndex:
		return true, nil
	case v.elsewhere && v.Temporary:
		// If it only leads to a known page for now, such as the home page, it may still be published.
		if known, err := u.Known(ctx, namesOf(v)...); err != nil || len(known) > 0 {
			return false, err
		}
	}
	v.result.Read = true
	return announcePage(ctx, u, v)
}

// linksInSource returns what becomes of the pages that a source's page is the first to link to. Unless
// the baseline had all of the site, a new page may well link to old ones that were missed, so its links are not followed.
func linksInSource(c frontier.Crawl, v *visit) (role frontier.Role, age frontier.Age) {
	role, age = frontier.Linked, frontier.New
	if v.Age == frontier.Old {
		age = frontier.Old
	}
	whole := c.HasBaseline && !c.OverPages && !c.OverDepth && !c.HasGaps
	if v.Role == frontier.Start && v.document.Kind == page.Sitemap || age == frontier.New && !whole {
		role = frontier.Listed
	}
	return role, age
}

// closeInSource plans a page's next visit, and notes what could not be read.
func closeInSource(u *frontier.Update, v *visit) {
	r := &v.result
	if !u.IsList || v.Role != frontier.Linked {
		r.Revisit = revisitAfter(u.CheckEvery, v)
	}
	if v.document != nil && !r.Read && !v.isRoot() {
		// It is to be judged again, which a 304 would prevent.
		r.ETag, r.LastModified = "", ""
	}
	isRead := r.Outcome == frontier.Fetched || r.Outcome == frontier.Unchanged || r.Outcome == frontier.Duplicate
	switch {
	case v.isRoot() && isRead:
		u.Trouble = ""
	case v.isRoot():
		u.Trouble = v.URL + ": " + reason(r.Reason, v.Via)
	case v.Age == frontier.Old && r.Outcome == frontier.Failed && (r.Status/100 != 4 || r.Status == http.StatusTooManyRequests):
		u.HasGaps = true
	}
}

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
