package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// awaitsLinksSQL is what a run of a campaign, c, awaits once it has its content.
const awaitsLinksSQL = `CASE WHEN c.check_links THEN 'links' END`

// CrawlWait is a run that needs the crawler: for its source, or else for a check of its links.
type CrawlWait struct {
	Run
	Revision int
	// ForSource means that it has no digest yet. Source is empty if its campaign no longer has one.
	ForSource bool
	Source    string
	// Held means that it sends nothing meanwhile. Since is then when the crawler was asked, or nil before.
	Held           bool
	Since          *time.Time
	LinksCheckedAt time.Time
	// CheckLinks is false if its campaign has stopped asking for that.
	CheckLinks bool

	runs Runs
}

const waitsSQL = `
	SELECT r.id, r.campaign, r.lane, r.revision, r.awaits IS NOT DISTINCT FROM 'source', coalesce(c.source, ''),
		r.awaits IS NOT NULL, r.awaits_since, r.links_checked_at, c.check_links
	FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id
	WHERE r.finished_at IS NULL AND r.state IN ('extracting', 'sending')
		AND (r.awaits IS NOT NULL OR c.check_links AND r.state = 'sending' AND r.links_checked_at + c.check_links_every <= $1)
	ORDER BY r.id`

// CrawlWaits returns the runs that need the crawler now.
func (l Runs) CrawlWaits(ctx context.Context) ([]CrawlWait, error) {
	waits, err := postgres.Collect[CrawlWait](l.pool.Query(ctx, waitsSQL, l.now()))
	for i := range waits {
		waits[i].runs = l
	}
	return waits, err
}

// sameWaitSQL holds for run $1 while nothing has changed since its CrawlWait was read.
const sameWaitSQL = `id = $1 AND revision = $2 AND state IN ('extracting', 'sending')
	AND (awaits IS NOT DISTINCT FROM 'source') = $3 AND links_checked_at = $4`

// Begin notes that the crawler has been asked, and says so in the run's detail.
func (w CrawlWait) Begin(ctx context.Context) error {
	return exec(ctx, w.runs.pool, `UPDATE drumbeat.runs SET awaits_since = $5,
			detail = CASE awaits WHEN 'source' THEN 'its source is being crawled' ELSE 'its links are being checked' END
		WHERE `+sameWaitSQL+` AND awaits IS NOT NULL`, w.ID, w.Revision, w.ForSource, w.LinksCheckedAt, w.runs.now())
}

// endWait lets a run go on and then calls do in the same transaction, unless the run has changed.
func (l Runs) endWait(ctx context.Context, w CrawlWait, do func(pgx.Tx) error) error {
	return l.lanes().withLane(ctx, w.Lane, func(tx pgx.Tx, _ Lane) error {
		tag, err := tx.Exec(ctx, `UPDATE drumbeat.runs SET awaits = NULL, awaits_since = NULL, detail = CASE WHEN awaits IS NULL THEN detail END
			WHERE `+sameWaitSQL, w.ID, w.Revision, w.ForSource, w.LinksCheckedAt)
		if err != nil || tag.RowsAffected() == 0 {
			return err
		}
		return do(tx)
	})
}

// PauseForNoCrawler stops a run whose wait could never end, and tells Slack why.
func (w CrawlWait) PauseForNoCrawler(ctx context.Context, why string) error {
	return w.runs.endWait(ctx, w, func(tx pgx.Tx) error {
		return w.runs.pause(ctx, tx, w.Run, CauseNoCrawler, w.notice().Fault(why))
	})
}

// LinkCheck is what came of checking a run's links.
type LinkCheck struct {
	// Summary counts them, and is empty if no check was made.
	Summary string
	// Broken has each broken link, with its reason.
	Broken []string
	// NotReached counts those that there was no time for.
	NotReached int
}

// RecordLinkCheck lets a run go on or, if a link is broken, pauses it and tells Slack.
func (w CrawlWait) RecordLinkCheck(ctx context.Context, check LinkCheck) error {
	l := w.runs
	return l.endWait(ctx, w, func(tx pgx.Tx) error {
		err := exec(ctx, tx, `UPDATE drumbeat.runs SET links_checked_at = greatest($2, links_checked_at + '1 microsecond') WHERE id = $1`, w.ID, l.now())
		// The repeated checks of a long run are left out of its timeline.
		if err == nil && w.Held && check.Summary != "" {
			err = l.note(ctx, tx, w.Run, "links checked", w.Since, check.Summary)
		}
		switch {
		case err != nil:
			return err
		case len(check.Broken) > 0:
			return l.pause(ctx, tx, w.Run, CauseBrokenLinks, w.notice().BrokenLinks(check.Broken, w.Source != ""))
		case w.Held && check.NotReached > 0:
			return l.tell(ctx, tx, w.notice().LinksUnchecked(check.NotReached))
		}
		return nil
	})
}

// TakeDigest gives a run that awaits its source the pages that are new, or ends it if there are none.
// caveat is why the source may have more than has been found, or is empty.
func (w CrawlWait) TakeDigest(ctx context.Context, caveat string) error {
	l := w.runs
	return l.endWait(ctx, w, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, `INSERT INTO drumbeat.digest_pages (run_id, news_id)
			SELECT r.id, next.id FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id, LATERAL (`+clause.NextNews+`) next
			WHERE r.id = $1`, w.ID)
		if err != nil {
			return err
		}
		if caveat != "" {
			caveat = ", but " + postgres.Storable(caveat)
		}
		if tag.RowsAffected() == 0 {
			return exec(ctx, tx, `UPDATE drumbeat.runs SET state = 'done', definition = NULL, detail = $2, finished_at = $3 WHERE id = $1`,
				w.ID, "nothing new was found in its source"+caveat, l.now())
		}
		var pages []message.Page
		var needsApproval bool
		err = tx.QueryRow(ctx, `UPDATE drumbeat.runs r SET definition = r.definition || `+clause.Digest+`, awaits = `+awaitsLinksSQL+`
			FROM drumbeat.campaigns c WHERE r.id = $1 AND c.id = r.campaign_id RETURNING r.definition -> 'digest', c.needs_approval`, w.ID).
			Scan(&pages, &needsApproval)
		if err != nil {
			return err
		}
		err = l.note(ctx, tx, w.Run, "digest", w.Since, words.Counted(len(pages), "new page")+caveat)
		if err != nil || !needsApproval {
			return err
		}
		return l.pause(ctx, tx, w.Run, CauseApproval, w.notice().AwaitsApproval(pages))
	})
}
