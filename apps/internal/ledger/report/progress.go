package report

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Holds that come within this time of each other, with no outcome between them, are one series.
const holdsRecurWithin = 10 * time.Minute

// LaneProgress is how a lane's work is moving. The watchdog and the metrics both judge by it.
type LaneProgress struct {
	Lane        string
	OfSingles   bool
	SecondsEach float64
	// NextCallAt is when the pace allows a call. OpenAt is when the last hold on its work ends or ended, for the account that is soonest open.
	NextCallAt, OpenAt time.Time
	Probing            bool `db:"-"`
	HoldReason         string
	Healths            ledger.Healths
	// SinglesAccounts has the accounts of each template whose messages are pending.
	SinglesAccounts [][]string
	// Pending and Due count people, or single messages. DueAt is when the first of them was due.
	Pending, Due int64
	DueAt        time.Time
	// OldestSingle is when the oldest pending single message became due.
	OldestSingle *time.Time
	// Unchecked is why a single message's recipient could not be checked, if one could not.
	Unchecked string
	// MovedAt is when anyone last got an outcome, or a call that is in flight began.
	MovedAt time.Time

	// HeldSince is when a series of holds began that has not ended, or nil. HoldAlerted means that Slack has been told of it.
	HeldSince   *time.Time `db:"-"`
	HoldAlerted bool       `db:"-"`
	// Runs leaves out those that are paused, which wait on purpose.
	Runs []RunProgress `db:"-"`
}

// RunProgress is how a run is moving.
type RunProgress struct {
	ledger.Run
	Extracting, AwaitsCrawler bool
	// SnapshotBegun means that an extractor has taken its ticket.
	SnapshotBegun bool
	Detail        string
	Accounts      []string
	// Pending and Due count people, and Queued and InFlight count batches.
	Pending, Due, Queued, InFlight int64
	LargestBatch                   int
	// ReadyAt is when it last started or went on to a further step.
	ReadyAt time.Time
	// DueAt is when its own pace and the other rules first allow a call, and MovedAt is as for a lane.
	DueAt, MovedAt time.Time
}

// CanSend reports whether it has its audience, and needs nothing more of the crawler.
func (r RunProgress) CanSend() bool { return !r.Extracting && !r.AwaitsCrawler }

// IdleSince is the time from which neither the pace nor a hold explains why no call is made. It may be in the future.
func (l LaneProgress) IdleSince() time.Time {
	return slices.MaxFunc([]time.Time{l.DueAt, l.MovedAt, l.NextCallAt, l.OpenAt}, time.Time.Compare)
}

// Stalled is the longest that anything due has gone without progress, beyond what the pace explains. A hold counts.
func (l LaneProgress) Stalled(now time.Time) (longest time.Duration) {
	if l.Due > 0 {
		longest = max(now.Sub(l.IdleSince()), 0)
	}
	if l.HeldSince != nil {
		longest = max(longest, now.Sub(*l.HeldSince))
	}
	for _, run := range l.Runs {
		if !run.CanSend() {
			longest = max(longest, now.Sub(run.ReadyAt))
		}
	}
	return longest
}

