package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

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
			_, err := tx.Exec(ctx, `UPDATE drumbeat.runs SET state = 'done', definition = NULL, detail = $2, finished_at = $3 WHERE id = $1`,
				w.ID, "nothing new was found in its source"+caveat, l.now())
			return err
		}
		var pages []message.Page
		var needsApproval bool
		err = tx.QueryRow(ctx, `UPDATE drumbeat.runs r SET definition = r.definition || `+clause.Digest+`, awaits = `+awaitsLinksSQL+`
			FROM drumbeat.campaigns c WHERE r.id = $1 AND c.id = r.campaign_id RETURNING r.definition -> 'digest', c.needs_approval`, w.ID).
			Scan(&pages, &needsApproval)
		if err != nil {
			return err
		}
		if err := l.note(ctx, tx, w.Run, "digest", w.since(), words.Counted(len(pages), "new page")+caveat); err != nil || !needsApproval {
			return err
		}
		return l.pause(ctx, tx, w.Run, Pause{CauseApproval, "its digest waits for approval"}, w.notice().AwaitsApproval(pages))
	})
}
