package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
)

// Sequences starts the runs of steps. A trigger gives each step a follow-up for every batch that is sent in the campaign
// which it follows, and the snapshot of one of its runs takes that once it is due.
type Sequences struct{ *shared }

// stepsSQL is each campaign, c, that is a step or was one at the last tick, and its row of drumbeat.steps, s, if it has one.
const stepsSQL = `(SELECT id FROM drumbeat.campaigns WHERE follows IS NOT NULL UNION SELECT campaign_id FROM drumbeat.steps WHERE followed_id IS NOT NULL) known
	JOIN drumbeat.campaigns c USING (id) LEFT JOIN drumbeat.steps s ON s.campaign_id = c.id`

// Behind a long run someone is always due, so after a burst a step starts one run a minute.
const mayStartSQL = clause.StepIsDue + ` AND (
	SELECT count(*) < 10 OR max(scheduled_for) <= $1::timestamptz - interval '1 minute' FROM drumbeat.runs
	WHERE campaign_id = c.id AND scheduled_for BETWEEN $1::timestamptz - interval '10 minutes' AND $1::timestamptz + interval '1 second')`

const allStepsSQL = `SELECT c.id, c.channel, ` + clause.StepHasChanged + ` FROM ` + stepsSQL

const stepsToAdvanceSQL = allStepsSQL + ` WHERE ` + clause.StepHasChanged + ` OR ` + mayStartSQL + ` ORDER BY c.id`

type stepToAdvance struct {
	CampaignID int64
	Lane       string
	Changed    bool
}

// Advance takes up the steps that are new or edited, starts those that have people due, and posts the daily reports.
func (l Sequences) Advance(ctx context.Context) error {
	steps := query[stepToAdvance](ctx, l.pool, stepsToAdvanceSQL, l.now())
	errs := []error{steps.err}
	for _, step := range steps.all {
		if step.Changed {
			errs = append(errs, l.lanes().withAllLanes(ctx, func(tx pgx.Tx) error { return l.takeUp(ctx, tx, step.CampaignID) }))
		}
		errs = append(errs, l.lanes().withLane(ctx, step.Lane, func(tx pgx.Tx, _ Lane) error { return l.startIf(ctx, tx, step.CampaignID, mayStartSQL) }))
	}
	return wrap(errors.Join(append(errs, l.postReports(ctx))...), "advance the sequences")
}

// A campaign that is being renamed or deleted is left to the next tick, so that the lanes do not wait for it.
const lockCampaignSQL = `SELECT FROM drumbeat.campaigns WHERE id = $1 FOR KEY SHARE SKIP LOCKED`

// A step that was deleted hands its row and its runs on to the next of its name.
const adoptStepSQL = `
	WITH adopted AS (
		UPDATE drumbeat.steps SET campaign_id = $1, active = false
		WHERE id = (SELECT max(id) FROM drumbeat.steps WHERE campaign_id IS NULL AND campaign = (SELECT name FROM drumbeat.campaigns WHERE id = $1))
			AND NOT EXISTS (SELECT FROM drumbeat.steps WHERE campaign_id = $1)
		RETURNING campaign)
	UPDATE drumbeat.runs SET campaign_id = $1 WHERE campaign_id IS NULL AND campaign = (TABLE adopted) AND definition ? 'follows'`

const updateStepSQL = `
	WITH dropped AS (
		DELETE FROM drumbeat.follow_ups f USING drumbeat.campaigns c JOIN drumbeat.steps s ON s.campaign_id = c.id
		WHERE c.id = $2 AND f.step_id = s.id AND NOT f.taken AND (
			NOT s.active AND f.reached_at + drumbeat.exactly(c.follow_after) < $1::timestamptz - ` + clause.CatchUp + `
			OR NOT EXISTS (SELECT FROM drumbeat.runs r WHERE r.id = f.run_id AND ` + clause.RunIsFollowed + `)))
	INSERT INTO drumbeat.steps (campaign_id, campaign, followed_id, follow_after, active, created_at)
	SELECT id, name, (SELECT id FROM drumbeat.campaigns WHERE name = c.follows), follow_after, ` + clause.StepIsActive + `, created_at
	FROM drumbeat.campaigns c WHERE id = $2 ON CONFLICT (campaign_id) WHERE campaign_id IS NOT NULL
	DO UPDATE SET (campaign, followed_id, follow_after, active) = (excluded.campaign, excluded.followed_id, excluded.follow_after, excluded.active)`

// An answer is recorded without the lane's lock. One that this has waited for is seen by the next statement, and a later one sees the step.
const awaitAnswersSQL = `SELECT FROM drumbeat.batches WHERE due_at IS NOT NULL AND state = 'sending' FOR SHARE`

// listSQL gives the step $2 the follow-ups that it lacks, of those who are due at since or later, and counts their people.
func listSQL(since string) string {
	return `WITH listed AS (
		INSERT INTO drumbeat.follow_ups (step_id, batch_id, run_id, reached_at, people)
		SELECT s.id, b.* FROM drumbeat.campaigns c JOIN drumbeat.steps s ON s.campaign_id = c.id, LATERAL (` + clause.Unlisted(since) + `) b WHERE c.id = $2
		ON CONFLICT DO NOTHING RETURNING people)
	SELECT coalesce(sum(people), 0) FROM listed`
}

