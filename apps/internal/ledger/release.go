package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Release is a batch that is to be published to a message group.
type Release struct {
	Ticket
	Group int
}

// A batch that waits for its retry is in another queue.
const queuedSQL = `
	SELECT b.id, r.id, b.size, b.domain, drumbeat.accounts_of_run(r.campaign_id, r.passed_over), ` + timingColumns + `,
		b.generation, b.queue_group, b.state = 'sending'
	FROM drumbeat.batches b, LATERAL (SELECT * FROM drumbeat.runs WHERE id = b.run_id OFFSET 0) r
	WHERE b.due_at IS NOT NULL AND b.state IN ('queued', 'sending') AND b.not_before <= $2 AND r.lane = $1 AND r.state = 'sending'
	ORDER BY b.turn`

const offeredSQL = `run_id = r.id AND domain = d.domain AND state = 'waiting' AND not_before <= $2`

// Runs of one priority are served round-robin, beginning with the one that has waited longest. The index runs_in_turn gives that
// order, and OFFSET 0 has the planner stop at the first $3 runs that have work within reach, $6. So the cost does not grow with
// the number of runs. Those of one priority offer $3 batches between them. $7 has the people whom each run has queued,
// and $8 the accounts that cannot be called within reach. A wave of a local time is finished before the next.
const candidatesSQL = `
	WITH next AS MATERIALIZED (
		SELECT id, priority, last_turn, paced_at, paced_size, screen_time, call_time, slow_at, setbacks, screened_out,
			drumbeat.accounts_of_run(campaign_id, passed_over) AS accounts,
			(SELECT pace FROM drumbeat.campaigns WHERE id = r.campaign_id)
		FROM (SELECT * FROM drumbeat.runs WHERE lane = $1 AND state = 'sending' ORDER BY priority DESC, last_turn, id OFFSET 0) r
		WHERE awaits IS NULL
			AND (greatest($2, paced_at + make_interval(secs => paced_size * seconds_each))
					+ make_interval(secs => coalesce(($7::jsonb ->> id::text)::int, 0) * seconds_each) <= $6
				OR paced_by IS DISTINCT FROM (SELECT pace FROM drumbeat.campaigns WHERE id = r.campaign_id))
			AND (SELECT true FROM unnest($5::text[]) d (domain), LATERAL (
				SELECT FROM drumbeat.batches WHERE run_id = r.id AND domain = d.domain AND state = 'waiting' AND not_before <= $2 ORDER BY id LIMIT 1) due
				LIMIT 1)
			AND drumbeat.may_send(campaign_id, $2, $4) AND (cardinality($8::text[]) = 0 OR NOT drumbeat.accounts_of_run(campaign_id, passed_over) <@ $8)
		LIMIT $3)
	SELECT b.id, r.id, b.size, d.domain, r.accounts, ` + timingColumns + `, coalesce(r.pace, ''), r.paced_at, r.paced_size, r.priority, b.round = r.offers
	FROM (SELECT *, 1 + $3 / count(*) OVER (PARTITION BY priority) AS offers FROM next) r, unnest($5::text[]) d (domain), LATERAL (
		SELECT id, size, row_number() OVER (ORDER BY wave, id) AS round FROM (
			(SELECT id, size, timestamptz 'epoch' AS wave FROM drumbeat.batches WHERE ` + offeredSQL + ` AND reason IS DISTINCT FROM 'local_time' ORDER BY id LIMIT r.offers)
			UNION ALL
			(SELECT id, size, not_before FROM drumbeat.batches WHERE ` + offeredSQL + ` AND reason = 'local_time' ORDER BY not_before, id LIMIT r.offers)) offered
		ORDER BY wave, id LIMIT r.offers) b
	ORDER BY r.priority DESC, b.round, r.last_turn, r.id, d.domain DESC`

