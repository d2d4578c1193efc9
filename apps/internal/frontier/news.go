package frontier

import (
	"context"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/postgres"
)

// Name returns the key of one of the names that a page goes by in its source, whatever the crawl.
func Name(kind, text string) Key { return keyOf(0, kind+" "+text) }

// Known returns those of the names that are no longer news in the crawl's source.
func (u *Update) Known(ctx context.Context, names []Key) (map[Key]bool, error) {
	return u.keySet(ctx, `SELECT key FROM drumbeat.known WHERE key = ANY ($1) AND source = $2`, names, u.Source)
}

// Learn is Know for one name, and reports whether it was known before.
func (u *Update) Learn(ctx context.Context, name Key) (known bool, err error) {
	tag, err := u.tx.Exec(ctx, knowSQL, u.Source, postgres.UUIDs{name})
	return tag.RowsAffected() == 0, err
}

const knowSQL = `INSERT INTO drumbeat.known (source, key) SELECT $1, unnest($2::uuid[]) ON CONFLICT DO NOTHING`

// Know makes sure that nothing of these names becomes news.
func (u *Update) Know(ctx context.Context, names []Key) error {
	if len(names) == 0 {
		return nil
	}
	_, err := u.tx.Exec(ctx, knowSQL, u.Source, postgres.UUIDs(names))
	return err
}

// Item is a page that may be news.
type Item struct {
	URL, Title, Summary string
	Names               []Key
}

// Announce stores as news, in order, the items that have no name which is known, and returns how many. From then on, all their names are.
func (u *Update) Announce(ctx context.Context, items []Item) (int, error) {
	var all, learnt []Key
	for _, item := range items {
		all = append(all, item.Names...)
	}
	known, err := u.Known(ctx, all)
	if err != nil {
		return 0, err
	}
	var urls, titles, summaries []string
	for _, item := range items {
		if !slices.ContainsFunc(item.Names, func(name Key) bool { return known[name] }) {
			urls, titles, summaries = append(urls, item.URL), append(titles, postgres.Storable(item.Title)), append(summaries, postgres.Storable(item.Summary))
		}
		for _, name := range item.Names {
			if !known[name] {
				known[name], learnt = true, append(learnt, name)
			}
		}
	}
	if err := u.Know(ctx, learnt); err != nil || len(urls) == 0 {
		return 0, err
	}
	// One time for a round keeps its pages together, in the order in which the source lists them.
	_, err = u.tx.Exec(ctx, `INSERT INTO drumbeat.news (source, found_at, url, title, summary)
		SELECT $1, $2, * FROM unnest($3::text[], $4::text[], $5::text[])`, u.Source, u.BeganAt, urls, titles, summaries)
	return len(urls), err
}
