package ledger

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

const (
	// A longer list would pass the 102 KB at which Gmail clips a message.
	mostInDigest  = "100"
	pagesInNotice = 10
)

// runsNewsSQL is the IDs of the news in the digest of a run, r.
const runsNewsSQL = `SELECT news_id FROM drumbeat.digest_pages JOIN drumbeat.news n ON n.id = news_id WHERE run_id = r.id AND NOT withdrawn`

// listPagesSQL matches the lists that a blog grows by itself: of a tag, a category, an author or a date, and further pages.
const listPagesSQL = `'/(tags?|category|categories|authors?)(/[^/]+)?/?$|/(19|20)\d\d/(\d\d/){0,2}$|/page/\d+/$'`

// nextNewsSQL is the IDs of the news for the next digest of a campaign, c. A run that ended before it reached anyone has used none.
const nextNewsSQL = `
	SELECT n.id FROM drumbeat.news n JOIN drumbeat.sources s ON s.name = n.source
	WHERE n.source = c.source AND n.found_at >= c.created_at AND NOT n.withdrawn AND (n.url ~ s.only_pattern) IS NOT FALSE
		AND (n.url ~ coalesce(s.skip_pattern, CASE WHEN n.as_listed IS NULL THEN ` + listPagesSQL + ` END)) IS NOT TRUE AND NOT EXISTS (
			SELECT FROM drumbeat.digest_pages d JOIN drumbeat.runs used ON used.id = d.run_id
			WHERE d.news_id = n.id AND (used.campaign_id = c.id OR used.campaign = c.name)
				AND NOT (used.state IN ('failed', 'cancelled') AND used.finished_at IS NOT NULL AND used.sent + used.unknown = 0))
	ORDER BY n.id LIMIT ` + mostInDigest

const listSQL = `SELECT jsonb_strip_nulls(jsonb_build_object('digest',
	jsonb_agg(jsonb_build_object('url', url, 'title', title, 'summary', summary) ORDER BY found_at DESC, id))) FROM drumbeat.news`

// These are what a digest adds to a definition: that of a run, r; or failing that the next of its campaign, c.
const (
	digestSQL        = `(` + listSQL + ` WHERE id IN (` + runsNewsSQL + `))`
	previewDigestSQL = `CASE WHEN c.source IS NULL THEN '{}' ELSE (` + listSQL + ` WHERE id IN (` + nextNewsSQL + `)) || ` + digestSQL + ` END`
)

// AwaitsApproval is the detail of a run that a resume approves.
const AwaitsApproval = "its digest waits for approval"

// Digest returns the pages of a run's digest. For a paused run, they are what a resume would send.
func (l *Ledger) Digest(ctx context.Context, runID int64) (pages []message.Page, err error) {
	err = l.Pool.QueryRow(ctx, `SELECT CASE WHEN state = 'paused' THEN `+digestSQL+` ELSE definition END -> 'digest'
		FROM drumbeat.runs r WHERE id = $1`, runID).Scan(&pages)
	return pages, err
}

// TakeDigest gives a run that awaits its source the pages that are new, or ends it if there are none.
// doubt is why the source may have more than has been found, or is empty.
func (l *Ledger) TakeDigest(ctx context.Context, w Wait, doubt string) error {
	return l.endWait(ctx, w, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, `INSERT INTO drumbeat.digest_pages (run_id, news_id)
			SELECT r.id, next.id FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id, LATERAL (`+nextNewsSQL+`) next
			WHERE r.id = $1`, w.ID)
		if err != nil {
			return err
		}
		if doubt != "" {
			doubt = ", but " + postgres.Storable(doubt)
		}
		if tag.RowsAffected() == 0 {
			_, err := tx.Exec(ctx, `UPDATE drumbeat.runs SET state = 'done', definition = NULL, detail = $2, finished_at = $3 WHERE id = $1`,
				w.ID, "nothing new was found in its source"+doubt, l.Clock.Now())
			return err
		}
		var pages []message.Page
		var needsApproval bool
		err = tx.QueryRow(ctx, `UPDATE drumbeat.runs r SET definition = r.definition || `+digestSQL+`, awaits = `+awaitsLinksSQL+`
			FROM drumbeat.campaigns c WHERE r.id = $1 AND c.id = r.campaign_id RETURNING r.definition -> 'digest', c.needs_approval`, w.ID).
			Scan(&pages, &needsApproval)
		if err != nil {
			return err
		}
		if err := l.note(ctx, tx, w.Run, "digest", w.since(), Counted(len(pages), "new page")+doubt); err != nil || !needsApproval {
			return err
		}
		return l.holdRun(ctx, tx, w.Run, AwaitsApproval, approvalNotice(w.Run, pages))
	})
}

func approvalNotice(run Run, pages []message.Page) string {
	var lines []string
	for _, page := range pages {
		lines = append(lines, "• "+cut(strings.Join(strings.Fields(page.Title), " "), 80)+" "+cut(page.URL, 150))
	}
	list := strings.Join(firstFew(lines, pagesInNotice), "\n")
	return fmt.Sprintf("%s is paused: its digest, of %s, waits for approval.\n%s\nTo see it: drumbeat plan %s\nTo send it: drumbeat resume --run %d\n"+
		"To leave these pages for the next digest: drumbeat cancel --run %[5]d", run, Counted(len(pages), "new page"), list, Argument(run.Campaign), run.ID)
}