// A message that expires has not moved. The last that did is near the oldest that is pending, or newer, and is looked for only if that one is late.
const laneProgressSQL = `
	SELECT l.name, l.name LIKE 'instant %', l.seconds_each, l.next_call_at, l.held_until, l.hold_reason, l.accounts,
		(SELECT jsonb_agg(DISTINCT drumbeat.accounts_of(NULL, template, NULL)) FROM unnest(s.templates) template),
		s.pending, s.due, coalesce(s.due_at, $1), s.due_since, coalesce(s.unchecked, ''), greatest('epoch', s.called_at,
			CASE WHEN s.due_at < $1::timestamptz - interval '30 seconds' THEN (
				SELECT max(closed_at) FROM (
					(SELECT closed_at, reason FROM drumbeat.notifications WHERE channel = c.channel
						AND created_at BETWEEN s.oldest - interval '1 hour' AND s.oldest ORDER BY created_at DESC LIMIT 1000)
					UNION ALL
					SELECT closed_at, reason FROM drumbeat.notifications WHERE channel = c.channel AND created_at >= s.oldest) near
				WHERE reason <> 'expired') END,
			CASE WHEN l.name = ANY ($2) THEN (SELECT finished_at FROM drumbeat.runs
				WHERE lane = l.name AND audience > 0 AND NOT pruned AND finished_at IS NOT NULL ORDER BY finished_at DESC LIMIT 1) END)
	FROM drumbeat.lanes l, split_part(l.name, ' ', 2) c (channel), LATERAL (
		SELECT count(*) AS pending, count(*) FILTER (WHERE ready_at <= $1) AS due, min(ready_at) AS due_at, min(reason) FILTER (WHERE unchecked) AS unchecked,
			min(created_at) AS oldest, min(least(since, $1)) AS due_since,
			array_agg(DISTINCT template) AS templates, max(called_at) FILTER (WHERE state = 'sending') AS called_at
		FROM drumbeat.notifications,
			-- One whose recipient cannot be checked is put off again and again, and is due all the while.
			LATERAL (SELECT attempts = 0 AND reason <> 'quiet_hours' AS unchecked, coalesce(due_since, created_at) AS since) u,
			LATERAL (SELECT CASE WHEN unchecked THEN since ELSE greatest(since, not_before) END AS ready_at) r
		WHERE channel = c.channel AND due_at < 'infinity' AND state <> 'unknown') s
	ORDER BY l.name`

const runProgressSQL = `
	SELECT r.id, r.campaign, r.lane, r.state = 'extracting', r.awaits IS NOT NULL, r.snapshot_attempts > 0, coalesce(r.detail, ''),
		drumbeat.accounts_of_run(r.campaign_id, r.passed_over),
		p.pending, CASE WHEN r.awaits IS NULL AND p.own_ready_at <= $1 THEN p.due ELSE 0 END, p.queued, p.in_flight, p.largest,
		greatest(r.started_at, r.steered_at, (SELECT max(ended_at) FROM drumbeat.timeline
			WHERE run_id = r.id AND step IN ('links checked', 'snapshot', 'snapshot failed', 'resumed', 'canary passed', 'variant chosen'))),
		greatest(p.due_at, p.own_ready_at), coalesce(p.moved_at, 'epoch')
	FROM drumbeat.progress($1, with_paused => false) p JOIN drumbeat.runs r ON r.id = p.run_id
	WHERE r.state IN ('extracting', 'sending') ORDER BY r.id`

// The series begins with the last hold since $2 that did not closely follow another.
const heldSinceSQL = `
	SELECT greatest(began_at, $2), EXISTS (SELECT FROM drumbeat.incidents WHERE key LIKE 'hold:' || $1 || ':%' AND seen_at >= series.began_at)
	FROM (SELECT max(began_at) AS began_at FROM (
		SELECT began_at, lag(ended_at) OVER (ORDER BY ended_at) AS previous FROM drumbeat.timeline WHERE run_id IS NULL AND lane = $1 AND ended_at > $2) holds
		WHERE (previous > began_at - $3::interval) IS NOT TRUE) series`

