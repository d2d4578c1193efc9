package ledger

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
)

// overSQL holds for a run, r, that has nothing pending or being settled.
const overSQL = `
	r.finished_at IS NULL AND r.state IN ('sending', 'cancelled')
	AND (SELECT id FROM drumbeat.batches WHERE run_id = r.id AND state = 'waiting' ORDER BY domain, id LIMIT 1) IS NULL
	AND r.id NOT IN (SELECT run_id FROM drumbeat.batches WHERE due_at IS NOT NULL)`

const finishSQL = `
	UPDATE drumbeat.runs r
	SET state = CASE r.state WHEN 'sending' THEN 'done' ELSE r.state END, has_results = has_results OR $3,
		(sent, skipped, failed, unknown) = (SELECT sent, skipped, failed, unknown FROM drumbeat.tally($1)),
		finished_at = CASE r.state WHEN 'cancelled' THEN $2::timestamptz ELSE
			greatest(r.started_at, (SELECT coalesce(max(closed_at), $2) FROM drumbeat.batches WHERE run_id = $1)) END
	WHERE r.id = $1 AND ` + overSQL + `
	RETURNING r.lane = 'email' AND r.sent > 0 AND lower(btrim(r.definition ->> 'topic')) <> 'service'`

// Unlike run_status, this sums the batches of no other run.
const finishedStatusSQL = `
	SELECT id, campaign, scheduled_for, state, coalesce(audience, 0), sent, skipped, failed, unknown, 0,
		started_at, finished_at, NULL::timestamptz, detail, ` + deliveryColumns + `
	FROM drumbeat.runs JOIN drumbeat.run_delivery ON run_id = id WHERE id = $1`

// FinishRuns closes the runs that are over, reports each, and returns them.
func (l *Ledger) FinishRuns(ctx context.Context) (finished []RunStatus, err error) {
	ids, err := column[int64](l.Pool.Query(ctx, `SELECT id FROM drumbeat.runs r WHERE `+overSQL+` ORDER BY id`))
	if err != nil {
		return nil, fmt.Errorf("find finished runs: %w", err)
	}
	for _, id := range ids {
		var status RunStatus
		err := l.inTx(ctx, func(tx pgx.Tx) (err error) {
			status, err = l.finish(ctx, tx, id)
			return err
		})
		if err == nil {
			finished = append(finished, status)
		} else if !errors.Is(err, ErrOvertaken) {
			return finished, fmt.Errorf("finish run %d: %w", id, err)
		}
	}
	return finished, nil
}

func (l *Ledger) finish(ctx context.Context, tx pgx.Tx, id int64) (RunStatus, error) {
	// Locking first lets the next statement see a redrive that has just committed.
	if _, err := tx.Exec(ctx, `SELECT FROM drumbeat.runs WHERE id = $1 FOR NO KEY UPDATE`, id); err != nil {
		return RunStatus{}, err
	}
	var neededLink bool
	if err := tx.QueryRow(ctx, finishSQL, id, l.Clock.Now(), l.Results).Scan(&neededLink); err != nil {
		return RunStatus{}, guarded(err)
	}
	status, err := readStatus(ctx, tx, finishedStatusSQL, id)
	if err != nil {
		return status, err
	}
	reasons, err := collect[ReasonCount](tx.Query(ctx, reasonsSQL, id, true))
	if err != nil {
		return status, err
	}
	var letters int64
	err = tx.QueryRow(ctx, `
		WITH told AS (UPDATE drumbeat.dead_letters SET told = true WHERE run_id = $1 AND NOT told)
		SELECT count(*) FROM drumbeat.dead_letters WHERE run_id = $1 AND kind <> 'stale'`, id).Scan(&letters)
	if err != nil {
		return status, err
	}
	if l.Results {
		if err := outbox.Add(ctx, tx, outbox.ToResults, strconv.FormatInt(id, 10)); err != nil {
			return status, err
		}
	}
	return status, outbox.Add(ctx, tx, outbox.ToSlack, report(status, reasons, letters, neededLink && !l.HasLinks)+l.link(RunPage(id)))
}

// ReasonCount is how many people have one outcome for one reason.
type ReasonCount struct {
	Outcome string `json:"outcome"`
	Reason  string `json:"reason"`
	People  int64  `json:"count"`
}

// Reasons counts a run's outcomes by reason, largest first, and those who are kept waiting by a rule.
func (l *Ledger) Reasons(ctx context.Context, runID int64) ([]ReasonCount, error) {
	return survey[ReasonCount](ctx, l, reasonsSQL, runID, true)
}

// ReasonsButSkips leaves out the skipped, who are the only ones that must be counted one by one.
func (l *Ledger) ReasonsButSkips(ctx context.Context, runID int64) ([]ReasonCount, error) {
	return survey[ReasonCount](ctx, l, reasonsSQL, runID, false)
}

const reasonsSQL = `
	SELECT outcome, coalesce(reason, ''), sum(people)::bigint FROM (
		SELECT drumbeat.outcome_of(state) AS outcome, reason, sum(size) AS people FROM drumbeat.batches
		WHERE run_id = $1 AND (size > 0 AND (state IN ('sent', 'failed', 'unknown') OR state = 'skipped' AND $2)
			OR state IN ('waiting', 'queued') AND reason IN ('quiet_hours', 'domain_pace', 'canary'))
		GROUP BY state, reason
		UNION ALL
		SELECT 'skipped', reason, count(*) FROM (
			SELECT unnest(skipped_reasons) AS reason FROM drumbeat.batches WHERE run_id = $1 AND skipped > 0 AND $2) skips GROUP BY reason
	) counts GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2`
