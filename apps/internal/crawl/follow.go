package crawl

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/web"
	"github.com/drumbeat-mail/drumbeat/apps/internal/web/page"
)

const (
	mostRedirects = 10
	// Calendar pages may lead to this many of each kind of calendar page.
	mostOfShape = 20
)

// followRedirect admits where a page leads, as a page of the same depth.
func (c *Crawler) followRedirect(ctx context.Context, u *frontier.Update, v *visit) error {
	to := frontier.Link{URL: v.result.Location, Role: v.Role, Age: ageAfterRedirect(u.Crawl, v.Turn), Depth: v.Depth, Hops: v.Hops + 1}
	loops, err := u.LeadsBack(ctx, to.URL, v.Turn)
	switch {
	case err != nil:
		return err
	case loops:
		v.end(frontier.Trapped, "its redirects go round in a loop")
	case to.Hops > mostRedirects:
		v.end(frontier.Trapped, fmt.Sprintf("it is still redirecting after %d redirects", mostRedirects))
	case u.Purpose == frontier.ForLinks && c.unsubscribes(to.URL.String()):
		v.end(frontier.Refused, "it redirects to an unsubscribe link")
	case to.Role == frontier.Start:
		// As a site's address often leads to its real one.
		u.Widen(to.URL)
		_, err = u.Add(ctx, []frontier.Link{to})
	case isWanted(u.Scope, to):
		err = admit(ctx, u, v, []frontier.Link{to})
	default:
		v.result.Reason = "where it leads is out of scope, or a file"
	}
	return err
}

// followDocument admits a document's links, and tells a source what it has learnt.
func followDocument(ctx context.Context, u *frontier.Update, v *visit) error {
	like := frontier.Link{Role: frontier.Linked, Age: ageOfLinks(u.Crawl, v.Turn), Depth: v.Depth + 1}
	atStart, inSource := v.Role == frontier.Start, u.Purpose == frontier.ForSource
	if inSource {
		if err := announcePage(ctx, u, v); err != nil {
			return err
		}
	}
	if v.document.Cut {
		v.result.Reason = "it has too many links, and only the first are followed"
	}
	switch kind := v.document.Kind; {
	case v.Role == frontier.Listed || v.document.NoFollow:
		return nil
	case atStart && inSource && kind == page.Feed:
		return announceFeed(ctx, u, v)
	case atStart && inSource && kind == page.Sitemap:
		like.Role = frontier.Listed
	case atStart && kind == page.SitemapIndex && v.Hops < mostRedirects:
		like.Role, like.Depth, like.Hops = frontier.Start, v.Depth, v.Hops+1
	}
	base, onCalendar := v.base(), web.CalendarShape(v.url) != ""
	var links []frontier.Link
	for _, found := range v.document.Links {
		to, err := web.Resolve(base, found.Ref)
		if err != nil {
			continue
		}
		link := like
		if link.URL = web.Tidy(to); !isWanted(u.Scope, link) {
			continue
		}
		if web.Repeats(link.URL) {
			link.Trap = "its URL repeats itself, as from an endless relative link"
		} else if onCalendar {
			link.Shape = web.CalendarShape(link.URL)
		}
		links = append(links, link)
	}
	return admit(ctx, u, v, links)
}

func (v *visit) base() *url.URL {
	if base, err := web.Resolve(v.url, v.document.Base); err == nil {
		return base
	}
	return v.url
}

// isWanted leaves the scope to a source's own sitemap, which may be served from another host than its pages.
func isWanted(scope []string, link frontier.Link) bool {
	host := web.Host(link.URL)
	return !web.IsFile(link.URL) && (link.Role == frontier.Listed || slices.ContainsFunc(scope, func(entry string) bool {
		domain, wide := strings.CutPrefix(entry, "*.")
		return host == domain || wide && strings.HasSuffix(host, "."+domain)
	}))
}

// admit adds the links of one visit that are unseen and within the limits. They all have one role, age and depth.
func admit(ctx context.Context, u *frontier.Update, v *visit, links []frontier.Link) (err error) {
	if len(links) == 0 {
		return nil
	}
	room, tooDeep, inSource := max(u.MaxPages-u.Admitted, 0), links[0].Depth > u.MaxDepth, u.Purpose == frontier.ForSource
	// Whatever is decided here and not by the insert must rest on the table.
	sure := inSource || tooDeep || len(links) > room || slices.ContainsFunc(links, func(l frontier.Link) bool { return l.Shape != "" })
	if links, err = u.Unseen(ctx, links, sure); err == nil && inSource {
		links, err = worthFetching(ctx, u, links)
	}
	if err == nil && !tooDeep {
		links, err = endCalendars(ctx, u, links)
	}
	switch {
	case err != nil || len(links) == 0:
		return err
	case tooDeep:
		u.OverDepth, v.result.Reason = true, "it links to pages beyond the limit on depth"
		return nil
	case len(links) > room:
		u.OverPages, links = true, links[:room]
		if inSource {
			// So that the next round reads it again, and takes more.
			v.result.ETag, v.result.LastModified = "", ""
		}
	}
	_, err = u.Add(ctx, links)
	return err
}

// endCalendars keeps the first link beyond a shape's share as a trap, to say why, and drops the rest.
func endCalendars(ctx context.Context, u *frontier.Update, links []frontier.Link) (kept []frontier.Link, err error) {
	counts := map[string]int{}
	for _, link := range links {
		n, counted := counts[link.Shape]
		if link.Shape != "" && !counted {
			if n, err = u.OfShape(ctx, link.Shape); err != nil {
				return nil, err
			}
		}
		if link.Shape != "" {
			counts[link.Shape] = n + 1
		}
		if n == mostOfShape {
			link.Trap = fmt.Sprintf("it is in an endless calendar, of which %d pages like it are fetched", mostOfShape)
		}
		if n <= mostOfShape {
			kept = append(kept, link)
		}
	}
	return kept, nil
}
