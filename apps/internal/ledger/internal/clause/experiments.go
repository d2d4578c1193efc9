package clause

// Measure is the experiment.Measure of a campaign, c.
const Measure = `coalesce(c.winner_by, CASE WHEN c.goal_sql IS NOT NULL THEN 'goal' WHEN c.track_clicks THEN 'clicked' ELSE 'opened' END)`

// Compared holds for a batch whose people an experiment compares: those who were sent to, or held out.
const Compared = `(state = 'sent' OR state = 'skipped' AND reason = 'holdout')`

// Groups adds up the runs $1, as rows of experiment.Group.
const Groups = `
	SELECT variant, sum(people)::bigint, sum(CASE WHEN variant <> 'holdout' THEN sent ELSE (
			SELECT coalesce(sum(size), 0) FROM drumbeat.batches WHERE run_id = v.run_id AND variant = 'holdout' AND ` + Compared + `) END)::bigint,
		sum(opened)::bigint, sum(clicked)::bigint, sum(converted)::bigint, bool_or(winner)
	FROM drumbeat.run_variants v WHERE run_id = ANY ($1) GROUP BY variant ORDER BY variant = 'holdout', variant COLLATE "C"`

// DueGoals is the experiments, x, with their runs, r, and campaigns, c, whose goal_sql is to be read at $1.
const DueGoals = `drumbeat.experiments x JOIN drumbeat.runs r ON r.id = x.run_id AND x.goal_due_at <= $1
	JOIN drumbeat.campaigns c ON c.id = r.campaign_id AND c.goal_sql IS NOT NULL`
