package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/experiment"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
)

const (
	// So many readings go on at once, which leaves workers for snapshots however long a goal_sql takes.
	goalsAtOnce  = 2
	goalAttempts = 3
	// A reading waits at least this long for the one before, and this many times as long as that took.
	shortestGoalGap = 10 * time.Second
	goalRestFactor  = 20
	// A goal_sql that has failed for good is tried again after this.
	failedGoalGap = time.Hour
)

// nextReadingSQL is soonest or, for a campaign, c, that has many runs, the next quarter of an hour, so that they share a reading.
const nextReadingSQL = `CASE WHEN c.cron IS NULL AND c.follows IS NULL THEN soonest
	ELSE date_bin('15 minutes', soonest, timestamptz 'epoch') + interval '15 minutes' END`

// goalIsLeasedSQL holds at $1. A lease that ends after $3 was given before the clock went back.
const goalIsLeasedSQL = `((goal_lease > $1 AND goal_lease <= $3) IS TRUE)`

// One of a campaign's runs has the lease for all of them.
const askForGoalsSQL = `
	WITH due AS (
		SELECT x.run_id, r.campaign_id, x.undecided, x.goal_due_at, ` + goalIsLeasedSQL + ` AS leased FROM ` + clause.DueGoals + `
	), next AS (
		SELECT (array_agg(run_id ORDER BY undecided DESC, run_id))[1] AS run_id FROM due GROUP BY campaign_id HAVING NOT bool_or(leased)
		ORDER BY bool_or(undecided) DESC, min(goal_due_at), 1 LIMIT greatest($4 - (SELECT count(*) FROM due WHERE leased), 0))
	UPDATE drumbeat.experiments SET goal_lease = $2, goal_turn = goal_turn + 1 WHERE run_id = ANY (ARRAY(
		SELECT run_id FROM drumbeat.experiments JOIN next USING (run_id) WHERE NOT ` + goalIsLeasedSQL + ` FOR NO KEY UPDATE OF experiments SKIP LOCKED))
	RETURNING run_id, goal_turn`

// DueGoals returns a ticket for each reading of a goal_sql that should be asked for, and will not return it again for a while.
func (l Experiments) DueGoals(ctx context.Context) (tickets []Ticket, err error) {
	type asked struct {
		RunID int64
		Turn  int
	}
	now := l.now()
	rows := query[asked](ctx, l.pool, askForGoalsSQL, now, now.Add(l.options.LostAfter), now.Add(max(l.options.LostAfter, snapshotLease)+clock.Skew), goalsAtOnce)
	for _, a := range rows.all {
		tickets = append(tickets, Ticket{RunID: a.RunID, Goal: true, Generation: a.Turn})
	}
	return tickets, wrap(rows.err, "find the goals that are due")
}

// GoalReading is one attempt to count the conversions of a campaign's runs that are due.
type GoalReading struct {
	*Conversions

	run           Run
	turn, attempt int
	began         time.Time
}

// The attempt is counted beforehand, so that one which crashes counts too.
const beginReadingSQL = `
	UPDATE drumbeat.experiments own SET goal_turn = goal_turn + 1, goal_lease = $4, goal_failures = goal_failures + 1 FROM drumbeat.runs lead
	WHERE run_id = $2 AND goal_turn = $3 AND lead.id = $2
	RETURNING campaign, lane, goal_turn, goal_failures, ARRAY(SELECT x.run_id FROM ` + clause.DueGoals + ` WHERE c.id = lead.campaign_id)`

// BeginReading returns ErrStale for a ticket that has been used or replaced.
func (l Experiments) BeginReading(ctx context.Context, t Ticket) (*GoalReading, error) {
	g := &GoalReading{run: Run{ID: t.RunID}, began: l.now()}
	var runIDs []int64
	err := l.pool.QueryRow(ctx, beginReadingSQL, g.began, t.RunID, t.Generation, g.began.Add(snapshotLease)).
		Scan(&g.run.Campaign, &g.run.Lane, &g.turn, &g.attempt, &runIDs)
	if err == nil {
		g.Conversions, err = l.Conversions(ctx, runIDs...)
	}
	switch {
	case err != nil:
		return nil, guarded(err)
	case g.Conversions == nil:
		return nil, ErrStale
	case g.attempt > goalAttempts:
		return nil, cmp.Or(g.Fail(ctx, fmt.Sprintf("reading goal_sql was cut off %d times by a crash or a time-out", goalAttempts)), ErrStale)
	}
	return g, nil
}

// Renew keeps the reading's lease. It returns ErrStale if the reading is no longer wanted.
func (g *GoalReading) Renew(ctx context.Context) error {
	l := g.experiments
	return guarded(l.pool.QueryRow(ctx, `UPDATE drumbeat.experiments SET goal_lease = $3 WHERE run_id = $1 AND goal_turn = $2 RETURNING run_id`,
		g.run.ID, g.turn, l.now().Add(snapshotLease)).Scan(nil))
}

