package clause

// OfCampaign matches the runs, r, of a campaign, also after a rename or a delete. name is an SQL expression.
func OfCampaign(name string) string {
	return `(r.campaign = ` + name + ` OR r.campaign_id = (SELECT id FROM drumbeat.campaigns WHERE name = ` + name + `))`
}

// Busy holds if at $1 a run is due, extracting or sending, or a goal is to be read. name is an SQL expression
// for the one campaign to ask about, or for an empty text to ask about all.
func Busy(name string) string {
	named := name + ` IN ('', c.name)`
	return `(EXISTS (SELECT FROM drumbeat.schedules s JOIN drumbeat.campaigns c ON c.id = s.campaign_id WHERE due_at <= $1 AND ` + named + `)
		OR EXISTS (SELECT FROM drumbeat.runs r WHERE finished_at IS NULL AND state <> 'paused' AND (` + name + ` = '' OR ` + OfCampaign(name) + `))
		OR EXISTS (SELECT FROM drumbeat.campaigns c LEFT JOIN drumbeat.steps s ON s.campaign_id = c.id
			WHERE c.follows IS NOT NULL AND ` + named + ` AND (` + StepHasChanged + ` OR ` + StepIsDue + `))
		OR EXISTS (SELECT FROM ` + DueGoals + ` WHERE ` + named + `))`
}
