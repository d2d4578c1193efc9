package ledger

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
)

// outOfStepSQL finds the runs of lane $1 whose CauseDisabled does not match their campaign's column enabled.
// A run that has expired is let finish, whether or not its campaign is enabled.
const outOfStepSQL = `
	SELECT r.id, r.campaign, r.lane, coalesce(c.enabled, false), c.id IS NULL
	FROM drumbeat.runs r LEFT JOIN drumbeat.campaigns c ON c.id = r.campaign_id
	WHERE r.finished_at IS NULL AND r.lane = $1 AND r.state IN ('extracting', 'sending', 'paused')
		AND CASE WHEN ` + clause.Pauses + ` @> '[{"cause": "disabled"}]' THEN c.enabled
			ELSE (c.enabled OR c.expires_at <= $2 AND r.audience IS NOT NULL) IS NOT TRUE END
	ORDER BY r.id`

// followCampaigns pauses and resumes runs as their campaigns are disabled and enabled.
func (l Runs) followCampaigns(ctx context.Context, tx pgx.Tx, lane string) error {
	type outOfStep struct {
		Run
		Enabled, Deleted bool
	}
	return query[outOfStep](ctx, tx, outOfStepSQL, lane, l.now()).each(func(r outOfStep) error {
		if r.Enabled {
			return l.liftDisabled(ctx, tx, r.Run)
		}
		return l.pause(ctx, tx, r.Run, CauseDisabled, r.notice().Disabled(r.Deleted))
	})
}

// liftDisabled lifts that cause alone. A run whose audience was edited meanwhile stays paused, for a person to decide.
func (l Runs) liftDisabled(ctx context.Context, tx pgx.Tx, run Run) error {
	r, err := lockRun(ctx, tx, run)
	if err != nil || r.state != RunPaused {
		return err
	}
	if r.pauses.needPerson() {
		return setPauses(ctx, tx, r, r.pauses.without(CauseDisabled))
	}
	if r.otherAudience {
		return cmp.Or(setPauses(ctx, tx, r, Pauses{{CauseOtherAudience, notice.AudienceEdited}}), l.tell(ctx, tx, run.notice().StaysPaused()))
	}
	if err := resume(ctx, tx, r, nil); err != nil {
		return UnlessStale(err) // stale if it has been disabled again
	}
	return l.note(ctx, tx, run, "resumed", nil, "its campaign has enabled = true")
}
