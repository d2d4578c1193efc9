package report

import (
	"context"
	"fmt"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// LaneStatus is a lane as the console and the metrics show it.
type LaneStatus struct {
	Name    string
	Instant bool
	// SecondsEach is the pace, or 0 when it is off. It is nil until the lane has had a run.
	SecondsEach *float64
	// Backlog is how many people, or single messages, are pending. It leaves out paused runs.
	Backlog int64
	// A lane that is Probing stays held past HeldUntil.
	Held, Probing bool
	HeldUntil     time.Time
	HoldReason    string
	RunIDs        []int64
}

const lanesSQL = `
	SELECT name, name LIKE 'instant %', CASE WHEN turns > 0 OR seconds_each > 0 THEN seconds_each END,
		(SELECT count(*) FROM drumbeat.notifications WHERE channel = split_part(l.name, ' ', 2) AND due_at IS NOT NULL AND state <> 'unknown'),
		probing OR held_until > $1, probing, held_until, hold_reason,
		ARRAY(SELECT id FROM drumbeat.runs WHERE finished_at IS NULL AND state = 'sending' AND lane = l.name)
	FROM drumbeat.lanes l ORDER BY 2, 1`

// Lanes returns every lane. It takes the backlogs from the unfinished runs' statuses, which spares summing their batches again.
func (r System) Lanes(ctx context.Context, statuses []RunStatus) ([]LaneStatus, error) {
	pending := map[int64]int64{}
	for _, status := range statuses {
		pending[status.RunID] = status.Pending
	}
	lanes, err := postgres.Collect[LaneStatus](r.pool.Query(ctx, lanesSQL, r.clock.Now()))
	for i, lane := range lanes {
		for _, id := range lane.RunIDs {
			lanes[i].Backlog += pending[id]
		}
	}
	return lanes, err
}

// OpenLetters is the open dead letters of one run and queue. RunID is 0 for those that could not be read.
type OpenLetters struct {
	RunID           int64
	Campaign, Queue string
	Letters         int64
	LatestAt        time.Time
	LatestError     string
}

// OpenLetters returns up to limit groups, latest first.
func (r System) OpenLetters(ctx context.Context, limit int) ([]OpenLetters, error) {
	return postgres.Collect[OpenLetters](r.pool.Query(ctx, `
		SELECT coalesce(d.run_id, 0), coalesce(r.campaign, ''), d.queue, g.letters, d.received_at, coalesce(d.error, '')
		FROM (SELECT max(id) AS id, count(*) AS letters FROM drumbeat.dead_letters WHERE closed_at IS NULL GROUP BY run_id, queue ORDER BY 1 DESC LIMIT $1) g
		JOIN drumbeat.dead_letters d USING (id) LEFT JOIN drumbeat.runs r ON r.id = d.run_id ORDER BY d.id DESC`, limit))
}

// OpenDeadLetters counts the dead letters that wait for a person.
func (r System) OpenDeadLetters(ctx context.Context) (n int64, err error) {
	err = r.pool.QueryRow(ctx, `SELECT count(*) FROM drumbeat.dead_letters WHERE closed_at IS NULL`).Scan(&n)
	return n, err
}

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