const releaseSQL = `
	WITH chosen AS (
		SELECT * FROM unnest($2::bigint[], $3::bigint[], $4::int[]) WITH ORDINALITY AS c (id, run_id, queue_group, place)
	), lane AS (
		UPDATE drumbeat.lanes SET turns = turns + cardinality($2) WHERE name = $1
	), runs AS (
		UPDATE drumbeat.runs r SET last_turn = $5 + latest.place
		FROM (SELECT run_id, max(place) AS place FROM chosen GROUP BY 1) latest WHERE r.id = latest.run_id AND r.id = ANY ($3)
	), released AS (
		UPDATE drumbeat.batches b
		SET state = 'queued', generation = generation + 1, queue_group = chosen.queue_group, turn = $5 + place, due_at = $6
		FROM chosen WHERE b.id = chosen.id AND b.id = ANY ($2) AND b.state = 'waiting'
		RETURNING b.id, b.run_id, b.generation, drumbeat.without(b.user_ids, b.skipped_ids) AS members, b.queue_group, place)
	SELECT id, run_id, generation, members, queue_group FROM released ORDER BY place`

// Release fills the window, or a part of it if it reports more. The caller
// publishes what it returns; what is not published is offered again by the sweep.
func (l Lanes) Release(ctx context.Context, w Window) (released []Release, more bool, err error) {
	err = l.withLane(ctx, w.Lane, func(tx pgx.Tx, lane Lane) error {
		now := l.now()
		lane, err := applyPace(ctx, tx, lane, w.Pace, now)
		if err != nil || lane.ReadyAt().After(now.Add(w.Horizon)) {
			return err
		}
		plan := newWindowPlan(w, now, lane, l.options.DomainPaces, l.options.AccountPaces[w.Lane])
		queued, err := postgres.Collect[queuedBatch](tx.Query(ctx, queuedSQL, w.Lane, now))
		if err != nil {
			return err
		}
		if err := giveBack(ctx, tx, plan.keep(queued)); err != nil || plan.full() {
			return err
		}
		released, more, err = l.fill(ctx, tx, lane, plan)
		return err
	})
	if err != nil {
		return nil, false, fmt.Errorf("release to the %s lane: %w", w.Lane, err)
	}
	return released, more, nil
}

func (l Lanes) fill(ctx context.Context, tx pgx.Tx, lane Lane, plan *windowPlan) (released []Release, more bool, err error) {
	domains := []string{""}
	for domain := range lane.domainCalls() {
		if !plan.domainFree[domain].After(plan.reach()) {
			domains = append(domains, domain)
		}
	}
	queued := map[int64]int{}
	for _, q := range plan.queued {
		queued[q.RunID] += q.Size
	}
	queuedJSON, _ := json.Marshal(queued) // numbers always encode
	candidates, err := postgres.Collect[candidate](tx.Query(ctx, candidatesSQL,
		lane.Name, plan.now, plan.AtOnce, l.options.Deployment, domains, plan.reach(), string(queuedJSON), plan.accounts.beyond(plan.reach())))
	chosen, groups, more := plan.choose(candidates)
	if err != nil || len(chosen) == 0 {
		return nil, false, err
	}
	var batchIDs, runIDs []int64
	for _, c := range chosen {
		batchIDs, runIDs = append(batchIDs, c.BatchID), append(runIDs, c.RunID)
	}
	released, err = postgres.Collect[Release](tx.Query(ctx, releaseSQL, lane.Name, batchIDs, runIDs, groups, lane.turns, plan.now.Add(l.options.LostAfter)))
	return released, more, err
}

// applyPace records a locked lane's pace, for the ETA and for plans. It also cuts the wait for the next call
// down to what the last one costs at that pace, since a slower pace or a clock that was set back may have left a longer one.
func applyPace(ctx context.Context, tx pgx.Tx, lane Lane, setting pace.Pace, now time.Time) (Lane, error) {
	inForce := lane.Pace(setting)
	latest := now.Add(inForce.Cost(lane.pacedSize) + clockTolerance)
	if lane.NextCallAt.After(latest) {
		lane.NextCallAt = latest
	} else if lane.configuredPace == setting.String() && lane.secondsEach == inForce.SecondsEach() {
		return lane, nil
	}
	return lane, exec(ctx, tx, `UPDATE drumbeat.lanes SET configured_pace = $2, seconds_each = $3, next_call_at = $4 WHERE name = $1`,
		lane.Name, setting.String(), inForce.SecondsEach(), lane.NextCallAt)
}
