package frontier

import (
	"context"
	"net/url"

	"github.com/jackc/pgx/v5"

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

// Link is a page on its way into a crawl.
type Link struct {
	URL         *url.URL
	Role        Role
	Age         Age
	Depth, Hops int
	// Shape is the kind of calendar page that it is, if it counts as one.
	Shape string
	// Trap is why it is not to be fetched.
	Trap string
}

// KeyOf returns the key of a URL in this crawl.
func (c Crawl) KeyOf(u *url.URL) Key { return keyOf(c.ID, fetch.Key(u)) }

// Unseen returns, once each, the links that are not in the crawl. Unless it is sure, a few may be that this process has not met.
func (u *Update) Unseen(ctx context.Context, links []Link, sure bool) ([]Link, error) {
	keys := make([]Key, len(links))
	var doubted postgres.UUIDs
	for i, link := range links {
		if keys[i] = u.KeyOf(link.URL); u.frontier.seen.meet(keys[i]) || sure {
			doubted = append(doubted, keys[i])
		}
	}
	seen, err := u.keySet(ctx, `SELECT key FROM drumbeat.pages WHERE key = ANY ($1)`, doubted)
	var unseen []Link
	for i, link := range links {
		if !seen[keys[i]] {
			seen[keys[i]], unseen = true, append(unseen, link)
		}
	}
	return unseen, err
}

// keySet returns what a query makes of some keys, which are its $1.
func (u *Update) keySet(ctx context.Context, sql string, keys postgres.UUIDs, args ...any) (map[Key]bool, error) {
	set := map[Key]bool{}
	if len(keys) == 0 {
		return set, nil
	}
	var key Key
	rows, _ := u.tx.Query(ctx, sql, append([]any{keys}, args...)...)
	_, err := pgx.ForEachRow(rows, []any{&key}, func() error {
		set[key] = true
		return nil
	})
	return set, err
}

const addSQL = `
	INSERT INTO drumbeat.pages (key, crawl_id, priority, url, host, origin, role, age, depth, hops, shape, trap)
	SELECT key, $1, ` + priorityFirst + `, url, host, origin, role, age, depth, hops, nullif(shape, '00000000-0000-0000-0000-000000000000'), trap
	FROM unnest($2::uuid[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::int[], $9::int[], $10::uuid[], $11::text[])
		AS l (key, url, host, origin, role, age, depth, hops, shape, trap)
	ON CONFLICT (key) DO NOTHING`

// Add puts links in the frontier, unless they are there, and returns how many were not. They count as admitted.
func (u *Update) Add(ctx context.Context, links []Link) (int, error) {
	var (
		keys, shapes                             postgres.UUIDs
		urls, hosts, origins, roles, ages, traps []string
		depths, hops                             []int
	)
	for _, l := range links {
		key, shape, host := u.KeyOf(l.URL), Key{}, fetch.Host(l.URL)
		if l.Shape != "" {
			shape = keyOf(u.ID, l.Shape)
		}
		keys, shapes = append(keys, key), append(shapes, shape)
		urls, hosts, origins = append(urls, l.URL.String()), append(hosts, host), append(origins, fetch.Origin(l.URL))
		roles, ages, traps = append(roles, string(l.Role)), append(ages, string(l.Age)), append(traps, l.Trap)
		depths, hops = append(depths, l.Depth), append(hops, l.Hops)
		u.frontier.seen.meet(key)
		if !u.filled[host] {
			// It is also drained, in case each of its links was there already.
			u.filled[host], u.drained = true, append(u.drained, host)
		}
	}
	tag, err := u.tx.Exec(ctx, addSQL, u.ID, keys, urls, hosts, origins, roles, ages, depths, hops, shapes, traps)
	u.Admitted += int(tag.RowsAffected())
	return int(tag.RowsAffected()), err
}

// OfShape counts the pages of one kind of calendar page.
func (u *Update) OfShape(ctx context.Context, shape string) (n int, err error) {
	err = u.tx.QueryRow(ctx, `SELECT count(*) FROM drumbeat.pages WHERE shape = $1`, keyOf(u.ID, shape)).Scan(&n)
	return n, err
}

// A loop that the page is not part of ends the walk by repeating a row.
const leadsBackSQL = `
	WITH RECURSIVE way (key) AS (
		SELECT $1::uuid
		UNION
		SELECT (SELECT location_key FROM drumbeat.pages WHERE key = way.key) FROM way)
	SELECT EXISTS (SELECT FROM way WHERE key = $2)`

// LeadsBack reports whether the redirects from a URL come to a turn's page.
func (u *Update) LeadsBack(ctx context.Context, from *url.URL, t *Turn) (loops bool, err error) {
	err = u.tx.QueryRow(ctx, leadsBackSQL, u.KeyOf(from), t.Key).Scan(&loops)
	return loops, err
}
