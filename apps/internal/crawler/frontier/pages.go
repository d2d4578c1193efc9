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
	// Location is where it redirects to or, after detours, where it was found.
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
func (u *Update) Compare(ctx context.Context, t *Turn, r *Result) error {
	var key Key
	var first string
	err := u.tx.QueryRow(ctx, `SELECT key, url FROM drumbeat.pages WHERE content_hash = $1`, u.contentKey(r)).Scan(&key, &first)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case key == t.Key:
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
	UPDATE drumbeat.pages SET place = $2, claims = 0, outcome = $3, status = $4, reason = $5, location = $6, location_key = $7,
		etag = $11, last_modified = $12, revisit = $13, revisit_at = CASE WHEN $13 > interval '0' THEN $14::timestamptz + $13 END,
		age = CASE WHEN $15 THEN 'read' ELSE age END, via = '', detours = 0, for_now = false, host = $16, origin = $17,
		content_hash = CASE $3 WHEN 'unchanged' THEN content_hash ELSE $8 END,
		title = CASE $3 WHEN 'unchanged' THEN title ELSE $9 END, summary = CASE $3 WHEN 'unchanged' THEN summary ELSE $10 END
	WHERE key = $1`

// Close ends the visit of a turn's page, whose own URL is home.
func (u *Update) Close(ctx context.Context, t *Turn, home *url.URL, r Result) error {
	if r.Outcome != Fetched && r.Outcome != Unchanged {
		r.Hash, r.Title, r.Summary, r.ETag, r.LastModified = nil, "", "", "", ""
	}
	var location string
	var locationKey *Key
	if r.Location != nil {
		location = r.Location.String()
	}
	if r.Outcome == Redirected {
		locationKey = new(u.KeyOf(r.Location))
	}
	u.Visited++
	_, err := u.tx.Exec(ctx, closeSQL, t.Key, u.Visited, r.Outcome, r.Status, postgres.Storable(r.Reason), location, locationKey,
		u.contentKey(&r), postgres.Storable(r.Title), postgres.Storable(r.Summary), r.ETag, r.LastModified, r.Revisit, u.now(),
		r.Read, fetch.Host(home), fetch.Origin(home))
	return err
}

// Detour has a turn's page asked for at another URL, in a turn at that host. A robots.txt stays that of its origin.
func (u *Update) Detour(ctx context.Context, t *Turn, to *url.URL, forNow bool) error {
	u.filled[fetch.Host(to)] = true
	_, err := u.tx.Exec(ctx, `UPDATE drumbeat.pages SET via = $2, host = $3, origin = CASE role WHEN 'robots' THEN origin ELSE $4 END,
		detours = detours + 1, for_now = for_now OR $5, claims = 0, status = 0 WHERE key = $1`, t.Key, to.String(), fetch.Host(to), fetch.Origin(to), forNow)
	return err
}

// Retry leaves a turn's page first in its queue, after passing trouble.
func (u *Update) Retry(ctx context.Context, t *Turn, r Result) error {
	_, err := u.tx.Exec(ctx, `UPDATE drumbeat.pages SET claims = 0, attempts = attempts + 1, status = $2, reason = $3 WHERE key = $1`,
		t.Key, r.Status, postgres.Storable(r.Reason))
	return err
}

// PutBack leaves a turn's page as it was.
func (u *Update) PutBack(ctx context.Context, t *Turn) error {
	_, err := u.tx.Exec(ctx, `UPDATE drumbeat.pages SET claims = 0 WHERE key = $1`, t.Key)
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

const pagesSQL = `SELECT url, status, outcome, depth, title, location, reason, key, place,
	CASE WHEN place = 0 THEN (SELECT ready_at FROM drumbeat.hosts WHERE name = host AND down) END FROM drumbeat.pages WHERE crawl_id = $1 AND `

// Visited returns up to so many pages that were closed after a place, in order.
func (f *Frontier) Visited(ctx context.Context, crawlID, after int64, most int) ([]Page, error) {
	return f.pages(ctx, `place > $2 ORDER BY place LIMIT $3`, crawlID, after, most)
}

// Pages returns all of a small crawl's pages, closed or not.
func (f *Frontier) Pages(ctx context.Context, crawlID int64) ([]Page, error) {
	return f.pages(ctx, `role <> 'robots'`, crawlID)
}

func (f *Frontier) pages(ctx context.Context, condition string, args ...any) ([]Page, error) {
	rows, _ := f.Pool.Query(ctx, pagesSQL+condition, args...)
	pages, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Page])
	if err != nil {
		return nil, fmt.Errorf("read a crawl's pages: %w", err)
	}
	return pages, nil
}
