package report

import (
	"context"
	"fmt"
	"time"
)

// Step is an entry in a run's timeline.
type Step struct {
	Name         string
	Began, Ended time.Time
	Detail       string
}

const timelineSQL = `
	SELECT step, began_at, ended_at, detail FROM (
		SELECT 'started' AS step, started_at AS began_at, started_at AS ended_at, '' AS detail, -1::bigint AS place
		FROM drumbeat.runs WHERE id = $1 AND started_at IS NOT NULL
		UNION ALL
		SELECT step, began_at, ended_at, detail, id FROM drumbeat.timeline WHERE run_id = $1
		UNION ALL
		-- A lane that is probing stays held past the time that its hold named.
		SELECT t.step, t.began_at, e.ended_at, t.detail, t.id
		FROM drumbeat.runs r JOIN drumbeat.lanes l ON l.name = r.lane JOIN drumbeat.timeline t ON t.run_id IS NULL AND t.lane = r.lane,
			LATERAL (SELECT CASE WHEN l.probing AND t.ended_at > l.opened_at
				AND t.ended_at = (SELECT max(ended_at) FROM drumbeat.timeline WHERE run_id IS NULL AND lane = l.name)
				THEN $2::timestamptz ELSE t.ended_at END AS ended_at) e
		WHERE r.id = $1 AND e.ended_at > r.started_at AND t.began_at <= coalesce(r.finished_at, $2)
		UNION ALL
		SELECT 'sending', min(called_at), max(closed_at), 'accepted calls: ' || count(*), 1e18::bigint
		FROM drumbeat.batches WHERE run_id = $1 AND state = 'sent' AND called_at IS NOT NULL HAVING count(*) > 0
	) steps ORDER BY began_at, place`

// Timeline returns a run's steps, holds and unsuccessful attempts, oldest first.
func (r Runs) Timeline(ctx context.Context, runID int64) ([]Step, error) {
	now := r.clock.Now()
	steps, err := collect[Step](ctx, r.pool, timelineSQL, runID, now)
	if err != nil {
		return nil, fmt.Errorf("read the timeline of run %d: %w", runID, err)
	}
	// A pause lasts until the next step that ends one.
	pauseEnds := now
	for i := len(steps) - 1; i >= 0; i-- {
		switch steps[i].Name {
		case "paused":
			steps[i].Ended, pauseEnds = pauseEnds, steps[i].Began
		case "resumed", "cancelled", "expired":
			pauseEnds = steps[i].Began
		}
	}
	return steps, nil
}
