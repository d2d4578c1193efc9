package crawl

// What is news in a source. A page goes by several names: its URL, its canonical URL,
// its content, and its ID in a feed. It is news only if none of them is known.

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/web"
	"github.com/drumbeat-mail/drumbeat/apps/internal/web/page"
)

func nameOf(u *url.URL) frontier.Key { return frontier.Name("url", web.Identity(u)) }

func titledName(u *url.URL, title string) frontier.Key {
	return frontier.Name("titled", web.Identity(web.Tidy(u))+" "+title)
}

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
		// Nothing more is to be learnt from an old page that is only listed.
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
	names := []frontier.Key{nameOf(link), titledName(link, d.Title), frontier.Name("content", string(v.result.Hash[:]))}
	if canonical, err := web.Resolve(v.base(), d.Canonical); err == nil && d.Canonical != "" {
		// Many sites call their home page, or their blog's, the canonical URL of every page below it.
		if above := strings.TrimSuffix(canonical.Path, "/") + "/"; canonical.RawQuery == "" && (above == "/" || strings.HasPrefix(link.Path, above)) {
			names = append(names, titledName(canonical, d.Title))
		} else {
			names = append(names, nameOf(web.Tidy(canonical)))
		}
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
	var items []frontier.Item
	var all []frontier.Key
	for _, found := range v.links {
		names := []frontier.Key{nameOf(found.url())}
		if id := found.entry.ID; id != "" {
			names = append(names, frontier.Name("id", web.Host(v.home)+" "+id))
		}
		items = append(items, frontier.Item{URL: found.link, Title: found.entry.Title, Summary: found.entry.Summary, Names: names})
		all = append(all, names...)
	}
	if v.Age == frontier.Old {
		return u.Know(ctx, all)
	}
	return u.Announce(ctx, items)
}
