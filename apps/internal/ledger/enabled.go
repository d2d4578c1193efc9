package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// outOfStepSQL finds the runs of lane $1 that are not paused as disabled and should be, or are and should not be.
// A run that has expired is let finish, whether or not its campaign is enabled.
const outOfStepSQL = `
	SELECT r.id, r.campaign, r.lane, coalesce(c.enabled, false), c.id IS NULL
	FROM drumbeat.runs r LEFT JOIN drumbeat.campaigns c ON c.id = r.campaign_id
	WHERE r.finished_at IS NULL AND r.lane = $1 AND r.state IN ('extracting', 'sending', 'paused')
		AND CASE WHEN r.state = 'paused' AND (r.disabled OR r.pauses @> '[{"cause": "disabled"}]') THEN c.enabled
			ELSE (c.enabled OR c.expires_at <= $2 AND r.audience IS NOT NULL) IS NOT TRUE END
	ORDER BY r.id`

// followCampaigns pauses and resumes runs as their campaigns are disabled and enabled.
func (l Runs) followCampaigns(ctx context.Context, tx pgx.Tx, lane string) error {
	runs, err := postgres.Collect[struct {
		Run
		Enabled, Deleted bool
	}](tx.Query(ctx, outOfStepSQL, lane, l.now()))
	for i := 0; err == nil && i < len(runs); i++ {
		switch r := runs[i]; {
		case r.Enabled:
			err = l.liftDisabled(ctx, tx, r.Run)
		case r.Deleted:
			err = l.pauseAsDisabled(ctx, tx, r.Run, "its campaign was deleted")
		default:
			err = l.pauseAsDisabled(ctx, tx, r.Run, "its campaign has enabled = false")
		}
	}
	return err
}

func (l Runs) pauseAsDisabled(ctx context.Context, tx pgx.Tx, run Run, why string) error {
	return l.pause(ctx, tx, run, Pause{CauseDisabled, why}, run.notice().Disabled(why))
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
	other, err := hasOtherAudience(ctx, tx, run)
	if err != nil {
		return err
	}
	if other {
		edited := Pause{CauseOtherAudience, "its audience was edited while its campaign was disabled"}
		return errors.Join(setPauses(ctx, tx, r, Pauses{edited}), l.tell(ctx, tx, run.notice().StaysPaused()))
	}
	if err := resume(ctx, tx, r, nil); errors.Is(err, ErrStale) {
		return nil // it has been disabled again
	} else if err != nil {
		return err
	}
	return l.note(ctx, tx, run, "resumed", time.Time{}, "its campaign has enabled = true")
}
