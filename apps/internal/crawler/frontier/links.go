package frontier

import (
	"context"
	"net/url"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Role is how a page came to be in a crawl. The names are stored.
type Role string

// The roles.
const (
	// Start is a start URL, where a command's redirects to, or a sitemap that one is the index of.
	Start Role = "start"
	// Linked is a page that another links to.
	Linked Role = "linked"
	// Listed is a source's page that is read once, and whose links are not followed.
	Listed Role = "listed"
	// RobotsFile is the robots.txt of the page's origin, wherever that has redirected to.
	RobotsFile Role = "robots"
)

// Age is what a page means to its source. The names are stored.
type Age string

// The ages.
const (
	// Old is part of the baseline, and so is all that it links to when it is first read.
	Old Age = "old"
	// New will be news once it is read.
	New Age = "new"
	// Read is no longer news, but what it comes to link to is.
	Read Age = "read"
)

// Within a host, a lower priority goes first.
const (
	priorityRobots  = "0"
	priorityFirst   = "1"
	priorityTop     = "2"
	priorityRevisit = "3"
)

// Position is where a page stands in its crawl.
type Position struct {
	Role Role
	Age  Age
	// Hops counts the listed redirects and the sitemap indexes on the way to it, which add no Depth.
	Depth, Hops int
}

// Link is a page on its way into a crawl.
type Link struct {
	URL *url.URL
	// Shape is the kind of calendar page that it is, if it counts as one.
	Shape string
	// Trap is why it is not to be fetched.
	Trap string
}

// KeyOf returns the key of a URL in this crawl.
func (c Crawl) KeyOf(u *url.URL) Key { return keyOf(c.ID, fetch.Key(u)) }

// Unseen returns, once each, the links that are not in the crawl.
func (u *Update) Unseen(ctx context.Context, links []Link) (unseen []Link, err error) {
	keys := make([]Key, len(links))
	for i, link := range links {
		keys[i] = u.KeyOf(link.URL)
	}
	seen, err := u.keySet(ctx, `SELECT key FROM drumbeat.pages WHERE key = ANY ($1)`, keys)
	for i, link := range links {
		if !seen[keys[i]] {
			seen[keys[i]], unseen = true, append(unseen, link)
		}
	}
	return unseen, err
}

// keySet returns what a query makes of some keys, which are its $1.
func (u *Update) keySet(ctx context.Context, sql string, keys postgres.UUIDs, args ...any) (map[Key]bool, error) {
	found, err := postgres.Column[Key](u.tx.Query(ctx, sql, append([]any{keys}, args...)...))
	set := map[Key]bool{}
	for _, key := range found {
		set[key] = true
	}
	return set, err
}

const addSQL = `
	INSERT INTO drumbeat.pages (key, crawl_id, priority, role, age, depth, hops, url, host, origin, shape, trap)
	SELECT key, $1, ` + priorityFirst + `, $2, $3, $4, $5, url, host, origin, nullif(shape, '00000000-0000-0000-0000-000000000000'), trap
	FROM unnest($6::uuid[], $7::text[], $8::text[], $9::text[], $10::uuid[], $11::text[]) AS l (key, url, host, origin, shape, trap)
	ON CONFLICT (key) DO NOTHING`

// Add puts links in the frontier, unless they are there, and returns how many were not. They count as admitted.
func (u *Update) Add(ctx context.Context, at Position, links ...Link) (int, error) {
	if len(links) == 0 {
		return 0, nil
	}
	var keys, shapes postgres.UUIDs
	var urls, hosts, origins, traps []string
	for _, l := range links {
		var shape Key
		if l.Shape != "" {
			shape = keyOf(u.ID, l.Shape)
		}
		keys, shapes, traps = append(keys, u.KeyOf(l.URL)), append(shapes, shape), append(traps, l.Trap)
		urls, hosts, origins = append(urls, l.URL.String()), append(hosts, fetch.Host(l.URL)), append(origins, fetch.Origin(l.URL))
	}
	tag, err := u.tx.Exec(ctx, addSQL, u.ID, at.Role, at.Age, at.Depth, at.Hops, keys, urls, hosts, origins, shapes, traps)
	u.hosts = append(u.hosts, hosts...)
	u.Admitted += int(tag.RowsAffected())
	return int(tag.RowsAffected()), err
}

// OfShape counts the pages of one kind of calendar page.
func (u *Update) OfShape(ctx context.Context, shape string) (n int, err error) {
	err = u.tx.QueryRow(ctx, `SELECT count(*) FROM drumbeat.pages WHERE shape = $1`, keyOf(u.ID, shape)).Scan(&n)
	return n, err
}
