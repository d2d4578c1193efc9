package frontier

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Outcome is what came of a visit. The names are stored, and printed by drumbeat crawl.
type Outcome string

// The outcomes.
const (
	Fetched    Outcome = "fetched"
	Unchanged  Outcome = "unchanged"
	Duplicate  Outcome = "duplicate"
	Redirected Outcome = "redirected"
	// Ignored is of a type that no parser takes.
	Ignored Outcome = "ignored"
	// Refused was not asked for, because of robots.txt or a rule of Drumbeat's.
	Refused Outcome = "refused"
	Failed  Outcome = "failed"
	Trapped Outcome = "trap"
)

// Outcomes lists them all.
var Outcomes = []Outcome{Fetched, Unchanged, Duplicate, Redirected, Ignored, Refused, Failed, Trapped}

// Result is a visit as it is stored. Unchanged keeps the content that the page had, and all but Fetched clear it.
type Result struct {
	Outcome Outcome
	// Status is 0 without an answer.
	Status int
	Reason string
	// Location is where it redirects to or, after redirects, where it was found.
	Location *url.URL
	// Read gives the page that Age.
	Read bool
	// Hash is of the content, and is nil if that was not read.
	Hash                               *[32]byte
	Title, Summary, ETag, LastModified string
	// Revisit is the time until the next visit, or 0 for none.
	Revisit time.Duration
}

// Compare makes a result Unchanged if the page had its content before, or Duplicate if another page has.
func (u *Update) Compare(ctx context.Context, l *Lease, r *Result) error {
	var key Key
	var first string
	err := u.tx.QueryRow(ctx, `SELECT key, url FROM drumbeat.pages WHERE content_hash = $1`, u.contentKey(r)).Scan(&key, &first)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case key == l.Key:
		r.Outcome = Unchanged
	default:
		r.Outcome, r.Reason = Duplicate, "it has the same content as "+first
	}
	return err
}

func (u *Update) contentKey(r *Result) *Key {
	if r.Hash == nil {
		return nil
	}
	return new(keyOf(u.ID, string(r.Hash[:])))
}

const closeSQL = `
	UPDATE drumbeat.pages SET place = $2, claims = 0, outcome = $3, status = $4, reason = $5, location = $6,
		etag = $10, last_modified = $11, revisit = $12, revisit_at = CASE WHEN $12 > interval '0' THEN $13::timestamptz + $12 END,
		age = CASE WHEN $14 THEN 'read' ELSE age END, via = '', detours = 0, for_now = false, set_cookie = false, host = $15, origin = $16,
		content_hash = CASE $3 WHEN 'unchanged' THEN content_hash ELSE $7 END,
		title = CASE $3 WHEN 'unchanged' THEN title ELSE $8 END, summary = CASE $3 WHEN 'unchanged' THEN summary ELSE $9 END
	WHERE key = $1`

// Close ends the visit of a lease's page.
func (u *Update) Close(ctx context.Context, l *Lease, ownURL *url.URL, r Result) error {
	if r.Outcome != Fetched && r.Outcome != Unchanged {
		r.Hash, r.Title, r.Summary, r.ETag, r.LastModified = nil, "", "", "", ""
	}
	var location string
	if r.Location != nil {
		location = r.Location.String()
	}
	u.Visited++
	_, err := u.tx.Exec(ctx, closeSQL, l.Key, u.Visited, r.Outcome, r.Status, postgres.Storable(r.Reason), location,
		u.contentKey(&r), postgres.Storable(r.Title), postgres.Storable(r.Summary), r.ETag, r.LastModified, r.Revisit, u.clock.Now(),
		r.Read, fetch.Host(ownURL), fetch.Origin(ownURL))
	return err
}

// Redirect has a lease's page asked for at another URL, under a lease on that host. A robots.txt stays that of its origin.
func (u *Update) Redirect(ctx context.Context, l *Lease, to *url.URL, temporary, setsCookie bool) error {
	u.hosts = append(u.hosts, fetch.Host(to))
	_, err := u.tx.Exec(ctx, `UPDATE drumbeat.pages SET via = $2, host = $3, origin = CASE role WHEN 'robots' THEN origin ELSE $4 END,
		detours = detours + 1, for_now = for_now OR $5, set_cookie = set_cookie OR $6, claims = 0, status = 0 WHERE key = $1`,
		l.Key, to.String(), fetch.Host(to), fetch.Origin(to), temporary, setsCookie)
	return err
}

// RedirectOf returns where the page at a URL has redirected to in this round, or nil.
func (u *Update) RedirectOf(ctx context.Context, from *url.URL) (*url.URL, error) {
	locations, err := postgres.Column[string](u.tx.Query(ctx,
		`SELECT location FROM drumbeat.pages WHERE key = $1 AND outcome = 'redirected' AND place <> 0`, u.KeyOf(from)))
	if len(locations) == 0 {
		return nil, err
	}
	return url.Parse(locations[0])
}

