package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// completeSQL holds for a run, r, that has nothing pending or being settled.
const completeSQL = `
	r.finished_at IS NULL AND r.state IN ('sending', 'cancelled')
	AND (SELECT id FROM drumbeat.batches WHERE run_id = r.id AND state = 'waiting' ORDER BY domain, id LIMIT 1) IS NULL
	AND r.id NOT IN (SELECT run_id FROM drumbeat.batches WHERE due_at IS NOT NULL)`

const finishSQL = `
	UPDATE drumbeat.runs r
	SET state = CASE r.state WHEN 'sending' THEN 'done' ELSE r.state END, has_results = has_results OR $3,
		(sent, skipped, failed, unknown) = (SELECT sent, skipped, failed, unknown FROM drumbeat.tally($1)),
		finished_at = CASE r.state WHEN 'cancelled' THEN $2::timestamptz ELSE
			greatest(r.started_at, (SELECT coalesce(max(closed_at), $2) FROM drumbeat.batches WHERE run_id = $1)) END
	WHERE r.id = $1 AND ` + completeSQL + `
	RETURNING r.campaign, r.state = 'cancelled', r.started_at, r.finished_at, coalesce(r.audience, 0), r.sent, r.skipped, r.failed, r.unknown,
		r.sent > 0 AND lower(btrim(r.definition ->> 'topic')) <> 'service'`

// Finished is a run that has ended, and its counts.
type Finished struct {
	Run
	notice.Result
}

// Finish closes the runs that are complete, reports each, and returns them.
func (l Runs) Finish(ctx context.Context) (all []Finished, err error) {
	complete := query[Run](ctx, l.pool, `SELECT id, campaign, lane FROM drumbeat.runs r WHERE `+completeSQL+` ORDER BY id`)
	if complete.err != nil {
		return nil, fmt.Errorf("find finished runs: %w", complete.err)
	}
	err = complete.each(func(run Run) error {
		f := Finished{Run: run}
		err := l.inTx(ctx, func(tx pgx.Tx) error { return l.finish(ctx, tx, &f) })
		if err == nil {
			all = append(all, f)
		}
		return wrap(UnlessStale(err), "finish run %d", run.ID)
	})
	return all, err
}

// The report counts the run's dead letters, so no later summary needs to.
const finishedCountsSQL = `
	WITH told AS (UPDATE drumbeat.dead_letters SET told = true WHERE run_id = $1 AND NOT told)
	SELECT (SELECT count(*) FROM drumbeat.dead_letters WHERE run_id = $1 AND kind <> 'stale'), ` + clause.DeliveryColumns + `
	FROM drumbeat.run_delivery WHERE run_id = $1`

func (l Runs) finish(ctx context.Context, tx pgx.Tx, f *Finished) error {
	// Locking first lets the next statement see a redrive that has just committed.
	if _, err := lockRun(ctx, tx, f.Run); err != nil {
		return guarded(err)
	}
	var startedAt, finishedAt time.Time
	var sentMarketing bool
	err := tx.QueryRow(ctx, finishSQL, f.ID, l.now(), l.options.Results).
		Scan(&f.Campaign, &f.Cancelled, &startedAt, &finishedAt, &f.Audience, &f.Sent, &f.Skipped, &f.Failed, &f.Unknown, &sentMarketing)
	if err != nil {
		return guarded(err)
	}
	f.Took, f.LackedLink = finishedAt.Sub(startedAt), sentMarketing && channel.Of(f.Lane).OffersUnsubscribe && l.options.PublicURL == ""
	d := &f.Delivery
	err = tx.QueryRow(ctx, finishedCountsSQL, f.ID).Scan(&f.DeadLetters, &d.Delivered, &d.Bounced, &d.Undelivered, &d.Complained, &d.Unsubscribed, &d.Opened, &d.Clicked)
	if err == nil {
		f.Reasons, err = postgres.Collect[tally.Reason](tx.Query(ctx, clause.Reasons, f.ID, true))
	}
	if err == nil && d.Undelivered > 0 {
		f.Codes, err = postgres.Collect[tally.Code](tx.Query(ctx, clause.Codes, f.ID))
	}
	if err == nil && l.options.Results {
		err = outbox.Add(ctx, tx, outbox.ToResults, strconv.FormatInt(f.ID, 10))
	}
	if err := cmp.Or(err, exec(ctx, tx, readGoalAfterRunSQL, f.ID, l.now())); err != nil {
		return err
	}
	return l.report(ctx, tx, f)
}

// report tells Slack of a run, unless its schedule found nobody new or its sequence's daily report will have it.
func (l Runs) report(ctx context.Context, tx pgx.Tx, f *Finished) error {
	isNews := func(r tally.Reason) bool { return r.Reason != ReasonOncePer && r.Reason != ReasonAlreadyQueued }
	if !f.Cancelled && !slices.ContainsFunc(f.Reasons, isNews) {
		var routine bool
		err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id
			WHERE r.id = $1 AND r.steered_at = 'epoch' AND (c.cron IS NOT NULL OR c.follows IS NOT NULL))`, f.ID).Scan(&routine)
		if err != nil || routine {
			return err
		}
	}
	if tag, err := tx.Exec(ctx, leaveToDailyReportSQL, f.ID); err != nil || tag.RowsAffected() > 0 {
		return err
	}
	return l.tell(ctx, tx, f.notice().Finished(f.Result))
}
