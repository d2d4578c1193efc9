package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Sweep picks up whatever a queue lost or a crash left behind in one lane.
func (l Lanes) Sweep(ctx context.Context, lane string) error {
	err := l.withLane(ctx, lane, func(tx pgx.Tx, _ Lane) error {
		if err := l.runs().followCampaigns(ctx, tx, lane); err != nil {
			return err
		}
		if err := l.batches().sweepOverdue(ctx, tx, lane); err != nil {
			return err
		}
		if err := l.runs().skipExpired(ctx, tx, lane); err != nil {
			return err
		}
		return l.runs().skipCancelled(ctx, tx, lane)
	})
	if err != nil {
		return fmt.Errorf("sweep the %s lane: %w", lane, err)
	}
	return nil
}

const overdueSQL = `
	WITH overdue AS (
		SELECT b.id, b.state FROM drumbeat.batches b JOIN drumbeat.runs r ON r.id = b.run_id
		WHERE b.due_at <= $2 AND b.state IN ('queued', 'sending', 'failed') AND r.lane = $1
		FOR NO KEY UPDATE OF b
	), lost AS (
		UPDATE drumbeat.batches SET state = 'waiting', due_at = NULL
		WHERE id = ANY (ARRAY(SELECT id FROM overdue WHERE state = 'queued')))
	SELECT id FROM overdue WHERE state <> 'queued' ORDER BY id`

func (l Batches) sweepOverdue(ctx context.Context, tx pgx.Tx, lane string) error {
	ids, err := postgres.Column[int64](tx.Query(ctx, overdueSQL, lane, l.now()))
	if err != nil {
		return err
	}
	return l.eachBatch(ctx, tx, ids, func(b *Batch) error {
		if b.State == Failed {
			return l.deadLetters().fileBatchLetter(ctx, tx, DeadLetter{Queue: lane}, b)
		}
		_, err := l.abandonCall(ctx, tx, b, reasonSenderStopped)
		return err
	})
}

func (l Batches) eachBatch(ctx context.Context, tx pgx.Tx, ids []int64, do func(*Batch) error) error {
	for _, id := range ids {
		b, err := l.lockBatch(ctx, tx, id)
		if err != nil {
			return err
		}
		if err := do(b); err != nil {
			return err
		}
	}
	return nil
}

// skipCancelled closes what cancelled runs have pending, but for calls in flight.
func (l Runs) skipCancelled(ctx context.Context, tx pgx.Tx, lane string) error {
	runIDs, err := postgres.Column[int64](tx.Query(ctx,
		`SELECT id FROM drumbeat.runs WHERE finished_at IS NULL AND state = 'cancelled' AND lane = $1`, lane))
	if err != nil || len(runIDs) == 0 {
		return err
	}
	return l.batches().skipPending(ctx, tx, runIDs, "cancelled")
}

// A paused run that expires has nothing left to wait for, so it is let finish.
const expiredSQL = `
	UPDATE drumbeat.runs r SET state = 'sending', pauses = '[]', detail = 'it expired, and whoever was still pending was skipped'
	FROM drumbeat.campaigns c
	WHERE r.finished_at IS NULL AND r.lane = $1 AND r.audience IS NOT NULL AND c.id = r.campaign_id AND c.expires_at <= $2
		AND r.state IN ('sending', 'paused')
		AND (r.state = 'paused' OR EXISTS (SELECT FROM drumbeat.batches WHERE run_id = r.id AND state IN ('waiting', 'queued')))
	RETURNING r.id, r.campaign, r.lane`

func (l Runs) skipExpired(ctx context.Context, tx pgx.Tx, lane string) error {
	runs, err := postgres.Collect[Run](tx.Query(ctx, expiredSQL, lane, l.now()))
	for i := 0; err == nil && i < len(runs); i++ {
		err = errors.Join(l.batches().skipPending(ctx, tx, []int64{runs[i].ID}, "expired"), l.note(ctx, tx, runs[i], "expired", time.Time{}, ""))
	}
	return err
}

func (l Batches) skipPending(ctx context.Context, tx pgx.Tx, runIDs []int64, reason string) error {
	// People whose last call is in doubt may have been mailed, so they cannot be called skipped.
	inDoubt, err := postgres.Column[int64](tx.Query(ctx, `
		SELECT id FROM drumbeat.batches WHERE run_id = ANY($1) AND state IN ('waiting', 'queued') AND call_id IS NOT NULL`, runIDs))
	if err != nil {
		return err
	}
	err = l.eachBatch(ctx, tx, inDoubt, func(b *Batch) error {
		_, err := l.abandonCall(ctx, tx, b, b.LastError)
		return err
	})
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `
		UPDATE drumbeat.batches SET state = 'skipped', reason = $2, due_at = NULL, closed_at = $3
		WHERE run_id = ANY($1) AND state IN ('waiting', 'queued')`, runIDs, reason, l.now())
	return err
}

// ForgetQueues offers again all the work that is in a queue, for when queues in
// memory have gone with their process. Any message that survives elsewhere becomes stale.
func (l Lanes) ForgetQueues(ctx context.Context, lane string) error {
	return l.withLane(ctx, lane, func(tx pgx.Tx, _ Lane) error {
		_, err := tx.Exec(ctx, `
			WITH runs AS (
				UPDATE drumbeat.runs SET snapshot_due_at = 'epoch' WHERE finished_at IS NULL AND state = 'extracting' AND lane = $1)
			UPDATE drumbeat.batches b SET due_at = 'epoch' FROM drumbeat.runs r
			WHERE b.due_at IS NOT NULL AND b.state IN ('queued', 'failed') AND r.id = b.run_id AND r.lane = $1`, lane)
		return err
	})
}
