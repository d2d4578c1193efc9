package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
)

// comesOftenSQL holds for a run, r, whose campaign had another in the day before. The hour short of a day spares a daily cron.
const comesOftenSQL = `EXISTS (SELECT FROM drumbeat.runs earlier WHERE earlier.campaign_id = r.campaign_id
	AND earlier.scheduled_for < r.scheduled_for AND earlier.scheduled_for > r.scheduled_for - interval '23 hours')`

// leaveToDailyReportSQL is for a run of a busy sequence that has just finished. Whoever has steered a run hears of it at once.
const leaveToDailyReportSQL = `
	UPDATE drumbeat.runs r SET unreported = true FROM drumbeat.campaigns c
	WHERE r.id = $1 AND c.id = r.campaign_id AND r.state = 'done' AND r.steered_at = 'epoch' AND ` + comesOftenSQL + `
		AND (c.follows IS NOT NULL OR c.cron IS NOT NULL AND EXISTS (SELECT FROM drumbeat.campaigns WHERE follows = c.name))`

// sequenceOfRunSQL names the sequence of a run, r. A deleted campaign stands alone.
const sequenceOfRunSQL = `coalesce((SELECT ` + clause.FirstCampaign + ` FROM drumbeat.campaigns c WHERE c.id = r.campaign_id), r.campaign)`

const dailyReportSQL = `
	WITH reported AS (
		UPDATE drumbeat.runs r SET unreported = false WHERE unreported AND finished_at IS NOT NULL AND ` + sequenceOfRunSQL + ` = $1
		RETURNING id, campaign, sent, skipped, failed, unknown)
	SELECT campaign, count(*), sum(sent)::bigint, sum(skipped)::bigint, sum(failed)::bigint, sum(unknown)::bigint, coalesce(min(id) FILTER (WHERE failed + unknown > 0), 0)
	FROM reported GROUP BY campaign ORDER BY campaign <> $1, campaign`

// postReports reports each sequence whose oldest unreported run ended a day ago.
func (l Sequences) postReports(ctx context.Context) error {
	type sequence struct{ First string }
	due := query[sequence](ctx, l.pool, `SELECT DISTINCT `+sequenceOfRunSQL+` FROM drumbeat.runs r
		WHERE unreported AND finished_at <= $1::timestamptz - interval '24 hours' ORDER BY 1`, l.now())
	return due.each(func(s sequence) error {
		return l.inTx(ctx, func(tx pgx.Tx) error {
			sums := query[notice.Sum](ctx, tx, dailyReportSQL, s.First)
			if len(sums.all) == 0 {
				return sums.err
			}
			return l.tell(ctx, tx, notice.SequenceDay(s.First, sums.all))
		})
	})
}
