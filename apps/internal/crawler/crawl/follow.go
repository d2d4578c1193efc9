package crawl

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/page"
)

const (
	// Calendar pages may lead to this many of each kind of calendar page.
	mostOfShape = 20
	// A sitemap goes in parts, which bounds the memory.
	admittedAtOnce = 2000
)

// followLinks admits a document's links, with a role and an age. Those of a start's sitemap index are starts themselves.
func followLinks(ctx context.Context, u *frontier.Update, v *visit, role frontier.Role, age frontier.Age) error {
	at := frontier.Position{Role: role, Age: age, Depth: v.Depth + 1}
	if v.Role == frontier.Start && v.document.Kind == page.SitemapIndex && v.Hops < mostRedirects {
		at.Role, at.Depth, at.Hops = frontier.Start, v.Depth, v.Hops+1
	}
	if v.hasNoFollow() {
		return nil
	}
	inScope := scopeOf(u.Crawl)
	for some := range slices.Chunk(v.links, admittedAtOnce) {
		var links []frontier.Link
		for _, found := range some {
			link := frontier.Link{URL: found.url(), Shape: found.shape}
			if found.repeats {
				link.Trap = "its URL repeats itself, as from an endless relative link"
			}
			if !found.isFile && inScope(link.URL) {
				links = append(links, link)
			}
		}
		if err := admit(ctx, u, v, at, links); err != nil {
			return err
		}
	}
	return nil
}

// hasNoFollow makes an exception for a feed or a sitemap that was named as a start. It is there to be followed.
func (v *visit) hasNoFollow() bool {
	return v.document.NoFollow && (v.Role != frontier.Start || v.document.Kind == page.HTML)
}

// scopeOf leaves the scope to a source's own sitemap, which may be served from another host than its pages.
func scopeOf(c frontier.Crawl) func(*url.URL) bool {
	judged := map[string]bool{}
	return func(u *url.URL) bool {
		host := fetch.Host(u)
		if _, done := judged[host]; !done {
			judged[host] = c.IsList || slices.ContainsFunc(c.Scope, func(entry string) bool {
				domain, wide := strings.CutPrefix(entry, "*.")
				return host == domain || wide && strings.HasSuffix(host, "."+domain)
			})
		}
		return judged[host]
	}
}

// admit adds the links of one visit that are unseen and within the limits.
func admit(ctx context.Context, u *frontier.Update, v *visit, at frontier.Position, links []frontier.Link) error {
	room, tooDeep, inSource := max(u.MaxPages-u.Admitted, 0), at.Depth > u.MaxDepth, u.Purpose == frontier.ForSource
	links, err := u.Unseen(ctx, links)
	if err == nil && inSource {
		links, err = worthFetching(ctx, u, at, links)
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
	added, err := u.Add(ctx, at, links...)
	v.added += added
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
