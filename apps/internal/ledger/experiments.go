package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/experiment"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
)

// Experiments ends the tests of variants, and keeps the counts of conversions.
type Experiments struct{ *shared }

// CauseNoWinner is for a test that has nothing to choose by.
const CauseNoWinner Cause = "no_winner"

// A choice waits this long for a reading of its goal.
const longestWaitForGoal = time.Hour

// afterTest is the not_before of everyone outside a test, until it ends. It is later than afterCanary, so a canary's end leaves them.
var afterTest = afterCanary.AddDate(0, 6, 0)

const insertExperimentSQL = `
	INSERT INTO drumbeat.experiments (run_id, variants, undecided, holds_rest, goal_due_at)
	SELECT r.id, $2, $3 OR c.winner_by IS NOT NULL AND cardinality(array_remove($2::text[], 'holdout')) > 1, $3,
		CASE WHEN c.goal_sql IS NOT NULL THEN ` + nextReadingSQL + ` END
	FROM drumbeat.runs r LEFT JOIN drumbeat.campaigns c ON c.id = r.campaign_id, (SELECT $4::timestamptz AS soonest) s WHERE r.id = $1`

const testsSentSQL = `
	UPDATE drumbeat.experiments x SET tested_at = $1, undecided = r.state <> 'cancelled' AND NOT r.pruned FROM drumbeat.runs r
	WHERE x.run_id = ANY (ARRAY(SELECT run_id FROM drumbeat.experiments WHERE undecided FOR NO KEY UPDATE SKIP LOCKED)) AND r.id = x.run_id AND (r.state = 'cancelled' OR r.pruned OR x.tested_at > $1::timestamptz + interval '1 second'
		OR x.tested_at IS NULL AND (r.state = 'done' OR r.state = 'sending' AND r.canary IS NULL AND ` + sampleSentSQL + `))`

// A resume or a redrive asks for a new count.
const endedTestsSQL = `
	SELECT r.id, r.campaign, r.lane, ` + clause.Measure + `, r.state = 'sending' AND x.holds_rest, x.asked, since, coalesce(x.goal_read_at >= since, false), coalesce(x.goal_error, '')
	FROM drumbeat.experiments x JOIN drumbeat.runs r ON r.id = x.run_id JOIN drumbeat.campaigns c ON c.id = r.campaign_id,
		greatest(x.tested_at + c.test_wait, least(r.steered_at, $1)) since
	WHERE x.undecided AND x.tested_at + c.test_wait <= $1 AND r.state IN ('sending', 'done') AND $2::bigint IN (0, r.id) ORDER BY r.id FOR NO KEY UPDATE OF x SKIP LOCKED`

type endedTest struct {
	Run
	By experiment.Measure
	// HoldsRest means that people wait for the choice, and Asked that a person has been told that nothing was counted.
	HoldsRest, Asked bool
	// GoalRead means that goal_sql has been read since the test ended, or has failed with GoalError.
	EndedAt   time.Time
	GoalRead  bool
	GoalError string
}

// EndTests chooses a variant for each run whose test has had its wait.
func (l Experiments) EndTests(ctx context.Context) error {
	now := l.now()
	err := cmp.Or(exec(ctx, l.pool, testsSentSQL, now, afterCanary), query[endedTest](ctx, l.pool, endedTestsSQL, now, 0).each(func(due endedTest) error {
		return l.runs().withRun(ctx, due.Run, func(tx pgx.Tx, _ lockedRun) error {
			// Read again, now that no other tick can act on it.
			return query[endedTest](ctx, tx, endedTestsSQL, now, due.ID).each(func(t endedTest) error { return l.judge(ctx, tx, t) })
		})
	}))
	return wrap(err, "end the tests of variants")
}