// Retry leaves a lease's page first in its queue, after a temporary failure.
func (u *Update) Retry(ctx context.Context, l *Lease, r Result) error {
	_, err := u.tx.Exec(ctx, `UPDATE drumbeat.pages SET claims = 0, attempts = attempts + 1, status = $2, reason = $3 WHERE key = $1`,
		l.Key, r.Status, postgres.Storable(r.Reason))
	return err
}

// PutBack leaves a lease's page as it was.
func (u *Update) PutBack(ctx context.Context, l *Lease) error {
	_, err := u.tx.Exec(ctx, `UPDATE drumbeat.pages SET claims = 0 WHERE key = $1`, l.Key)
	return err
}

// Page is a URL of a crawl, and what came of it. Its JSON is what drumbeat crawl prints.
type Page struct {
	URL      string  `json:"url"`
	Status   int     `json:"status"`
	Outcome  Outcome `json:"outcome"`
	Depth    int     `json:"depth"`
	Title    string  `json:"title,omitempty"`
	Location string  `json:"location,omitempty"`
	Reason   string  `json:"reason,omitempty"`
	Key      Key     `json:"-"`
	// Place is 0 while it waits. It then has no Outcome, and any Status and Reason are of its last attempt.
	Place int64 `json:"-"`
	// DownUntil is set while it waits at a host that has asked for that with a 5xx.
	DownUntil *time.Time `json:"-"`
}

const pagesSQL = `
	SELECT url, status, outcome, depth, title, location, reason, key, place,
		CASE WHEN place = 0 THEN (SELECT ready_at FROM drumbeat.hosts WHERE name = host AND down) END
	FROM drumbeat.pages WHERE crawl_id = $1 AND place >= $2 AND role <> 'robots' ORDER BY place LIMIT $3`

// Pages returns up to so many pages in order, from a Place on. From 0, those that wait are among them.
func (f *Frontier) Pages(ctx context.Context, crawlID, from int64, most int) ([]Page, error) {
	pages, err := postgres.Collect[Page](f.Pool.Query(ctx, pagesSQL, crawlID, from, most))
	if err != nil {
		return nil, fmt.Errorf("read a crawl's pages: %w", err)
	}
	return pages, nil
}

// A robots.txt is a page of the crawl while it is being fetched. So each request for it, after a
// redirect to another host too, needs a lease like any other.

// It is not asked for if it has come since the lease was claimed.
const askForRobotsSQL = `
	WITH asked AS (
		INSERT INTO drumbeat.pages (key, crawl_id, priority, url, host, origin, role, age, depth, hops, trap)
		SELECT $1, $2, ` + priorityRobots + `, $3 || '/robots.txt', $4, $3, 'robots', 'old', 0, 0, ''
		WHERE NOT EXISTS (SELECT FROM drumbeat.robots WHERE origin = $3 AND asked_at IS DISTINCT FROM $5) ON CONFLICT DO NOTHING)
	SELECT (SELECT h.ready_at - h.crawl_delay FROM drumbeat.pages p JOIN drumbeat.hosts h ON h.name = p.host WHERE p.key = $1)`

// AskForRobots puts the robots.txt of a lease's origin first in the queue. If that is
// already under way, it returns when the host that it waits at is ready, but for its CrawlDelay.
func (u *Update) AskForRobots(ctx context.Context, l *Lease) (underWay *time.Time, err error) {
	err = u.tx.QueryRow(ctx, askForRobotsSQL, keyOf(u.ID, "robots "+l.Origin), u.ID, l.Origin, l.Host, l.AskedAt).Scan(&underWay)
	return underWay, err
}

// While a robots.txt cannot be reached, its last copy stays in force (RFC 9309, section 2.4).
const storeRobotsSQL = `
	WITH asked AS (DELETE FROM drumbeat.pages WHERE key = $1)
	INSERT INTO drumbeat.robots AS r (origin, asked_at, body, failure, outcome) VALUES ($2, $3, $4, nullif($5, ''), nullif($6, ''))
	ON CONFLICT (origin) DO UPDATE SET asked_at = $3, body = coalesce($4, r.body), failure = excluded.failure, outcome = excluded.outcome`

// StoreRobots ends the fetching of a lease's robots.txt.
func (u *Update) StoreRobots(ctx context.Context, l *Lease, r Robots) error {
	_, err := u.tx.Exec(ctx, storeRobotsSQL, l.Key, l.Origin, u.clock.Now(), r.Rules, postgres.Storable(r.Failure), r.Outcome)
	return err
}
