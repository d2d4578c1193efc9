package clause

// CatchUp is how late a step is still sent after it has been disabled, or has followed another campaign.
const CatchUp = `interval '168 hours'`

// StepIsActive holds for a step, c, that may start a run at $1.
const StepIsActive = `(c.enabled AND (c.expires_at > $1) IS NOT FALSE)`

// StepHasChanged holds for a campaign, c, whose row of drumbeat.steps, s, is out of date at $1, or missing.
const StepHasChanged = `(s.campaign, s.followed_id, s.follow_after, s.active) IS DISTINCT FROM
	(c.name, (SELECT id FROM drumbeat.campaigns WHERE name = c.follows), c.follow_after, ` + StepIsActive + `)`

// FollowUpIsDue holds for a follow-up, f, that its step, c and s, is to take at $1.
const FollowUpIsDue = `f.step_id = s.id AND NOT f.taken AND f.reached_at <= $1::timestamptz - drumbeat.exactly(c.follow_after)`

// StepHasDue holds for a step, c and s, that has people due at $1.
const StepHasDue = `s.active AND (SELECT true FROM drumbeat.follow_ups f WHERE ` + FollowUpIsDue + ` ORDER BY f.reached_at LIMIT 1) AND NOT ` + StepHasChanged

// StepIsDue holds for such a step that has no run that they should wait for.
// A run whose own people are still in line makes later ones gather, so a slow lane gets few runs.
const StepIsDue = StepHasDue + ` AND NOT EXISTS (
		SELECT FROM drumbeat.runs r WHERE r.campaign_id = c.id AND r.finished_at IS NULL AND (r.state IN ('extracting', 'paused') OR r.canary IS NOT NULL
			OR EXISTS (SELECT FROM drumbeat.batches WHERE run_id = r.id AND state = 'waiting' AND reason IS NULL)))`

// StepBegins is the earliest time at which anyone may have been due for a step, c and s, that is taken up at $1.
const StepBegins = `greatest(least(s.created_at, c.created_at, $1), $1::timestamptz - ` + CatchUp + `)`

// Unlisted selects the sent batches that a step, c and s, has no follow-up of, and whose people are due for it at since or later.
func Unlisted(since string) string {
	return `SELECT b.id AS batch_id, b.run_id, greatest(b.called_at, b.closed_at) AS reached_at, b.size AS people
		FROM (SELECT ` + since + ` - drumbeat.exactly(c.follow_after) AS at) earliest, drumbeat.runs r JOIN drumbeat.batches b ON b.run_id = r.id
		WHERE ` + RunIsFollowed + ` AND coalesce(r.finished_at, 'infinity') >= earliest.at
			AND b.state = 'sent' AND b.size > 0 AND greatest(b.called_at, b.closed_at) >= earliest.at
			AND NOT EXISTS (SELECT FROM drumbeat.follow_ups WHERE batch_id = b.id AND step_id = s.id)`
}

// RunIsFollowed holds for a run, r, that still has its people, of the campaign that c follows or of a deleted one of that name.
const RunIsFollowed = `(r.campaign_id = (SELECT id FROM drumbeat.campaigns WHERE name = c.follows) OR r.campaign_id IS NULL AND r.campaign = c.follows) AND NOT r.pruned`

// ComingFollowUps selects those that a step, c and s, has yet to take, with any that the next tick after $1 will add.
var ComingFollowUps = `SELECT batch_id, run_id, reached_at, people FROM drumbeat.follow_ups f WHERE f.step_id = s.id AND NOT f.taken
	UNION ALL SELECT * FROM (` + Unlisted(StepBegins) + `) new WHERE ` + StepHasChanged

// FirstCampaign is the name of the campaign that begins the sequence of c.
const FirstCampaign = `coalesce((SELECT name FROM drumbeat.followed_by(c) WHERE follows IS NULL), c.name)`