// end runs do, unless the reading has been replaced.
func (g *GoalReading) end(ctx context.Context, failures int, do func(tx pgx.Tx) error) error {
	return UnlessStale(g.experiments.inTx(ctx, func(tx pgx.Tx) error {
		err := tx.QueryRow(ctx, `UPDATE drumbeat.experiments SET goal_lease = NULL, goal_failures = $3 WHERE run_id = $1 AND goal_turn = $2 RETURNING run_id`,
			g.run.ID, g.turn, failures).Scan(nil)
		if err != nil {
			return guarded(err)
		}
		return do(tx)
	}))
}

// The reading that begins once a run's window has closed is its last. Until then each waits a tenth of the run's age.
const recordReadingSQL = `
	UPDATE drumbeat.experiments x SET goal_read_at = $2, goal_error = nullif($5, ''), goal_failures = 0,
		converted = CASE WHEN $5 = '' THEN coalesce($4::text::jsonb -> r.id::text, '{}') ELSE converted END,
		goal_due_at = CASE WHEN (closes <= $2) IS NOT TRUE THEN ` + nextReadingSQL + ` END
	FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id, LATERAL (SELECT r.finished_at + drumbeat.exactly(c.goal_window) AS closes) w,
		least(closes, greatest($3::timestamptz, $2::timestamptz + least(($2 - coalesce(r.finished_at, r.started_at)) / 10, interval '6 hours'))) soonest
	WHERE x.run_id = ANY ($1) AND r.id = x.run_id
	RETURNING r.id, r.campaign, r.lane, x.goal_due_at IS NULL AND NOT x.goal_told AND c.follows IS NULL AND NOT (c.cron IS NOT NULL AND ` + comesOftenSQL + `)`

// Commit stores the counts, and tells Slack of each run for which they are final, unless its campaign runs often.
func (g *GoalReading) Commit(ctx context.Context) error {
	type counted struct {
		Run
		Tell bool
	}
	l := g.experiments
	now := l.now()
	counts, _ := json.Marshal(g.counts) // numbers always encode
	next := now.Add(max(shortestGoalGap, goalRestFactor*now.Sub(g.began)))
	return g.end(ctx, 0, func(tx pgx.Tx) error {
		return query[counted](ctx, tx, recordReadingSQL, g.runIDs, g.began, next, string(counts), "").each(func(c counted) error {
			if !c.Tell {
				return nil
			}
			groups := query[experiment.Group](ctx, tx, clause.Groups, []int64{c.ID})
			return cmp.Or(groups.err, exec(ctx, tx, `UPDATE drumbeat.experiments SET goal_told = true WHERE run_id = $1`, c.ID),
				l.tell(ctx, tx, c.experimentNotice().GoalCounted(groups.all)))
		})
	})
}

// Fail keeps the last counts, and tells Slack why there are no new ones.
func (g *GoalReading) Fail(ctx context.Context, why string) error {
	l, why := g.experiments, clean(why)
	return g.end(ctx, 0, func(tx pgx.Tx) error {
		var known bool
		err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM drumbeat.experiments WHERE run_id = ANY ($1) AND goal_error IS NOT NULL)`, g.runIDs).Scan(&known)
		if err := cmp.Or(err, exec(ctx, tx, recordReadingSQL, g.runIDs, g.began, l.now().Add(failedGoalGap), "{}", why)); err != nil || known {
			return err
		}
		return l.alert(ctx, tx, "goal:"+g.run.Campaign, notice.GoalFailed(g.run.Campaign, why))
	})
}

// Retry has the goal read again after the retry delay, or is Fail if this was the last attempt.
func (g *GoalReading) Retry(ctx context.Context, why string) error {
	if g.attempt >= goalAttempts {
		return g.Fail(ctx, why)
	}
	return g.end(ctx, g.attempt, func(tx pgx.Tx) error {
		return exec(ctx, tx, `UPDATE drumbeat.experiments SET goal_due_at = $2 WHERE run_id = ANY ($1)`, g.runIDs, g.experiments.now().Add(g.experiments.options.RetryDelay))
	})
}

// Abandon gives the attempt back, for a reading that stops through no fault of its own.
func (g *GoalReading) Abandon(ctx context.Context) error {
	return g.end(ctx, g.attempt-1, func(pgx.Tx) error { return nil })
}

// readGoalAfterRunSQL is for a run, $1, that has finished at $2. Whoever has its row locked is editing the goal, or has just read it.
const readGoalAfterRunSQL = `
	UPDATE drumbeat.experiments x SET goal_due_at = least(goal_due_at, ` + nextReadingSQL + `)
	FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id, (SELECT $2::timestamptz AS soonest) s
	WHERE x.run_id = (SELECT run_id FROM drumbeat.experiments WHERE run_id = $1 FOR NO KEY UPDATE SKIP LOCKED) AND r.id = $1 AND c.goal_sql IS NOT NULL`

// stillCountedSQL holds for a run, r, whose goal is to be read again.
const stillCountedSQL = `(r.campaign_id IS NOT NULL AND EXISTS (SELECT FROM drumbeat.experiments WHERE run_id = r.id AND goal_due_at IS NOT NULL))`
