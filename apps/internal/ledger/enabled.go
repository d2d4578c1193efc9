package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
)

// A run that has expired is let finish, whether or not its campaign is enabled.
const disabledSQL = `
	UPDATE drumbeat.runs r SET state = 'paused', disabled = true,
		detail = CASE WHEN campaign_id IS NULL THEN 'its campaign was deleted' ELSE 'its campaign has enabled = false' END
	WHERE finished_at IS NULL AND state IN ('extracting', 'sending') AND lane = $1 AND NOT EXISTS (
		SELECT FROM drumbeat.campaigns c WHERE c.id = r.campaign_id AND (c.enabled OR c.expires_at <= $2 AND r.audience IS NOT NULL))
	RETURNING id, campaign, lane, detail`

// A run whose audience was edited meanwhile stays paused, for a person to decide.
const enabledSQL = `
	WITH enabled AS (
		SELECT r.id, ` + otherAudienceSQL + ` AS stays FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id
		WHERE r.finished_at IS NULL AND r.state = 'paused' AND r.disabled AND r.lane = $1 AND c.enabled
	), staying AS (
		UPDATE drumbeat.runs SET disabled = false, detail = 'its audience was edited while its campaign was disabled'
		WHERE id IN (SELECT id FROM enabled WHERE stays)
	), resumed AS (
		UPDATE drumbeat.runs r SET ` + resumeSQL + ` FROM drumbeat.campaigns c
		WHERE r.id IN (SELECT id FROM enabled WHERE NOT stays) AND c.id = r.campaign_id)
	SELECT id, campaign, lane, stays FROM enabled JOIN drumbeat.runs USING (id)`

// followCampaigns pauses and resumes runs as their campaigns are disabled and enabled.
func (l *Ledger) followCampaigns(ctx context.Context, tx pgx.Tx, lane string) error {
	paused, err := collect[struct {
		Run
		Detail string
	}](tx.Query(ctx, disabledSQL, lane, l.Clock.Now()))
	for i := 0; err == nil && i < len(paused); i++ {
		run, why := paused[i].Run, paused[i].Detail
		err = l.tellOfPause(ctx, tx, run, why, disabledNotice(run, why))
	}
	if err != nil {
		return err
	}
	enabled, err := collect[struct {
		Run
		Stays bool
	}](tx.Query(ctx, enabledSQL, lane))
	for i := 0; err == nil && i < len(enabled); i++ {
		if run := enabled[i].Run; enabled[i].Stays {
			err = outbox.Add(ctx, tx, outbox.ToSlack, otherAudienceNotice(run)+l.link(RunPage(run.ID)))
		} else {
			err = l.noteResumed(ctx, tx, run, "its campaign has enabled = true")
		}
	}
	return err
}
