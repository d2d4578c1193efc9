package report

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// LaneStatus is a lane as the console and the metrics show it.
type LaneStatus struct {
	Name    string
	Instant bool
	// SecondsEach is the pace, or 0 when it is off. It is nil until a tick has recorded it.
	SecondsEach *float64
	// Slowed means that drumbeat pace has set it.
	Slowed bool
	// Backlog is how many people, or single messages, are pending. It leaves out paused runs.
	Backlog int64
	// HeldUntil and HoldReason are of the whole lane.
	HeldUntil  time.Time
	HoldReason string
	Healths    ledger.Healths
	// Stall is empty unless the watchdog has confirmed one.
	Stall  string
	RunIDs []int64
}

const lanesSQL = `
	SELECT name, name LIKE 'instant %', CASE WHEN turns > 0 OR seconds_each > 0 OR configured_pace IS NOT NULL THEN seconds_each END,
		coalesce(drumbeat.seconds_each(pace) > drumbeat.seconds_each(configured_pace), false),
		(SELECT count(*) FROM drumbeat.notifications WHERE channel = split_part(l.name, ' ', 2) AND due_at < 'infinity' AND state <> 'unknown'),
		held_until, hold_reason, accounts,
		coalesce((SELECT detail FROM drumbeat.stalls WHERE lane = l.name AND run_id = 0 AND shown_until > $1), ''),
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

// OpenLetters returns a stretch of the groups, latest first.
func (r System) OpenLetters(ctx context.Context, offset, limit int) ([]OpenLetters, error) {
	return postgres.Collect[OpenLetters](r.pool.Query(ctx, `
		SELECT coalesce(d.run_id, 0), coalesce(r.campaign, ''), d.queue, g.letters, d.received_at, coalesce(d.error, '')
		FROM (SELECT max(id) AS id, count(*) AS letters FROM drumbeat.dead_letters WHERE closed_at IS NULL GROUP BY run_id, queue ORDER BY 1 DESC OFFSET $1 LIMIT $2) g
		JOIN drumbeat.dead_letters d USING (id) LEFT JOIN drumbeat.runs r ON r.id = d.run_id ORDER BY d.id DESC`, offset, limit))
}

// OpenDeadLetters counts the dead letters that wait for a person.
func (r System) OpenDeadLetters(ctx context.Context) (n int64, err error) {
	err = r.pool.QueryRow(ctx, `SELECT count(*) FROM drumbeat.dead_letters WHERE closed_at IS NULL`).Scan(&n)
	return n, err
}

// Health is what the alarms watch and the dashboard shows.
type Health struct {
	// OpenDeadLetters wait for a person.
	OpenDeadLetters int64
	// FailingDeliveries counts the outbox's entries that have been tried in vain.
	FailingDeliveries int64
	// ConfirmedStalls are the watchdog's, as of its last look.
	ConfirmedStalls int64
	// Bounced counts people, in the runs that are unfinished or have finished within a day.
	Bounced int64
	Lanes   []LaneHealth
}

// LaneHealth leaves out paused runs, which wait on purpose.
type LaneHealth struct {
	Lane string
	// Backlog is how many people are pending.
	Backlog int64
	// Stalled is LaneProgress.Stalled or, for single messages, how long the oldest has been due.
	Stalled time.Duration
}

const healthSQL = `
	SELECT (SELECT count(*) FROM drumbeat.dead_letters WHERE closed_at IS NULL),
		(SELECT count(*) FROM drumbeat.outbox WHERE failing OR attempts > 1),
		(SELECT count(*) FROM drumbeat.stalls WHERE shown_until > $1),
		(SELECT coalesce(sum(people), 0)::bigint FROM drumbeat.fate_counts WHERE fate = $2 AND run_id = ANY (ARRAY(
			SELECT id FROM drumbeat.runs WHERE finished_at IS NULL OR finished_at > $1::timestamptz - interval '24 hours')))`

// Health reads the ledger and changes nothing.
func (r System) Health(ctx context.Context) (h Health, err error) {
	err = r.pool.QueryRow(ctx, healthSQL, r.clock.Now(), int16(message.Bounced)).
		Scan(&h.OpenDeadLetters, &h.FailingDeliveries, &h.ConfirmedStalls, &h.Bounced)
	if err != nil {
		return h, fmt.Errorf("read the ledger's health: %w", err)
	}
	lanes, err := r.Progress(ctx)
	now, singles := r.clock.Now(), LaneHealth{Lane: "instant"}
	for _, lane := range lanes {
		if !lane.OfSingles {
			h.Lanes = append(h.Lanes, LaneHealth{lane.Lane, lane.Pending, lane.Stalled(now)})
		} else if lane.OldestSingle != nil {
			singles.Backlog, singles.Stalled = singles.Backlog+lane.Pending, max(singles.Stalled, now.Sub(*lane.OldestSingle))
		}
	}
	h.Lanes = append(h.Lanes, singles)
	slices.SortFunc(h.Lanes, func(a, b LaneHealth) int { return strings.Compare(a.Lane, b.Lane) })
	return h, err
}
