package frontier

import (
	"context"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// A robots.txt is a page of the crawl while it is being fetched. So each request for it, after a
// redirect to another host too, waits for its turn like any other.

// It is not asked for if it has come since the turn was claimed.
const askForRobotsSQL = `
	WITH asked AS (
		INSERT INTO drumbeat.pages (key, crawl_id, priority, url, host, origin, role, age, depth, hops, trap)
		SELECT $1, $2, ` + priorityRobots + `, $3 || '/robots.txt', $4, $3, 'robots', 'old', 0, 0, ''
		WHERE NOT EXISTS (SELECT FROM drumbeat.robots WHERE origin = $3 AND asked_at IS DISTINCT FROM $5) ON CONFLICT DO NOTHING)
	SELECT (SELECT h.ready_at - h.crawl_delay FROM drumbeat.pages p JOIN drumbeat.hosts h ON h.name = p.host WHERE p.key = $1)`

// AskForRobots puts the robots.txt of a turn's origin first in the queue. If that is
// already under way, it returns when the host that it waits at is ready, but for its CrawlDelay.
func (u *Update) AskForRobots(ctx context.Context, t *Turn) (underWay *time.Time, err error) {
	err = u.tx.QueryRow(ctx, askForRobotsSQL, keyOf(u.ID, "robots "+t.Origin), u.ID, t.Origin, t.Host, t.AskedAt).Scan(&underWay)
	return underWay, err
}

// While a robots.txt cannot be reached, its last copy stays in force (RFC 9309, section 2.4).
const storeRobotsSQL = `
	WITH asked AS (DELETE FROM drumbeat.pages WHERE key = $1)
	INSERT INTO drumbeat.robots AS r (origin, asked_at, body, failure, outcome) VALUES ($2, $3, $4, nullif($5, ''), nullif($6, ''))
	ON CONFLICT (origin) DO UPDATE SET asked_at = $3, body = coalesce($4, r.body), failure = excluded.failure, outcome = excluded.outcome`

// StoreRobots ends the fetching of a turn's robots.txt.
func (u *Update) StoreRobots(ctx context.Context, t *Turn, r Robots) error {
	_, err := u.tx.Exec(ctx, storeRobotsSQL, t.Key, t.Origin, u.now(), r.Rules, postgres.Storable(r.Failure), r.Outcome)
	return err
}