// Progress returns every lane's. It reads all the batches of the runs in progress.
func (r System) Progress(ctx context.Context) (lanes []LaneProgress, err error) {
	now := r.clock.Now()
	err = inRead(ctx, r.pool, func(tx pgx.Tx) error {
		runs, err := postgres.Collect[RunProgress](tx.Query(ctx, runProgressSQL, now))
		if err != nil {
			return err
		}
		byLane := map[string][]RunProgress{}
		var busy []string
		for _, run := range runs {
			if byLane[run.Lane] == nil {
				busy = append(busy, run.Lane)
			}
			byLane[run.Lane] = append(byLane[run.Lane], run)
		}
		lanes, err = postgres.Collect[LaneProgress](tx.Query(ctx, laneProgressSQL, now, busy))
		for i := 0; i < len(lanes) && err == nil; i++ {
			lanes[i].add(byLane[lanes[i].Lane], now)
			lanes[i].addHolds(now)
			err = lanes[i].readHolds(ctx, tx, now)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the lanes' progress: %w", err)
	}
	return lanes, nil
}

func (l *LaneProgress) add(runs []RunProgress, now time.Time) {
	l.Runs = runs
	for i := range runs {
		run := &runs[i]
		if paced := l.Healths.InUse(run.Accounts, now); paced.NextCallAt().After(run.DueAt) {
			run.DueAt = paced.NextCallAt()
		}
		l.Pending, l.Due, l.MovedAt = l.Pending+run.Pending, l.Due+run.Due, later(l.MovedAt, run.MovedAt)
		if dueAt := later(run.ReadyAt, run.DueAt); run.Due > 0 && dueAt.Before(l.DueAt) {
			l.DueAt = dueAt
		}
	}
}

// addHolds goes by the work that is least held, so that one account's hold hides no stall of another's.
func (l *LaneProgress) addHolds(now time.Time) {
	lists := l.SinglesAccounts
	for _, run := range l.Runs {
		if run.Due > 0 || l.Due == 0 {
			lists = append(lists, run.Accounts)
		}
	}
	if len(lists) == 0 {
		return
	}
	var holds []ledger.Health
	for _, accounts := range lists {
		holds = append(holds, l.Healths.LastHold(l.Healths.InUse(accounts, now).Account()))
	}
	least := slices.MinFunc(holds, func(a, b ledger.Health) int { return a.OpenAt().Compare(b.OpenAt()) })
	if least.OpenAt().After(l.OpenAt) {
		l.OpenAt, l.HoldReason = least.OpenAt(), least.Reason
	}
	l.Probing = least.Probing
}

// readHolds leaves out the holds from before the lane last moved, or before any of its present work began.
func (l *LaneProgress) readHolds(ctx context.Context, tx pgx.Tx, now time.Time) error {
	began := l.OldestSingle
	for _, run := range l.Runs {
		if run.CanSend() && run.Pending > 0 && (began == nil || run.ReadyAt.Before(*began)) {
			began = &run.ReadyAt
		}
	}
	if began == nil {
		return nil
	}
	from := later(*began, l.MovedAt)
	if !l.OpenAt.After(from) || now.Sub(l.OpenAt) > holdsRecurWithin {
		return nil
	}
	return tx.QueryRow(ctx, heldSinceSQL, l.Lane, from, holdsRecurWithin).Scan(&l.HeldSince, &l.HoldAlerted)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// LastSnapshot returns when any run's snapshot last ended, or the zero time.
func (r System) LastSnapshot(ctx context.Context) (time.Time, error) {
	times, err := postgres.Column[time.Time](r.pool.Query(ctx, `SELECT ended_at FROM drumbeat.timeline WHERE step LIKE 'snapshot%' ORDER BY id DESC LIMIT 1`))
	if len(times) == 0 {
		return time.Time{}, err
	}
	return times[0], err
}

// Stalls returns a clause for each lane, and then each run, that the watchdog has confirmed as stalled.
func (r System) Stalls(ctx context.Context) ([]string, error) {
	return postgres.Column[string](r.pool.Query(ctx, `
		SELECT coalesce('run ' || r.id || ' of campaign "' || r.campaign || '"', 'the ' || s.lane || ' lane') || ' is ' || s.detail
		FROM drumbeat.stalls s LEFT JOIN drumbeat.runs r ON r.id = s.run_id
		WHERE s.shown_until > $1 AND s.lane <> '' AND (s.run_id = 0 OR r.state IN ('extracting', 'sending')) ORDER BY s.run_id, s.lane`, r.clock.Now()))
}
