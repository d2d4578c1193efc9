package frontier

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Background stands for every crawl that no command works on.
const Background int64 = 0

// Lease is the right to make one request to a host, for one page.
type Lease struct {
	Host string
	// Number counts the host's leases (the column turn), so that one which has been taken over records nothing.
	Number int64
	// CrawlDelay is what the host last asked for.
	CrawlDelay time.Duration
	// ReadyAt is when the host may next be asked. As claimed, that is when the lease expires.
	ReadyAt time.Time
	// Down means that the host has asked for that wait with a 5xx.
	Down bool

	CrawlID int64
	Purpose Purpose
	Key     Key
	URL     string
	// Via is where the page's Redirects have led so far, or is empty. Origin and Host are then of that.
	Via, Origin string
	Redirects   int
	// Temporary means that one of them was not permanent, and SetCookie that one set a cookie.
	Temporary, SetCookie bool
	Position
	// Attempts counts its temporary failures, and Claims its leases since one was last recorded.
	Attempts, Claims int
	// Trap is why it is not to be fetched.
	Trap               string
	ETag, LastModified string
	Revisit            time.Duration
	Robots
}

// Robots is what is known of the robots.txt of a lease's origin.
type Robots struct {
	// Fresh is false when it must be asked for first.
	Fresh   bool
	AskedAt *time.Time
	// Rules is nil when there is no copy. The page then has this Outcome, because of this Failure.
	Rules   []byte
	Outcome Outcome
	Failure string
}

// workedOnSQL holds for a crawl, c, that the worker of $1 takes.
const workedOnSQL = `(c.id = $1 OR $1 = 0 AND c.background)`

// A host goes to a check of links first, even one of another worker's, and then to the crawl that has waited longest.
// A copy of robots.txt serves a command for a round, and the background for a day (RFC 9309, section 2.4).
// "place + 0" keeps the planner to the primary key, and off the index of a million waiting pages.
const claimSQL = `
	WITH best AS (
		SELECT DISTINCT ON (q.host) q.host, c.id, c.purpose, c.background, c.began_at, ` + workedOnSQL + ` AS ours
		FROM drumbeat.host_queues q JOIN drumbeat.crawls c ON c.id = q.crawl_id
		WHERE ` + workedOnSQL + ` OR c.purpose = 'links' AND c.worked_at > $2::timestamptz - interval '10 seconds'
		ORDER BY q.host, c.purpose = 'links' DESC, ours DESC, c.worked_at
	), ready AS (
		SELECT best.* FROM best JOIN drumbeat.hosts h ON h.name = best.host
		WHERE ours AND h.ready_at <= $2 ORDER BY h.ready_at LIMIT $3 FOR NO KEY UPDATE OF h SKIP LOCKED
	), first AS MATERIALIZED (
		SELECT ready.*, (SELECT key FROM drumbeat.pages WHERE crawl_id = ready.id AND place = 0 AND host = ready.host
			ORDER BY priority, depth, id LIMIT 1) FROM ready
	), page AS (
		UPDATE drumbeat.pages SET claims = claims + 1 WHERE key IN (
			SELECT key FROM drumbeat.pages WHERE key = ANY (ARRAY(SELECT key FROM first)) AND place + 0 = 0 FOR NO KEY UPDATE SKIP LOCKED)
		RETURNING *
	), lease AS (
		UPDATE drumbeat.hosts SET wait_began_at = $2, ready_at = $4::timestamptz + crawl_delay, turn = turn + 1
		WHERE name = ANY (ARRAY(SELECT host FROM page)) RETURNING name, turn, crawl_delay, ready_at)
	SELECT p.host, turn, crawl_delay, ready_at, false, crawl_id, purpose, key, url, via, origin, detours, for_now, set_cookie, role, age, depth, hops,
		attempts, claims, trap, etag, last_modified, revisit,
		coalesce(asked_at > $2::timestamptz - interval '1 day' AND (asked_at >= began_at OR background AND failure IS NULL), false),
		asked_at, body, coalesce(r.outcome, ''), coalesce(failure, '')
	FROM page p JOIN first USING (key) JOIN lease ON lease.name = p.host LEFT JOIN drumbeat.robots r USING (origin)`

