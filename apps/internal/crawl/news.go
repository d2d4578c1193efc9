package crawl

// What is news in a source. A page goes by several names: its URL, its canonical URL,
// its content, and its ID in a feed. It is news only if none of them is known.

import (
	"cmp"
	"context"
	"net/url"

	"github.com/drumbeat-mail/drumbeat/apps/internal/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/web"
	"github.com/drumbeat-mail/drumbeat/apps/internal/web/page"
)

// ageOfLinks is the age of what a page is the first to link to. Unless the baseline had all of
// the site, a new page is likelier to link to an old one that was missed than to another that is new.
func ageOfLinks(c frontier.Crawl, t *frontier.Turn) frontier.Age {
	whole := c.HasBaseline && !c.OverPages && !c.OverDepth
	if t.Age == frontier.Old || t.Age == frontier.New && t.Role != frontier.Start && !whole {
		return frontier.Old
	}
	return frontier.New
}

// ageAfterRedirect makes no news of a page that has moved, and misses none when a feed or a sitemap has.
func ageAfterRedirect(c frontier.Crawl, t *frontier.Turn) frontier.Age {
	switch {
	case t.Age == frontier.New:
		return frontier.New
	case t.Role == frontier.Start && c.HasBaseline && c.IsList && (t.Hops == 0 || t.Age == frontier.Read):
		return frontier.Read
	}
	return frontier.Old
}

// keepToKind guards against a page that stands in for a feed or a sitemap while its site is down.
// After the real thing, such a page is a failure. Before it, such a page has set no baseline.
func keepToKind(u *frontier.Update, v *visit) {
	switch isList := v.document.Kind != page.HTML; {
	case u.IsList && !isList:
		v.end(frontier.Failed, "it is a web page, where there was a feed or a sitemap")
		v.document = nil
	case isList && !u.IsList:
		u.IsList, v.Age = true, frontier.Old
	}
}

func nameOf(u *url.URL) frontier.Key { return frontier.Name("url", web.Identity(u)) }

// worthFetching takes unseen links of one role and age. Old ones become known, whether or
// not the limits let them be fetched, and new ones that are known already are dropped.
func worthFetching(ctx context.Context, u *frontier.Update, links []frontier.Link) ([]frontier.Link, error) {
	if len(links) == 0 {
		return nil, nil
	}
	names := make([]frontier.Key, len(links))
	for i, link := range links {
		names[i] = nameOf(link.URL)
	}
	if links[0].Age == frontier.Old {
		if links[0].Role == frontier.Listed {
			links = nil
		}
		return links, u.Know(ctx, names)
	}
	known, err := u.Known(ctx, names)
	var unknown []frontier.Link
	for i, link := range links {
		if !known[names[i]] {
			unknown = append(unknown, link)
		}
	}
	return unknown, err
}

// announcePage deals with a page that has been read for the first time.
func announcePage(ctx context.Context, u *frontier.Update, v *visit) error {
	d := v.document
	if v.Age == frontier.Read || d.Kind != page.HTML {
		return nil
	}
	link := web.Tidy(v.url)
	names := []frontier.Key{nameOf(link), frontier.Name("content", string(v.result.Hash[:]))}
	// Many sites call their home page the canonical URL of every page.
	if canonical, err := web.Resolve(v.base(), d.Canonical); err == nil && d.Canonical != "" && canonical.RequestURI() != "/" {
		names = append(names, nameOf(web.Tidy(canonical)))
	}
	// Many also give every page the site's own description.
	summary := []frontier.Key{frontier.Name("summary", d.Summary)}
	switch {
	case v.Age == frontier.Old:
		return u.Know(ctx, append(names, summary...))
	case d.NoIndex:
		return nil
	}
	item := frontier.Item{URL: link.String(), Title: d.Title, Summary: d.Summary, Names: names}
	if stale, err := u.Known(ctx, summary); err != nil {
		return err
	} else if len(stale) > 0 {
		item.Summary = cmp.Or(d.Lead, d.Summary)
	}
	if err := u.Know(ctx, summary); err != nil {
		return err
	}
	return u.Announce(ctx, []frontier.Item{item})
}

// announceFeed takes a feed's entries at its word, and fetches none of them.
func announceFeed(ctx context.Context, u *frontier.Update, v *visit) error {
	base := v.base()
	var items []frontier.Item
	var all []frontier.Key
	for _, found := range v.document.Links {
		to, err := web.Resolve(base, found.Ref)
		if err != nil || found.Entry == nil {
			continue
		}
		link := web.Tidy(to)
		link.Fragment, link.RawFragment = to.Fragment, to.RawFragment
		names := []frontier.Key{nameOf(link)}
		if id := found.Entry.ID; id != "" {
			names = append(names, frontier.Name("id", v.Host+" "+id))
		}
		items = append(items, frontier.Item{URL: link.String(), Title: found.Entry.Title, Summary: found.Entry.Summary, Names: names})
		all = append(all, names...)
	}
	if v.Age == frontier.Old {
		return u.Know(ctx, all)
	}
	return u.Announce(ctx, items)
}
