package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Release is a batch that is to be published to a message group.
type Release struct {
	Ticket
	Group int
}

const queuedSQL = `
	SELECT r.id, b.domain, b.queue_group, count(*), sum(b.size)
	FROM drumbeat.batches b JOIN drumbeat.runs r ON r.id = b.run_id
	WHERE b.due_at IS NOT NULL AND b.state = 'queued' AND r.lane = $1 AND r.state = 'sending'
	GROUP BY 1, 2, 3`

// Runs of one priority are served round-robin, beginning with the one that has waited longest.
// A batch with a campaign's or a domain's pace may not be ready, so it does not count towards the limit.
const candidatesSQL = `
	WITH offers AS (
		SELECT b.id, r.id AS run_id, b.size, d.domain, coalesce(c.pace, '') AS pace, r.paced_at, r.paced_size, c.priority, b.round, r.last_turn
		FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id, unnest($5::text[]) d (domain), LATERAL (
			SELECT id, size, row_number() OVER (ORDER BY id) AS round FROM drumbeat.batches
			WHERE run_id = r.id AND domain = d.domain AND state = 'waiting' AND not_before <= $2 ORDER BY id LIMIT $3) b
		WHERE r.finished_at IS NULL AND r.lane = $1 AND r.state = 'sending' AND r.awaits IS NULL AND drumbeat.may_send(r.campaign_id, $2, $4))
	SELECT id, run_id, size, domain, pace, paced_at, paced_size FROM (
		(SELECT * FROM offers WHERE pace = '' AND domain = '' ORDER BY priority DESC, round, last_turn, run_id LIMIT $3)
		UNION ALL
		SELECT * FROM offers WHERE pace <> '' OR domain <> '') best
	ORDER BY priority DESC, round, last_turn, run_id, domain DESC`

const releaseSQL = `
	WITH chosen AS (
		SELECT * FROM unnest($2::bigint[], $3::bigint[], $4::int[]) WITH ORDINALITY AS c (id, run_id, queue_group, place)
	), lane AS (
		UPDATE drumbeat.lanes SET turns = turns + cardinality($2), seconds_each = $7 WHERE name = $1
	), runs AS (
		UPDATE drumbeat.runs r SET last_turn = $5 + latest.place
		FROM (SELECT run_id, max(place) AS place FROM chosen GROUP BY 1) latest WHERE r.id = latest.run_id
	), released AS (
		UPDATE drumbeat.batches b
		SET state = 'queued', generation = generation + 1, queue_group = chosen.queue_group, due_at = $6
		FROM chosen WHERE b.id = chosen.id AND b.id = ANY($2) AND b.state = 'waiting'
		RETURNING b.id, b.run_id, b.generation, drumbeat.without(b.user_ids, b.skipped_ids) AS members, b.queue_group, place)
	SELECT id, run_id, generation, members, queue_group FROM released ORDER BY place`

// A long wait that an earlier, slower pace has left shrinks in proportion.
const shortenWaitSQL = `
	UPDATE drumbeat.lanes SET next_call_at = $2 + (next_call_at - $2) * ($3 / seconds_each), seconds_each = $3
	WHERE name = $1 AND next_call_at > $2 AND seconds_each > $3`

// Release fills the window. The caller publishes what it returns; what is not
// published is offered again by the sweep.
func (l Lanes) Release(ctx context.Context, w Window) (released []Release, err error) {
	err = l.withLane(ctx, w.Lane, func(tx pgx.Tx, lane Lane) error {
		now := l.now()
		if lane.ReadyAt().After(now.Add(w.Horizon)) || lane.Probing && lane.HeldUntil.After(now) {
			return exec(ctx, tx, shortenWaitSQL, w.Lane, now, w.Pace.SecondsEach())
		}
		if lane.Probing {
			w.MaxBatches = 1
		}
		queued, err := postgres.Collect[queuedLoad](tx.Query(ctx, queuedSQL, w.Lane))
		if err != nil {
			return err
		}
		plan := newWindowPlan(w, queued, now, lane, l.options.DomainPaces)
		if plan.full() {
			return nil
		}
		domains := append(slices.Collect(maps.Keys(lane.domainCalls())), "")
		candidates, err := postgres.Collect[candidate](tx.Query(ctx, candidatesSQL, w.Lane, now, min(w.MaxBatches-plan.batches, w.AtOnce), l.options.Deployment, domains))
		chosen, groups := plan.choose(candidates)
		if err != nil || len(chosen) == 0 {
			return err
		}
		var batchIDs, runIDs []int64
		for _, c := range chosen {
			batchIDs, runIDs = append(batchIDs, c.BatchID), append(runIDs, c.RunID)
		}
		released, err = postgres.Collect[Release](tx.Query(ctx, releaseSQL,
			w.Lane, batchIDs, runIDs, groups, lane.releases, now.Add(l.options.LostAfter), w.Pace.SecondsEach()))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("release to the %s lane: %w", w.Lane, err)
	}
	return released, nil
}

// GiveBack returns queued batches to the ledger, at no cost, to be released again.
func (l Batches) GiveBack(ctx context.Context, lane string, tickets ...Ticket) error {
	var ids []int64
	var generations []int
	for _, t := range tickets {
		ids, generations = append(ids, t.BatchID), append(generations, t.Generation)
	}
	return l.lanes().withLane(ctx, lane, func(tx pgx.Tx, _ Lane) error {
		return exec(ctx, tx, `
			UPDATE drumbeat.batches b SET state = 'waiting', due_at = NULL
			FROM unnest($1::bigint[], $2::int[]) AS t (id, generation)
			WHERE b.id = t.id AND b.generation = t.generation AND b.state = 'queued'`, ids, generations)
	})
}
