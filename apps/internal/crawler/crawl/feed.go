package crawl

import (
	"context"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
)

// readFeed takes a source's feed at its word, and fetches none of its entries.
func readFeed(ctx context.Context, u *frontier.Update, v *visit) error {
	var items []frontier.Item
	var names []frontier.Key
	var dates []time.Time
	for _, found := range v.links {
		e := found.entry
		item := frontier.Item{URL: found.link, Title: e.Title, Summary: e.Summary, Names: []frontier.Key{nameOf(found.url())}, InFeed: true}
		if e.ID != "" {
			item.Names = append(item.Names, frontier.Name("id", fetch.Host(v.home)+" "+e.ID))
		}
		// Generators write the year 1 or 1970 for a date that they lack.
		if e.Published.Year() > 1970 {
			item.Published, dates = &e.Published, append(dates, e.Published)
		}
		items, names = append(items, item), append(names, item.Names...)
	}
	var oldest, middle *time.Time
	if slices.SortFunc(dates, time.Time.Compare); len(dates) > 0 {
		oldest, middle = &dates[0], &dates[(len(dates)-1)/2]
	}
	if v.Age == frontier.Old {
		u.OldestEntry = oldest
		return u.Know(ctx, names)
	}
	// When posts are deleted or the feed is made longer, entries from before the baseline slide in at its end.
	fresh := items
	for len(fresh) > 0 && slidIn(fresh[len(fresh)-1], u.OldestEntry) {
		fresh = fresh[:len(fresh)-1]
	}
	if _, err := u.Announce(ctx, fresh); err != nil {
		return err
	}
	// The oldest entry may be pinned, and so says nothing of how far back the feed goes.
	return u.Amend(ctx, items, middle)
}

func slidIn(item frontier.Item, oldestInBaseline *time.Time) bool {
	return item.Published != nil && oldestInBaseline != nil && item.Published.Before(*oldestInBaseline)
}
