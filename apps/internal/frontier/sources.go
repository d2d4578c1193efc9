package frontier

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/web"
)

// sourceKeySQL is what the crawl of a source, s, is made from. A change to it needs a new baseline.
const sourceKeySQL = `concat_ws(' ', s.max_pages, s.max_depth, s.url)`

// unsettledSourcesSQL is the sources whose crawl does not match their row.
const unsettledSourcesSQL = `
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

// FollowSources gives each source a crawl that matches its row, and queues the pages whose time has come.
func (f *Frontier) FollowSources(ctx context.Context) error {
	rows, _ := f.Pool.Query(ctx, unsettledSourcesSQL)
	sources, err := pgx.CollectRows(rows, pgx.RowToStructByPos[source])
	errs := []error{err}
	for _, s := range sources {
		errs = append(errs, f.inTx(ctx, func(tx pgx.Tx) error { return f.settle(ctx, tx, s) }))
	}
	rows, _ = f.Pool.Query(ctx, dueCrawlsSQL, f.Clock.Now())
	due, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	for _, id := range due {
		errs = append(errs, f.revisit(ctx, id, false))
	}
	if err := errors.Join(append(errs, err)...); err != nil {
		return fmt.Errorf("follow the sources: %w", err)
	}
	return nil
}

// SourcesDue reports whether FollowSources has anything to do.
func (f *Frontier) SourcesDue(ctx context.Context) (due bool, err error) {
	err = f.Pool.QueryRow(ctx, `SELECT EXISTS (`+unsettledSourcesSQL+`) OR EXISTS (`+dueCrawlsSQL+`)`, f.Clock.Now()).Scan(&due)
	return due, err
}

func (f *Frontier) settle(ctx context.Context, tx pgx.Tx, s source) error {
	_, err := tx.Exec(ctx, `
		WITH outdated AS (DELETE FROM drumbeat.crawls WHERE source = $1 AND key <> $2)
		UPDATE drumbeat.crawls SET background = $3 WHERE source = $1 AND key = $2`, s.Name, s.Key, s.Enabled)
	if err != nil {
		return err
	}
	p := Plan{Key: s.Key, Purpose: ForSource, Background: s.Enabled, Limits: Limits{MaxPages: s.MaxPages, MaxDepth: s.MaxDepth}, source: s.Name}
	start, err := web.Resolve(nil, s.URL)
	if err != nil {
		return f.create(ctx, tx, p, "its url cannot be used: "+err.Error())
	}
	p.Starts = []*url.URL{web.Tidy(start)}
	return f.create(ctx, tx, p, "")
}

// Refresh has the top of a source visited now, whatever its revisit intervals: its URL, and the pages that it links to.
func (f *Frontier) Refresh(ctx context.Context, source string) error {
	c, err := readCrawl(ctx, f.Pool, `c.source = $1 AND c.background`, source)
	if err != nil {
		return unlessGone(err)
	}
	return f.revisit(ctx, c.ID, true)
}

func (f *Frontier) revisit(ctx context.Context, crawlID int64, top bool) error {
	return unlessGone(f.Update(ctx, crawlID, func(u *Update) error {
		if u.Finished {
			u.Admitted = 0
		}
		return u.requeue(ctx, `CASE WHEN role = 'start' OR $3 AND depth <= 1 THEN `+priorityFirst+` ELSE `+priorityRevisit+` END`,
			`crawl_id = $1 AND (revisit_at <= $2 OR $3 AND depth <= 1 AND (revisit_at IS NOT NULL OR place = 0 AND priority = `+priorityRevisit+`))`, u.now(), top)
	}))
}

// Refreshing reports whether a source has pages waiting other than ordinary revisits, and why its URL cannot be read.
func (f *Frontier) Refreshing(ctx context.Context, source string) (busy bool, trouble string, err error) {
	err = f.Pool.QueryRow(ctx, `
		SELECT s.enabled AND (c.id IS NULL OR EXISTS (SELECT FROM drumbeat.pages WHERE crawl_id = c.id AND place = 0 AND priority < `+priorityRevisit+`)),
			CASE WHEN s.enabled THEN coalesce(c.trouble, '') ELSE 'it has enabled = false' END
		FROM drumbeat.sources s LEFT JOIN drumbeat.crawls c ON c.source = s.name WHERE s.name = $1`, source).Scan(&busy, &trouble)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, "", nil
	}
	return busy, trouble, err
}

// The URL itself, or where it leads, is the last start that says anything.
const troubleSQL = `
	SELECT CASE WHEN bool_or(outcome IN ('fetched', 'unchanged', 'duplicate')) THEN ''
		ELSE coalesce((array_agg(url || ': ' || reason ORDER BY place DESC) FILTER (WHERE reason <> ''))[1], $2) END
	FROM drumbeat.pages WHERE crawl_id = $1 AND role = 'start'`

// endSourceRound sets the baseline, or tells Slack when a source has begun to fail.
func (u *Update) endSourceRound(ctx context.Context) error {
	var trouble string
	if err := u.tx.QueryRow(ctx, troubleSQL, u.ID, u.badStart).Scan(&trouble); err != nil {
		return err
	}
	_, err := u.tx.Exec(ctx, `UPDATE drumbeat.crawls SET trouble = nullif($2, ''),
		baseline_at = coalesce(baseline_at, CASE WHEN $2 = '' THEN $3::timestamptz END) WHERE id = $1`, u.ID, trouble, u.now())
	if err != nil || trouble == "" || u.Trouble != "" {
		return err
	}
	return outbox.Alert(ctx, u.tx, u.now(), fmt.Sprint("source:", u.ID), fmt.Sprintf("Source \"%s\" cannot be read: %.1000s\n"+
		"Its digests get nothing new until it can. It is tried again by itself.\nTo follow it: SELECT * FROM drumbeat.source_status", u.Source, trouble))
}
