package crawl

// What is news in a source. A page goes by several names: its URL, its canonical URL,
// its text, its prose, and its ID in a feed. It is news only if none of them is known.

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/page"
)

func nameOf(u *url.URL) frontier.Key { return frontier.Name("url", fetch.Identity(u)) }

func titledName(u *url.URL, title string) frontier.Key {
	return frontier.Name("titled", fetch.Identity(fetch.Clean(u))+" "+title)
}

// worthFetching takes unseen links. Old ones become known, whether or
// not the limits let them be fetched, and new ones that are known already are dropped.
func worthFetching(ctx context.Context, u *frontier.Update, at frontier.Position, links []frontier.Link) ([]frontier.Link, error) {
	if len(links) == 0 {
		return nil, nil
	}
	names := make([]frontier.Key, len(links))
	for i, link := range links {
		names[i] = nameOf(link.URL)
	}
	if at.Age == frontier.Old {
		// Nothing more is to be learnt from an old page that is only listed.
		if at.Role == frontier.Listed {
			links = nil
		}
		return links, u.MarkKnown(ctx, names...)
	}
	known, err := u.Known(ctx, names...)
	return slices.DeleteFunc(links, func(link frontier.Link) bool { return known[nameOf(link.URL)] }), err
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
	item := frontier.Item{URL: fetch.Clean(v.url).String(), Title: d.Title, Summary: d.Summary, Names: append(namesOf(v), nameOf(v.ownURL))}
	shared, err := u.Known(ctx, summaryName(d))
	if err != nil {
		return false, err
	}
	if len(shared) > 0 {
		item.Summary = cmp.Or(d.Lead, d.Summary)
	} else if err := u.MarkKnown(ctx, summaryName(d)); err != nil {
		return false, err
	}
	announced, err := u.Announce(ctx, []frontier.Item{item})
	return announced > 0, err
}

// entryNames returns what a feed's entry goes by. Its link alone is among them only if nothing else
// could show it to be a new entry with an earlier one's link. shared means that the feed has that link under several titles.
func entryNames(feed *url.URL, f found, shared bool) []frontier.Key {
	e, link := f.entry, fetch.Identity(f.url())
	names := []frontier.Key{frontier.Name("entry", link+" "+e.Title)}
	if e.ID != "" {
		names = append(names, frontier.Name("id", fetch.Host(feed)+" "+e.ID))
	}
	switch {
	case shared || e.Unlinked && e.ID != "":
		return names
	case e.ID != "" && isDated(e): // some feeds change an entry's ID when it is edited
		return append(names, frontier.Name("dated", fmt.Sprint(link, " ", e.Published.Unix())))
	}
	return append(names, nameOf(f.url()))
}

// Generators write the year 1 or 1970 for a date that they lack.
func isDated(e *page.Entry) bool { return e.Published.Year() > 1970 }

// readByEntry is known once a source's feed has been read by entryNames. An earlier release went by links, and passed over entries that had none of their own.
var readByEntry = frontier.Name("feed", "by entry")

// readFeed takes a source's feed at its word, and fetches none of its entries.
func readFeed(ctx context.Context, u *frontier.Update, v *visit) error {
	known, err := u.Known(ctx, readByEntry)
	if err != nil {
		return err
	}
	titles, shared := map[frontier.Key]string{}, map[frontier.Key]bool{}
	for _, f := range v.links {
		link := nameOf(f.url())
		if title, seen := titles[link]; seen && title != f.entry.Title {
			shared[link] = true
		}
		titles[link] = f.entry.Title
	}
	var items []frontier.Item
	var dates []time.Time
	names, passedOver := []frontier.Key{readByEntry}, []frontier.Key{}
	for _, f := range v.links {
		e, link := f.entry, nameOf(f.url())
		item := frontier.Item{URL: f.link, Title: e.Title, Summary: e.Summary, Names: entryNames(v.ownURL, f, shared[link]), InFeed: true}
		if isDated(e) {
			item.Published, dates = &e.Published, append(dates, e.Published)
		}
		if !known[readByEntry] && u.BeganAt.Sub(e.Published) > 24*time.Hour {
			if item.Names = append(item.Names, link); e.Unlinked {
				passedOver = append(passedOver, link)
			}
		}
		items, names = append(items, item), append(append(names, link), item.Names...)
	}
	var oldest, middle *time.Time
	if len(dates) > 0 {
		slices.SortFunc(dates, time.Time.Compare)
		oldest, middle = &dates[0], &dates[(len(dates)-1)/2]
	}
	if v.Age == frontier.Old {
		u.OldestEntry = oldest
		return u.MarkKnown(ctx, names...)
	}
	// When posts are deleted or the feed is made longer, entries from before the baseline slide in at its end.
	fresh := items
	for len(fresh) > 0 && slidIn(fresh[len(fresh)-1], u.OldestEntry) {
		fresh = fresh[:len(fresh)-1]
	}
	if err := u.MarkKnown(ctx, passedOver...); err != nil {
		return err
	}
	if _, err := u.Announce(ctx, fresh); err != nil {
		return err
	}
	if err := u.MarkKnown(ctx, names...); err != nil {
		return err
	}
	// The oldest entry may be pinned, and so says nothing of how far back the feed goes.
	return u.Amend(ctx, items, middle)
}

func slidIn(item frontier.Item, oldestInBaseline *time.Time) bool {
	return item.Published != nil && oldestInBaseline != nil && item.Published.Before(*oldestInBaseline)
}