func (l Experiments) judge(ctx context.Context, tx pgx.Tx, t endedTest) error {
	if t.By == experiment.ByGoal && !t.GoalRead {
		if l.now().Sub(t.EndedAt) < longestWaitForGoal {
			// A reading that has failed keeps its wait for the retry.
			return exec(ctx, tx, `UPDATE drumbeat.experiments SET goal_due_at = $2 WHERE run_id = $1 AND goal_failures = 0 AND (goal_due_at <= $2) IS NOT TRUE`, t.ID, l.now())
		}
		t.GoalError = "no reading of goal_sql has ended in an hour"
	}
	groups := query[experiment.Group](ctx, tx, clause.Groups, []int64{t.ID})
	if groups.err != nil {
		return groups.err
	}
	choice, counted := experiment.Groups(groups.all).Choose(t.By)
	figures := experiment.Groups(groups.all).Variants().Lines(t.By)
	switch unread := t.By == experiment.ByGoal && t.GoalError != ""; {
	case unread && t.HoldsRest:
		return l.runs().pause(ctx, tx, t.Run, CauseNoWinner, t.experimentNotice().GoalUnread(t.GoalError))
	case unread:
		choice, figures = experiment.Choice{Variant: groups.all[0].Name, Why: "its conversions could not be counted, so there is no winner"}, nil
	case !counted && t.HoldsRest && !t.Asked:
		return cmp.Or(exec(ctx, tx, `UPDATE drumbeat.experiments SET asked = true WHERE run_id = $1`, t.ID),
			l.runs().pause(ctx, tx, t.Run, CauseNoWinner, t.experimentNotice().NothingCounted(t.By)))
	}
	rest, err := l.choose(ctx, tx, t.Run, choice)
	if err != nil {
		return err
	}
	return cmp.Or(l.note(ctx, tx, t.Run, variantChosen, nil, strings.Join(append([]string{choice.Why}, figures...), "; ")),
		l.tell(ctx, tx, t.experimentNotice().Chosen(choice, figures, rest)))
}

// variantChosen is the entry in the timeline.
const variantChosen = "variant chosen"

// The rest wait on for a canary that has not passed.
const chooseSQL = `
	WITH decided AS (
		UPDATE drumbeat.experiments SET undecided = false, winner = CASE WHEN $3 THEN $2 END, verdict = $4 WHERE run_id = $1
	), rest AS (
		UPDATE drumbeat.batches b SET variant = CASE variant WHEN '' THEN $2 ELSE variant END,
			reason = CASE WHEN r.canary IS NOT NULL THEN 'canary' END, not_before = CASE WHEN r.canary IS NOT NULL THEN $5::timestamptz ELSE 'epoch' END
		FROM drumbeat.runs r WHERE r.id = $1 AND b.run_id = $1 AND b.state = 'waiting' AND b.reason = 'test_wait' RETURNING size, variant)
	SELECT coalesce(sum(size), 0) FROM rest WHERE variant = $2`

// choose ends a locked run's test, and returns how many more are to get the variant.
func (l Experiments) choose(ctx context.Context, tx pgx.Tx, run Run, c experiment.Choice) (rest int64, err error) {
	err = tx.QueryRow(ctx, chooseSQL, run.ID, c.Variant, c.Won, c.Why, afterCanary).Scan(&rest)
	if err != nil || rest == 0 {
		return 0, err
	}
	return rest, l.runs().passMissedWaves(ctx, tx, run)
}

// ErrNoTest means that a run has no choice of variant left to make.
var ErrNoTest = errors.New("there is no winner to choose")

// ChooseWinner ends a run's test with a person's choice, and lifts a pause that waited for one. It returns how many more are to get the variant.
func (l Runs) ChooseWinner(ctx context.Context, run Run, variant string) (rest int64, err error) {
	if err := l.checkDeployment(ctx); err != nil {
		return 0, err
	}
	err = l.withRun(ctx, run, func(tx pgx.Tx, r lockedRun) error {
		var variants []string
		var undecided bool
		var verdict string
		err := tx.QueryRow(ctx, `SELECT array_remove(variants, $2), undecided, coalesce(verdict, '') FROM drumbeat.experiments WHERE run_id = $1`,
			run.ID, message.Holdout).Scan(&variants, &undecided, &verdict)
		switch {
		case noRowsAs(nil, err) != nil:
			return err
		case r.state == RunExtracting:
			return fmt.Errorf("%w yet, since run %d is still reading its audience; try again once it is sending", ErrNoTest, run.ID)
		case verdict != "":
			return fmt.Errorf("%w, since the test of run %d has ended: %s", ErrNoTest, run.ID, verdict)
		case !undecided || r.state == RunCancelled:
			return fmt.Errorf("%w, since run %d has no test of variants under way", ErrNoTest, run.ID)
		case !slices.Contains(variants, variant):
			return fmt.Errorf("run %d has no variant %.60q; choose one of: %s", run.ID, variant, strings.Join(variants, ", "))
		}
		choice := experiment.Choice{Variant: variant, Won: true, Why: "a person chose " + variant}
		if rest, err = (Experiments{l.shared}).choose(ctx, tx, run, choice); err != nil {
			return err
		}
		return cmp.Or(l.noteAction(ctx, tx, run, variantChosen, variant+", by drumbeat winner", variant),
			l.tell(ctx, tx, run.experimentNotice().Chosen(choice, nil, rest)), l.lift(ctx, tx, run, CauseNoWinner, "a variant has been chosen"))
	})
	return rest, err
}

func (r Run) experimentNotice() notice.Experiment { return notice.Experiment{Run: r.notice()} }
