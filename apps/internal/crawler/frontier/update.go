package frontier

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Update is one transaction on a crawl, which it has locked. Changes to Crawl are stored with it.
type Update struct {
	Crawl

	frontier *Frontier
	tx       pgx.Tx
	// filled are the hosts that have been given a page, and drained those that may have none left.
	filled  map[string]bool
	drained []string
	worked  bool
}

// Update changes a crawl wholly or not at all. It returns ErrNoCrawl if there is none.
func (f *Frontier) Update(ctx context.Context, crawlID int64, do func(*Update) error) error {
	return postgres.InTx(ctx, f.Pool, func(tx pgx.Tx) error { return f.update(ctx, tx, crawlID, do) })
}

func (f *Frontier) update(ctx context.Context, tx pgx.Tx, crawlID int64, do func(*Update) error) (err error) {
	u := &Update{frontier: f, tx: tx, filled: map[string]bool{}}
	// The source goes first, as it does for someone who renames or deletes it.
	if _, err := tx.Exec(ctx, `SELECT FROM drumbeat.sources WHERE name = (SELECT source FROM drumbeat.crawls WHERE id = $1) FOR KEY SHARE`, crawlID); err != nil {
		return err
	}
	if u.Crawl, err = readCrawl(ctx, tx, `c.id = $1 FOR NO KEY UPDATE OF c`, crawlID); err != nil {
		return err
	}
	wasReadable := u.Trouble == ""
	if err := do(u); err != nil {
		return err
	}
	if err := u.store(ctx); err != nil || u.Trouble == "" || !wasReadable {
		return err
	}
	return u.tellOfTrouble(ctx)
}

func (u *Update) now() time.Time { return u.frontier.Clock.Now() }

// Widen takes a URL's host into the scope.
func (u *Update) Widen(to *url.URL) {
	if host := fetch.Host(to); !slices.Contains(u.Scope, host) {
		u.Scope = append(u.Scope, host)
	}
}

// EndTurns gives the hosts back. It returns the places in holds of the turns that were still the caller's, and so may be recorded.
func (u *Update) EndTurns(ctx context.Context, holds []Hold) (ours []int, err error) {
	for _, hold := range holds {
		u.drained = append(u.drained, hold.Turn.Host)
	}
	u.worked = true
	return holdHosts(ctx, u.tx, holds)
}

// Hosts are added in order, so that two crawls which meet the same new ones cannot deadlock.
const fillQueuesSQL = `
	WITH hosts AS (
		INSERT INTO drumbeat.hosts (name) SELECT name FROM unnest($2::text[]) new (name)
		WHERE NOT EXISTS (SELECT FROM drumbeat.hosts h WHERE h.name = new.name) ORDER BY name ON CONFLICT DO NOTHING)
	INSERT INTO drumbeat.host_queues (crawl_id, host) SELECT $1, unnest($2::text[]) ON CONFLICT DO NOTHING`

// firstSQL is the priority of the first page in a queue, q, or NULL if it is empty.
const firstSQL = `(SELECT priority FROM drumbeat.pages WHERE crawl_id = q.crawl_id AND place = 0 AND host = q.host ORDER BY priority, depth, id LIMIT 1)`

// A source has its baseline once a round has ended with its URL readable.
const storeSQL = `
	WITH emptied AS (
		DELETE FROM drumbeat.host_queues q WHERE crawl_id = $1 AND host = ANY ($2) AND ` + firstSQL + ` IS NULL
	), round AS (
		SELECT CASE WHEN NOT EXISTS (SELECT FROM drumbeat.host_queues q WHERE crawl_id = $1 AND ` + firstSQL + ` < ` + priorityRevisit + `)
			THEN $3::timestamptz END AS ended_at)
	UPDATE drumbeat.crawls SET scope = $5, admitted = $6, visited = $7, over_pages = $8, over_depth = $9, began_at = $10,
		is_list = $11, has_gaps = $12, trouble = nullif($13, ''), oldest_entry = $14, worked_at = CASE WHEN $4 THEN $3 ELSE worked_at END,
		finished_at = CASE WHEN ended_at IS NOT NULL THEN coalesce(finished_at, ended_at) END,
		baseline_at = coalesce(baseline_at, CASE WHEN source IS NOT NULL AND $13 = '' THEN ended_at END)
	FROM round WHERE id = $1`

func (u *Update) store(ctx context.Context) error {
	if len(u.filled) > 0 {
		if _, err := u.tx.Exec(ctx, fillQueuesSQL, u.ID, slices.Collect(maps.Keys(u.filled))); err != nil {
			return err
		}
	}
	_, err := u.tx.Exec(ctx, storeSQL, u.ID, u.drained, u.now(), u.worked, u.Scope, u.Admitted, u.Visited,
		u.OverPages, u.OverDepth, u.BeganAt, u.IsList, u.HasGaps, postgres.Storable(u.Trouble), u.OldestEntry)
	return err
}

// requeue has the closed pages that meet a condition visited again, with a priority. Both are SQL, where $1 is the crawl.
func (u *Update) requeue(ctx context.Context, priority, condition string, args ...any) error {
	rows, _ := u.tx.Query(ctx, `
		WITH again AS (
			UPDATE drumbeat.pages SET place = 0, attempts = 0, status = 0, location_key = NULL, revisit_at = NULL, priority = `+priority+`
			WHERE `+condition+` RETURNING host)
		SELECT DISTINCT host FROM again`, append([]any{u.ID}, args...)...)
	var host string
	_, err := pgx.ForEachRow(rows, []any{&host}, func() error {
		u.filled[host] = true
		return nil
	})
	u.BeganAt = u.now()
	return err
}

// unlessGone forgives a crawl that has been deleted meanwhile.
func unlessGone(err error) error {
	if errors.Is(err, ErrNoCrawl) {
		return nil
	}
	return err
}
