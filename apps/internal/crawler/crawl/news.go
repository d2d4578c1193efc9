package crawl

// What is news in a source. A page goes by several names: its URL, its canonical URL,
// its text, its prose, and its ID in a feed. It is news only if none of them is known.

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/page"
)

func nameOf(u *url.URL) frontier.Key { return frontier.Name("url", fetch.Identity(u)) }

func titledName(u *url.URL, title string) frontier.Key {
	return frontier.Name("titled", fetch.Identity(fetch.Clean(u))+" "+title)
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

// namesOf returns all that a web page goes by.
func namesOf(v *visit) []frontier.Key {
	d, link := v.document, fetch.Clean(v.url)
	names := []frontier.Key{nameOf(link), titledName(link, d.Title), frontier.Name("text", d.Text+d.Title+d.Summary)}
	if d.Prose != "" {
		names = append(names, frontier.Name("prose", d.Prose+d.Title))
	}
	canonical, err := fetch.Resolve(v.base(), d.Canonical)
	if err != nil || d.Canonical == "" {
		return names
	}
	// Many sites call their home page, or their blog's, the canonical URL of every page below it.
	if above := strings.TrimSuffix(canonical.Path, "/") + "/"; canonical.RawQuery == "" && strings.HasPrefix(link.Path, above) {
		return append(names, titledName(canonical, d.Title))
	}
	return append(names, nameOf(fetch.Clean(canonical)))
}

// summaryName tells the description that a site gives every page from a page's own.
func summaryName(d *page.Document) frontier.Key { return frontier.Name("summary", d.Summary) }

// announcePage reports whether a new page is news.
func announcePage(ctx context.Context, u *frontier.Update, v *visit) (bool, error) {
	d := v.document
	item := frontier.Item{URL: fetch.Clean(v.url).String(), Title: d.Title, Summary: d.Summary, Names: append(namesOf(v), nameOf(v.home))}
	if shared, err := u.Learn(ctx, summaryName(d)); err != nil {
		return false, err
	} else if shared {
		item.Summary = cmp.Or(d.Lead, d.Summary)
	}
	announced, err := u.Announce(ctx, []frontier.Item{item})
	return announced > 0, err
}
