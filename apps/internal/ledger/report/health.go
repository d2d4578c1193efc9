package report

import (
	"context"
	"fmt"
	"time"
)

// Health is what alarms watch.
type Health struct {
	// OpenDeadLetters wait for a person.
	OpenDeadLetters int64
	// FailingDeliveries counts the outbox's entries that have been tried in vain.
	FailingDeliveries int64
	Lanes             []LaneHealth
}

// LaneHealth leaves out paused runs, which wait on purpose.
type LaneHealth struct {
	Lane string
	// Backlog is how many people are pending.
	Backlog int64
	// Stalled is the longest that a run has gone without progress, beyond the wait that the pace explains.
	Stalled time.Duration
}

// A run progresses when it starts or is resumed, when its first check of links ends, and when anyone gets an outcome.
// It may then wait for its earliest batch to be due, for a batch of each run in the lane, and
// for as long as a run of higher priority progresses.
const laneHealthSQL = `
	WITH live AS (
		SELECT r.lane, coalesce(b.pending, 0) AS pending, b.largest, greatest(r.started_at, r.steered_at, b.moved_at, b.ready_at,
			CASE WHEN r.state = 'extracting' THEN r.links_checked_at END,
			CASE WHEN r.state = 'sending' THEN max(b.moved_at) OVER (
				PARTITION BY r.lane ORDER BY c.priority DESC GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) END) AS since
		FROM drumbeat.runs r JOIN drumbeat.lanes l ON l.name = r.lane LEFT JOIN drumbeat.campaigns c ON c.id = r.campaign_id, LATERAL (
			SELECT sum(size) FILTER (WHERE open) AS pending, min(greatest(not_before, domain_ready_at)) FILTER (WHERE open) AS ready_at,
				max(size) AS largest, max(greatest(closed_at, skipped_at)) AS moved_at
			FROM (SELECT *, state IN ('waiting', 'queued', 'sending') AS open,
				(call ->> 'at')::timestamptz + make_interval(secs => (call ->> 'size')::int * (call ->> 'seconds_each')::float8) AS domain_ready_at
				FROM drumbeat.batches, jsonb_extract_path(l.domain_calls, domain) call WHERE run_id = r.id) batch) b
		WHERE r.finished_at IS NULL AND (r.state = 'extracting' OR r.state = 'sending' AND b.pending > 0))
	SELECT l.name, coalesce(sum(pending), 0)::bigint,
		make_interval(secs => greatest(0,
			extract(epoch FROM $1::timestamptz - min(since)) - l.seconds_each * coalesce(sum(largest), 0)))
	FROM drumbeat.lanes l LEFT JOIN live ON live.lane = l.name
	WHERE l.name NOT LIKE 'instant %' GROUP BY l.name
	UNION ALL
	SELECT 'instant', count(*), greatest($1 - min(created_at), '0') FROM drumbeat.notifications WHERE due_at IS NOT NULL AND state <> 'unknown'
	ORDER BY 1`

// Health reads the ledger and changes nothing.
func (r System) Health(ctx context.Context) (h Health, err error) {
	err = r.pool.QueryRow(ctx, `
		SELECT (SELECT count(*) FROM drumbeat.dead_letters WHERE closed_at IS NULL),
			(SELECT count(*) FROM drumbeat.outbox WHERE failing OR attempts > 1)`).
		Scan(&h.OpenDeadLetters, &h.FailingDeliveries)
	if err == nil {
		h.Lanes, err = collect[LaneHealth](ctx, r.pool, laneHealthSQL, r.clock.Now())
	}
	if err != nil {
		return h, fmt.Errorf("read the ledger's health: %w", err)
	}
	return h, nil
}
