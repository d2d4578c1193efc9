package frontier

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/web"
)

// Update is one transaction on a crawl, which it has locked. Changes to Crawl are stored with it.
type Update struct {
	Crawl

	frontier *Frontier
	tx       pgx.Tx
	// filled are the hosts that have been given a page, and drained those that may have none left.
	filled  map[string]bool
	drained []string
	// badStart is why a source has no page at all.
	badStart string
}

// Update changes a crawl wholly or not at all. It returns ErrNoCrawl if there is none.
func (f *Frontier) Update(ctx context.Context, crawlID int64, do func(*Update) error) error {
	return f.inTx(ctx, func(tx pgx.Tx) error { return f.update(ctx, tx, crawlID, do) })
}

func (f *Frontier) update(ctx context.Context, tx pgx.Tx, crawlID int64, do func(*Update) error) (err error) {
	u := &Update{frontier: f, tx: tx, filled: map[string]bool{}}
	if u.Crawl, err = readCrawl(ctx, tx, `c.id = $1 FOR NO KEY UPDATE OF c`, crawlID); err != nil {
		return err
	}
	if err := do(u); err != nil {
		return err
	}
	return u.store(ctx)
}

func (u *Update) now() time.Time { return u.frontier.Clock.Now() }

// Widen takes a URL's host into the scope.
func (u *Update) Widen(to *url.URL) {
	if host := web.Host(to); !slices.Contains(u.Scope, host) {
		u.Scope = append(u.Scope, host)
	}
}

// EndTurns gives the hosts back. It returns those whose turn was still the caller's, and so may be recorded.
func (u *Update) EndTurns(ctx context.Context, holds []Hold) (hosts []string, err error) {
	hosts, err = holdHosts(ctx, u.tx, holds)
	u.drained = append(u.drained, hosts...)
	return hosts, err
}

// Hosts are added in order, so that two crawls which meet the same new ones cannot deadlock.
const fillQueuesSQL = `
	WITH hosts AS (
		INSERT INTO drumbeat.hosts (name) SELECT name FROM unnest($2::text[]) new (name)
		WHERE NOT EXISTS (SELECT FROM drumbeat.hosts h WHERE h.name = new.name) ORDER BY name ON CONFLICT DO NOTHING)
	INSERT INTO drumbeat.host_queues (crawl_id, host) SELECT $1, unnest($2::text[]) ON CONFLICT DO NOTHING`

const storeSQL = `
	WITH emptied AS (
		DELETE FROM drumbeat.host_queues q WHERE crawl_id = $1 AND host = ANY ($2) AND (
			SELECT id FROM drumbeat.pages WHERE crawl_id = $1 AND place = 0 AND host = q.host ORDER BY priority, depth, id LIMIT 1) IS NULL
		RETURNING host)
	UPDATE drumbeat.crawls SET scope = $3, admitted = $4, visited = $5, over_pages = $6, over_depth = $7, began_at = $8, worked_at = $9, is_list = $10,
		finished_at = CASE WHEN NOT EXISTS (SELECT FROM drumbeat.host_queues WHERE crawl_id = $1 AND host NOT IN (SELECT host FROM emptied))
			THEN coalesce(finished_at, $9) END
	WHERE id = $1 RETURNING finished_at IS NOT NULL`

func (u *Update) store(ctx context.Context) error {
	if len(u.filled) > 0 {
		if _, err := u.tx.Exec(ctx, fillQueuesSQL, u.ID, slices.Collect(maps.Keys(u.filled))); err != nil {
			return err
		}
	}
	var finished bool
	err := u.tx.QueryRow(ctx, storeSQL, u.ID, u.drained, u.Scope, u.Admitted, u.Visited, u.OverPages, u.OverDepth, u.BeganAt, u.now(), u.IsList).Scan(&finished)
	if err != nil || !finished || u.Finished || u.Purpose != ForSource {
		return err
	}
	return u.endSourceRound(ctx)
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
