// Package frontier is the crawler's state in PostgreSQL: what is to be fetched, what
// has been seen, and who has the lease on each host. Any number of workers share it.
//
// A worker claims leases, makes one request under each, and records them in an [Update].
// A lease that is never recorded expires, and its page is claimed again.
// Locks are taken in one order: source, crawl, host, page.
package frontier

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Frontier reads and changes the crawler's tables.
type Frontier struct {
	Pool  *pgxpool.Pool
	Clock clock.Clock
}

// Key is a hash of a URL, of a content or of a feed's ID.
type Key = [16]byte

// keyOf keeps crawls apart, so that a key needs no second column in its index.
func keyOf(crawlID int64, text string) Key {
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, uint64(crawlID)), text...))
	return Key(sum[:])
}

// Update is one transaction on a crawl, which it has locked. Changes to Crawl are stored with it.
type Update struct {
	Crawl

	tx    pgx.Tx
	clock clock.Clock
	// hosts are those whose queues may have begun or run empty.
	hosts  []string
	worked bool
}

// Update changes a crawl wholly or not at all. It returns ErrNoCrawl if there is none.
func (f *Frontier) Update(ctx context.Context, crawlID int64, do func(*Update) error) error {
	return postgres.InTx(ctx, f.Pool, func(tx pgx.Tx) error { return f.update(ctx, tx, crawlID, do) })
}

func (f *Frontier) update(ctx context.Context, tx pgx.Tx, crawlID int64, do func(*Update) error) (err error) {
	u := &Update{tx: tx, clock: f.Clock}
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
	if wasReadable && u.Trouble != "" {
		if err := u.reportTrouble(ctx); err != nil {
			return err
		}
	}
	return u.store(ctx)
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
	slices.Sort(u.hosts)
	hosts := slices.Compact(u.hosts)
	if _, err := u.tx.Exec(ctx, fillQueuesSQL, u.ID, hosts); err != nil {
		return err
	}
	_, err := u.tx.Exec(ctx, storeSQL, u.ID, hosts, u.clock.Now(), u.worked, u.Scope, u.Admitted, u.Visited,
		u.OverPages, u.OverDepth, u.BeganAt, u.IsList, u.HasGaps, postgres.Storable(u.Trouble), u.OldestEntry)
	return err
}

// requeue has the closed pages that meet a condition visited again, with a priority. Both are SQL, where $1 is the crawl.
func (u *Update) requeue(ctx context.Context, priority, condition string, args ...any) error {
	hosts, err := postgres.Column[string](u.tx.Query(ctx, `
		WITH again AS (
			UPDATE drumbeat.pages SET place = 0, attempts = 0, status = 0, revisit_at = NULL, priority = `+priority+`
			WHERE `+condition+` RETURNING host)
		SELECT DISTINCT host FROM again`, append([]any{u.ID}, args...)...))
	u.hosts, u.BeganAt = append(u.hosts, hosts...), u.clock.Now()
	return err
}
