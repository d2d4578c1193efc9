package report

import (
	"context"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
)

// Stage is one campaign of a sequence, with the sums of all its runs.
type Stage struct {
	Campaign, Channel string
	// Depth is 0 for the first campaign, whose next three fields are empty.
	Depth             int
	Follows, FollowIf string
	After             time.Duration
	// Active means that it is enabled, and has not expired.
	Active                    bool
	TracksOpens, TracksClicks bool
	// Waiting counts those who are not in one of its runs yet, the first of whom is due at NextAt.
	Waiting int64
	NextAt  *time.Time

	Runs, Sent, Skipped, Failed, Unknown, Pending, Opened, Clicked int64
}

var stagesSQL = `
	WITH RECURSIVE tree (name, path) AS (
		SELECT first, ARRAY[]::text[] FROM (SELECT ` + clause.FirstCampaign + ` AS first FROM drumbeat.campaigns c WHERE name = $2) f
		WHERE EXISTS (SELECT FROM drumbeat.campaigns WHERE follows = first)
		UNION ALL
		SELECT c.name, path || (lpad(extract(epoch FROM drumbeat.exactly(c.follow_after))::bigint::text, 10, '0') || c.name)
		FROM tree JOIN drumbeat.campaigns c ON c.follows = tree.name)
	SELECT c.name, c.channel, cardinality(path), coalesce(c.follows, ''), coalesce(c.follow_if, ''), drumbeat.exactly(c.follow_after), ` + clause.StepIsActive + `,
		c.track_opens IS TRUE, c.track_clicks IS TRUE, waiting.*, runs.*, events.*
	FROM tree JOIN drumbeat.campaigns c USING (name) LEFT JOIN drumbeat.steps s ON s.campaign_id = c.id, LATERAL (
		SELECT coalesce(sum(people), 0), min(reached_at) + drumbeat.exactly(c.follow_after) FROM (` + clause.ComingFollowUps + `) f) waiting, LATERAL (
		SELECT count(*) FILTER (WHERE r.audience > 0), coalesce(sum(coalesce(t.sent, r.sent)), 0)::bigint, coalesce(sum(coalesce(t.skipped, r.skipped)), 0)::bigint,
			coalesce(sum(coalesce(t.failed, r.failed)), 0)::bigint, coalesce(sum(coalesce(t.unknown, r.unknown)), 0)::bigint, coalesce(sum(t.pending), 0)::bigint
		FROM drumbeat.runs r LEFT JOIN LATERAL (SELECT * FROM drumbeat.tally(r.id) WHERE r.finished_at IS NULL OFFSET 0) t ON true WHERE r.campaign_id = c.id) runs, LATERAL (
		SELECT coalesce(sum(people) FILTER (WHERE fate = 6), 0)::bigint, coalesce(sum(people) FILTER (WHERE fate = 7), 0)::bigint
		FROM drumbeat.fate_counts JOIN drumbeat.runs r ON r.id = run_id WHERE r.campaign_id = c.id) events
	ORDER BY path COLLATE "C"`

// Of returns the whole sequence that a campaign is in, each stage before those that follow it. It is empty if the campaign is in none.
func (r Sequences) Of(ctx context.Context, campaign string) ([]Stage, error) {
	return collect[Stage](ctx, r.pool, stagesSQL, r.clock.Now(), campaign)
}

// LeftOut counts those whom a step is not sent to unasked, because their time came too long ago.
func (r Sequences) LeftOut(ctx context.Context, step string) (people int64, err error) {
	counts, err := collect[struct{ People int64 }](ctx, r.pool, `
		SELECT coalesce(sum(people), 0) FROM drumbeat.campaigns c LEFT JOIN drumbeat.steps s ON s.campaign_id = c.id,
			LATERAL (`+clause.Unlisted(`timestamptz 'epoch'`)+`) b
		WHERE c.name = $2 AND NOT (`+clause.StepHasChanged+` AND reached_at + drumbeat.exactly(c.follow_after) >= `+clause.StepBegins+`)`, r.clock.Now(), step)
	if err != nil {
		return 0, err
	}
	return counts[0].People, nil
}

// Coming is a message that one person may yet get. Consent and the other rules are judged when it is sent.
type Coming struct {
	UserID, Campaign string
	// NotBefore is nil if that is not known, as behind a canary.
	NotBefore *time.Time
	// Reason is why it waits, if they are pending in one of its runs. Otherwise it is a step, which comes after Follows.
	Reason, Follows, FollowIf string
	// Active is as for a Stage.
	Active bool
}

var comingSQL = `
	WITH RECURSIVE own AS MATERIALIZED (
		SELECT id, run_id, state, reason, not_before FROM drumbeat.batches
		WHERE (SELECT drumbeat.sort_key($2)) COLLATE "C" BETWEEN low_id AND high_id AND state IN ('waiting', 'queued', 'sending', 'sent')
			AND CASE WHEN (SELECT drumbeat.bloom_bits(hashtextextended($2, 0))) & (~id_bloom[(SELECT drumbeat.bloom_word(hashtextextended($2, 0)))]) <> 0 THEN false
				ELSE $2 = ANY (user_ids) AND $2 <> ALL (skipped_ids) END
	), coming (name, at, reason) AS (
		SELECT c.name, CASE WHEN own.reason IN ('canary', 'test_wait') THEN NULL ELSE greatest(not_before, $1) END,
			CASE WHEN r.state = 'paused' THEN 'paused' ELSE coalesce(own.reason, 'waiting') END
		FROM own JOIN drumbeat.runs r ON r.id = own.run_id JOIN drumbeat.campaigns c ON c.id = r.campaign_id WHERE own.state <> 'sent'
		UNION ALL
		SELECT c.name, greatest(f.reached_at + drumbeat.exactly(c.follow_after), $1), ''
		FROM drumbeat.campaigns c LEFT JOIN drumbeat.steps s ON s.campaign_id = c.id, LATERAL (` + clause.ComingFollowUps + `) f
		WHERE c.follows IS NOT NULL AND f.batch_id = ANY (ARRAY(SELECT id FROM own))
		UNION ALL
		SELECT c.name, at + drumbeat.exactly(c.follow_after), '' FROM coming JOIN drumbeat.campaigns c ON c.follows = coming.name)
	SELECT $2::text, name, at, reason, CASE WHEN reason = '' THEN c.follows ELSE '' END, CASE WHEN reason = '' THEN coalesce(c.follow_if, '') ELSE '' END, ` + clause.StepIsActive + `
	FROM coming JOIN drumbeat.campaigns c USING (name) WHERE (at >= c.expires_at) IS NOT TRUE ORDER BY at, name LIMIT 100`

// Coming returns what each of some IDs is pending in, and the steps that are to follow, soonest first.
func (r Sequences) Coming(ctx context.Context, userIDs []string) (all []Coming, err error) {
	for _, id := range userIDs {
		coming, err := collect[Coming](ctx, r.pool, comingSQL, r.clock.Now(), id)
		if err != nil {
			return nil, err
		}
		all = append(all, coming...)
	}
	return all, nil
}
