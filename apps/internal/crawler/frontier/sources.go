package frontier

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// sourceKeySQL is what the crawl of a source, s, is made from. A change to it needs a new baseline.
const sourceKeySQL = `concat_ws(' ', s.max_pages, s.max_depth, s.url)`

// changedSourcesSQL is the sources whose crawl does not match their row.
const changedSourcesSQL = `
	SELECT s.name, s.url, s.max_pages, s.max_depth, s.enabled, ` + sourceKeySQL + `
	FROM drumbeat.sources s LEFT JOIN drumbeat.crawls c ON c.source = s.name
	WHERE (c.key, c.background) IS DISTINCT FROM (` + sourceKeySQL + `, s.enabled)`

// dueCrawlsSQL is the sources' crawls that have a page to revisit at $1.
const dueCrawlsSQL = `SELECT DISTINCT crawl_id FROM drumbeat.pages p JOIN drumbeat.crawls c ON c.id = p.crawl_id
	WHERE revisit_at <= $1 AND c.background`

type source struct {
	Name, URL          string
	MaxPages, MaxDepth int
	Enabled            bool
	Key                string
}

// SyncSources gives each source a crawl that matches its row, and queues the pages whose time has come.
func (f *Frontier) SyncSources(ctx context.Context) error {
	sources, err := postgres.Collect[source](f.Pool.Query(ctx, changedSourcesSQL))
	errs := []error{err}
	for _, s := range sources {
		errs = append(errs, postgres.InTx(ctx, f.Pool, func(tx pgx.Tx) error { return f.syncSource(ctx, tx, s) }))
	}
	due, err := postgres.Column[int64](f.Pool.Query(ctx, dueCrawlsSQL, f.Clock.Now()))
	for _, id := range due {
		errs = append(errs, f.revisit(ctx, id, false))
	}
	if err := errors.Join(append(errs, err)...); err != nil {
		return fmt.Errorf("follow the sources: %w", err)
	}
	return nil
}

const (
	roundIsDueSQL    = `EXISTS (` + changedSourcesSQL + `) OR EXISTS (` + dueCrawlsSQL + ` AND role = 'start')`
	roundUnderWaySQL = `EXISTS (SELECT FROM drumbeat.crawls WHERE background AND finished_at IS NULL)`
)

// HasWorkSQL holds if at $1 a round is due or under way.
const HasWorkSQL = roundIsDueSQL + ` OR ` + roundUnderWaySQL

// RoundsDue reports whether a source is due to have its URL read, and whether a round in the background is under way.
func (f *Frontier) RoundsDue(ctx context.Context) (due, underWay bool, err error) {
	err = f.Pool.QueryRow(ctx, `SELECT `+roundIsDueSQL+`, `+roundUnderWaySQL, f.Clock.Now()).Scan(&due, &underWay)
	return due, underWay, err
}

func (f *Frontier) syncSource(ctx context.Context, tx pgx.Tx, s source) error {
	tag, err := tx.Exec(ctx, `SELECT FROM drumbeat.sources WHERE name = $1 FOR KEY SHARE`, s.Name)
	if err != nil || tag.RowsAffected() == 0 {
		return err
	}
	_, err = tx.Exec(ctx, `
		WITH outdated AS (DELETE FROM drumbeat.crawls WHERE source = $1 AND key <> $2)
		UPDATE drumbeat.crawls SET background = $3 WHERE source = $1 AND key = $2`, s.Name, s.Key, s.Enabled)
	if err != nil {
		return err
	}
	p := Plan{Key: s.Key, Purpose: ForSource, Background: s.Enabled, Limits: Limits{MaxPages: s.MaxPages, MaxDepth: s.MaxDepth}, source: s.Name}
	if err := p.AddStart(s.URL); err != nil {
		p.trouble = "its url cannot be used: " + err.Error()
	}
	return f.create(ctx, tx, p)
}

// Refresh has the top of a source visited now, whatever its revisit intervals.
func (f *Frontier) Refresh(ctx context.Context, source string) error {
	c, err := readCrawl(ctx, f.Pool, `c.source = $1 AND c.background`, source)
	if err != nil {
		return unlessGone(err)
	}
	return f.revisit(ctx, c.ID, true)
}

// topSQL holds, if $3 does, for a source's URL and sitemaps; for the latest new pages that could not be read; and
// for the first pages that its URL has linked to. Those have its sections, and later ones are nearly all articles.
const topSQL = `($3 AND (role = 'start' OR id IN (
	(SELECT id FROM drumbeat.pages WHERE crawl_id = $1 AND depth = 1 AND role = 'linked' ORDER BY id LIMIT 100)
	UNION ALL
	(SELECT id FROM drumbeat.pages WHERE crawl_id = $1 AND age = 'new' AND outcome = 'failed' ORDER BY id DESC LIMIT 20))))`

func (f *Frontier) revisit(ctx context.Context, crawlID int64, top bool) error {
	return unlessGone(f.Update(ctx, crawlID, func(u *Update) error {
		if u.Finished {
			u.Admitted = 0
		}
		return u.requeue(ctx, `CASE WHEN role = 'start' THEN `+priorityFirst+` WHEN `+topSQL+` THEN `+priorityTop+` ELSE `+priorityRevisit+` END`,
			`crawl_id = $1 AND (revisit_at <= $2 OR `+topSQL+` AND (revisit_at IS NOT NULL OR place = 0 AND priority = `+priorityRevisit+`))`, u.clock.Now(), top)
	}))
}

// Refreshing reports whether a source's round is under way, and why its URL cannot be read.
func (f *Frontier) Refreshing(ctx context.Context, source string) (busy bool, trouble string, err error) {
	err = f.Pool.QueryRow(ctx, `
		SELECT s.enabled AND c.finished_at IS NULL, CASE WHEN s.enabled THEN coalesce(c.trouble, '') ELSE 'it has enabled = false' END
		FROM drumbeat.sources s LEFT JOIN drumbeat.crawls c ON c.source = s.name WHERE s.name = $1`, source).Scan(&busy, &trouble)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, "", nil
	}
	return busy, trouble, err
}

// Troubles counts the sources that are enabled, and says why for each that cannot be read.
func (f *Frontier) Troubles(ctx context.Context) (sources int, troubles []string, err error) {
	err = f.Pool.QueryRow(ctx, `SELECT count(*), array_remove(array_agg(s.name || ': ' || c.trouble ORDER BY s.name), NULL)
		FROM drumbeat.sources s LEFT JOIN drumbeat.crawls c ON c.source = s.name WHERE s.enabled`).Scan(&sources, &troubles)
	return sources, troubles, err
}

func (u *Update) reportTrouble(ctx context.Context) error {
	return outbox.Add(ctx, u.tx, outbox.ToSlack, fmt.Sprintf("Source \"%s\" cannot be read: %.1000s\n"+
		"Its digests get nothing new until it can. It is tried again by itself.\nTo follow it: SELECT * FROM drumbeat.source_status",
		u.Source, postgres.Storable(u.Trouble)))
}

// unlessGone forgives a crawl that has been deleted meanwhile.
func unlessGone(err error) error {
	if errors.Is(err, ErrNoCrawl) {
		return nil
	}
	return err
}