// Claim takes leases on up to so many hosts that are ready, each for the first of its pages:
// by priority, then by depth, then in the order found. They expire after life and the host's CrawlDelay.
func (f *Frontier) Claim(ctx context.Context, crawlID int64, most int, life time.Duration) ([]Lease, error) {
	now := f.Clock.Now()
	leases, err := postgres.Collect[Lease](f.Pool.Query(ctx, claimSQL, crawlID, now, most, now.Add(life)))
	if err != nil {
		return nil, fmt.Errorf("claim turns at hosts: %w", err)
	}
	return leases, nil
}

const nextSQL = `
	SELECT coalesce(min(name), ''), coalesce(min(ready_at), 'epoch'), coalesce(bool_or(set_back), false) FROM (
		SELECT h.name, h.ready_at, bool_or(h.wait_began_at > $2) OVER () AS set_back
		FROM drumbeat.host_queues q JOIN drumbeat.crawls c ON c.id = q.crawl_id JOIN drumbeat.hosts h ON h.name = q.host
		WHERE ` + workedOnSQL + ` ORDER BY h.ready_at LIMIT 1) soonest`

// A wait that seems not to have begun yet keeps its length, and begins now.
const restartWaitsSQL = `
	UPDATE drumbeat.hosts SET ready_at = $1::timestamptz + (ready_at - wait_began_at), wait_began_at = $1
	WHERE name IN (SELECT name FROM drumbeat.hosts WHERE wait_began_at > $2 FOR NO KEY UPDATE SKIP LOCKED)`

// Next returns the host that a crawl can go on at soonest, and when. It is empty when no page is waiting.
// If the clock has been set back, it first mends the hosts' waits and leases.
func (f *Frontier) Next(ctx context.Context, crawlID int64) (host string, at time.Time, err error) {
	now := f.Clock.Now()
	var setBack bool
	read := func() error {
		return f.Pool.QueryRow(ctx, nextSQL, crawlID, now.Add(clock.Skew)).Scan(&host, &at, &setBack)
	}
	err = read()
	if err == nil && setBack {
		_, err = f.Pool.Exec(ctx, restartWaitsSQL, now, now.Add(clock.Skew))
		err = cmp.Or(err, read())
	}
	return host, at, err
}

// Extend stores each lease's ReadyAt, CrawlDelay and Down, and records no visit.
func (f *Frontier) Extend(ctx context.Context, leases ...Lease) error {
	_, err := storeLeases(ctx, f.Pool, f.Clock.Now(), leases)
	return err
}

// EndLeases gives the hosts back. It returns the indexes of the leases that nobody has taken over, and so may be recorded.
func (u *Update) EndLeases(ctx context.Context, leases ...Lease) (ours []int, err error) {
	for _, l := range leases {
		u.hosts = append(u.hosts, l.Host)
	}
	u.worked = true
	return storeLeases(ctx, u.tx, u.clock.Now(), leases)
}

const storeLeasesSQL = `
	UPDATE drumbeat.hosts h SET wait_began_at = $6, ready_at = l.ready_at, crawl_delay = l.crawl_delay, down = l.down
	FROM unnest($1::text[], $2::bigint[], $3::timestamptz[], $4::interval[], $5::boolean[]) WITH ORDINALITY AS l (name, turn, ready_at, crawl_delay, down, place)
	WHERE h.name = ANY ($1) AND h.name = l.name AND h.turn = l.turn RETURNING place - 1`

func storeLeases(ctx context.Context, db postgres.Querier, now time.Time, leases []Lease) ([]int, error) {
	n := len(leases)
	hosts, numbers, times, delays, down := make([]string, n), make([]int64, n), make([]time.Time, n), make([]time.Duration, n), make([]bool, n)
	for i, l := range leases {
		hosts[i], numbers[i], times[i], delays[i], down[i] = l.Host, l.Number, l.ReadyAt, l.CrawlDelay, l.Down
	}
	return postgres.Column[int](db.Query(ctx, storeLeasesSQL, hosts, numbers, times, delays, down, now))
}
