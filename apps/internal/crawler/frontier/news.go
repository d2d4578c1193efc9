package frontier

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Name returns the key of one of the names that a page goes by in its source, whatever the crawl.
func Name(kind, text string) Key { return keyOf(0, kind+" "+text) }

// Known returns those of the names that are no longer news in the crawl's source.
func (u *Update) Known(ctx context.Context, names ...Key) (map[Key]bool, error) {
	return u.keySet(ctx, `SELECT key FROM drumbeat.known WHERE key = ANY ($1) AND source = $2`, names, u.Source)
}

const markKnownSQL = `INSERT INTO drumbeat.known (source, key) SELECT $1, unnest($2::uuid[]) ON CONFLICT DO NOTHING`

// MarkKnown makes sure that nothing of these names becomes news.
func (u *Update) MarkKnown(ctx context.Context, names ...Key) error {
	_, err := u.tx.Exec(ctx, markKnownSQL, u.Source, postgres.UUIDs(names))
	return err
}

// Item is a page that may be news.
type Item struct {
	URL, Title, Summary string
	Names               []Key
	// Published is nil unless it is InFeed, and that gives a date.
	InFeed    bool
	Published *time.Time
}

const listedSQL = `md5(concat_ws(E'\n', e.url, e.title, e.summary))`

// One time for a round keeps its pages together, in the order in which the source lists them.
const announceSQL = `
	INSERT INTO drumbeat.news (source, found_at, url, title, summary, published_at, names, as_listed)
	SELECT $1, $2, url, title, summary, $6, CASE WHEN $7 THEN $8::uuid[] END, CASE WHEN $7 THEN ` + listedSQL + ` END
	FROM (SELECT $3::text AS url, $4::text AS title, $5::text AS summary) e`

// Announce stores as news, in order, the items that have no name which is known, and returns how many. From then on, all their names are.
func (u *Update) Announce(ctx context.Context, items []Item) (int, error) {
	var all []Key
	for _, item := range items {
		all = append(all, item.Names...)
	}
	known, err := u.Known(ctx, all...)
	if err != nil {
		return 0, err
	}
	var news pgx.Batch
	for _, item := range items {
		if !slices.ContainsFunc(item.Names, func(name Key) bool { return known[name] }) {
			news.Queue(announceSQL, u.Source, u.BeganAt, item.URL, postgres.Storable(item.Title), postgres.Storable(item.Summary),
				item.Published, item.InFeed, postgres.UUIDs(item.Names))
		}
		for _, name := range item.Names {
			known[name] = true
		}
	}
	announced := news.Len()
	news.Queue(markKnownSQL, u.Source, postgres.UUIDs(all))
	return announced, u.tx.SendBatch(ctx, &news).Close()
}

// A user's edit stays until the feed's own words change. Nor do the words change of a digest that is under way, or has been shown for approval.
const amendSQL = `
	WITH entries AS (
		SELECT DISTINCT ON (n.id) n.id, e.url, e.title, e.summary, ` + listedSQL + ` AS listed
		FROM drumbeat.news n, unnest(n.names) own (name)
		JOIN unnest($2::uuid[], $3::text[], $4::text[], $5::text[]) WITH ORDINALITY AS e (name, url, title, summary, place) USING (name)
		WHERE n.source = $1 ORDER BY n.id, e.place
	), reworded AS (
		SELECT e.* FROM entries e JOIN drumbeat.news n USING (id) WHERE n.as_listed <> e.listed AND NOT EXISTS (
			SELECT FROM drumbeat.digest_pages d JOIN drumbeat.runs r ON r.id = d.run_id WHERE d.news_id = n.id AND r.finished_at IS NULL)
	), changes AS (
		SELECT n.id, w.url, w.title, w.summary, w.listed, e.id IS NULL AND (n.withdrawn OR coalesce(n.published_at > $6, false)) AS withdrawn
		FROM drumbeat.news n LEFT JOIN entries e USING (id) LEFT JOIN reworded w USING (id) WHERE n.source = $1)
	UPDATE drumbeat.news n SET withdrawn = c.withdrawn, url = coalesce(c.url, n.url), title = coalesce(c.title, n.title),
		summary = coalesce(c.summary, n.summary), as_listed = coalesce(c.listed, n.as_listed)
	FROM changes c WHERE n.id = c.id AND (c.withdrawn <> n.withdrawn OR c.listed IS NOT NULL)`

// Amend brings a source's news into line with all that its feed now lists.
// What it no longer lists is withdrawn if it is from after a time, and has otherwise only made way.
func (u *Update) Amend(ctx context.Context, items []Item, after *time.Time) error {
	var names postgres.UUIDs
	var urls, titles, summaries []string
	for _, item := range items {
		for _, name := range item.Names {
			names, urls = append(names, name), append(urls, item.URL)
			titles, summaries = append(titles, postgres.Storable(item.Title)), append(summaries, postgres.Storable(item.Summary))
		}
	}
	_, err := u.tx.Exec(ctx, amendSQL, u.Source, names, urls, titles, summaries, after)
	return err
}