// takeUp brings a step's row and its follow-ups into line with its campaign. All the lanes must be locked.
func (l Sequences) takeUp(ctx context.Context, tx pgx.Tx, campaignID int64) error {
	if err := tx.QueryRow(ctx, lockCampaignSQL, campaignID).Scan(); err != nil {
		return noRowsAs(nil, err)
	}
	now := l.now()
	return cmp.Or(
		exec(ctx, tx, adoptStepSQL, campaignID),
		exec(ctx, tx, updateStepSQL, now, campaignID),
		exec(ctx, tx, awaitAnswersSQL),
		exec(ctx, tx, listSQL(clause.StepBegins), now, campaignID))
}

// A step's own pace goes on from its last run.
const inheritPaceSQL = `
	UPDATE drumbeat.runs r SET (paced_at, paced_size) = (last.paced_at, last.paced_size)
	FROM (SELECT paced_at, paced_size FROM drumbeat.runs WHERE campaign_id = $2 AND id <> $1 ORDER BY scheduled_for DESC LIMIT 1) last WHERE r.id = $1`

// startIf starts a step that meets a condition. Its lane must be locked.
func (l Sequences) startIf(ctx context.Context, tx pgx.Tx, campaignID int64, condition string) error {
	now := l.now()
	var run Run
	err := tx.QueryRow(ctx, `SELECT c.name, c.channel FROM drumbeat.campaigns c JOIN drumbeat.steps s ON s.campaign_id = c.id
		WHERE c.id = $2 AND `+condition+` FOR KEY SHARE OF c SKIP LOCKED`, now, campaignID).Scan(&run.Campaign, &run.Lane)
	if err != nil {
		return noRowsAs(nil, err)
	}
	if run.ID, err = insertRunNow(ctx, tx, campaignID, now); err != nil {
		return err
	}
	return cmp.Or(exec(ctx, tx, inheritPaceSQL, run.ID, campaignID), l.runs().brakeStep(ctx, tx, run))
}

// startAll is for a ledger that may be a restored one, so that whoever came due meanwhile is in a run that can be paused.
func (l Sequences) startAll(ctx context.Context, tx pgx.Tx) error {
	const inNoRun = clause.StepHasDue + ` AND NOT EXISTS (SELECT FROM drumbeat.runs WHERE campaign_id = c.id AND finished_at IS NULL AND audience IS NULL)`
	return query[stepToAdvance](ctx, tx, allStepsSQL+` ORDER BY c.id`, l.now()).each(func(step stepToAdvance) error {
		if step.Changed {
			if err := l.takeUp(ctx, tx, step.CampaignID); err != nil {
				return err
			}
		}
		return l.startIf(ctx, tx, step.CampaignID, inNoRun)
	})
}

// IncludePast has a step sent to those whose time came too long ago for it to go by itself, and returns how many they are.
func (l Sequences) IncludePast(ctx context.Context, campaign string) (people int64, err error) {
	if err := l.checkDeployment(ctx); err != nil {
		return 0, err
	}
	var id int64
	var isStep, active bool
	err = l.pool.QueryRow(ctx, `SELECT id, follows IS NOT NULL, `+clause.StepIsActive+` FROM drumbeat.campaigns c WHERE name = $2`, l.now(), campaign).Scan(&id, &isStep, &active)
	switch {
	case err != nil:
		return 0, noRowsAs(NoSuchCampaign(campaign), err)
	case !isStep:
		return 0, fmt.Errorf("campaign %q follows no other, so it has no past to send to; leave out --past", campaign)
	case !active:
		return 0, fmt.Errorf("campaign %q is disabled or past its expires_at; change that first", campaign)
	}
	if err := l.lanes().withAllLanes(ctx, func(tx pgx.Tx) error { return l.takeUp(ctx, tx, id) }); err != nil {
		return 0, err
	}
	err = l.pool.QueryRow(ctx, listSQL(`$1::timestamptz`), time.Unix(0, 0), id).Scan(&people)
	return people, err
}

func errStartsByItself(campaign, follows string) error {
	return fmt.Errorf("campaign %q follows %q, and starts by itself whenever someone is due; "+
		"to send it also to those whose time came before it was added, run: drumbeat start --past %s", campaign, follows, words.Argument(campaign))
}

// stillFollowedSQL holds for a run, r, whose people a step may yet be sent to after $2.
const stillFollowedSQL = `EXISTS (
	SELECT FROM drumbeat.follow_ups f JOIN drumbeat.steps s ON s.id = f.step_id WHERE f.run_id = r.id AND NOT f.taken
		AND (s.active AND s.campaign_id IS NOT NULL OR f.reached_at + drumbeat.exactly(s.follow_after) >= $2::timestamptz - ` + clause.CatchUp + `))`

const dropDueSQL = `
	WITH dropped AS (
		UPDATE drumbeat.follow_ups f SET taken = true
		FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id JOIN drumbeat.steps s ON s.campaign_id = c.id
		WHERE r.id = $2 AND r.audience IS NULL AND ` + clause.FollowUpIsDue + ` RETURNING people)
	SELECT coalesce(sum(people), 0) FROM dropped`

// dropDue is for a run that has been cancelled. Were it a step's with no snapshot yet, the next tick would start another for the same people.
func (l Sequences) dropDue(ctx context.Context, tx pgx.Tx, run Run) error {
	var people int64
	if err := tx.QueryRow(ctx, dropDueSQL, l.now(), run.ID).Scan(&people); err != nil || people == 0 {
		return err
	}
	return exec(ctx, tx, `UPDATE drumbeat.runs SET detail = $2 WHERE id = $1`, run.ID, "the step is not sent to the "+words.People(people)+" who were due")
}
