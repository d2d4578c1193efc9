package ledger

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
)

// RunState is run_status.state.
type RunState string

// The states of a run.
const (
	RunExtracting RunState = "extracting"
	RunSending    RunState = "sending"
	RunPaused     RunState = "paused"
	RunDone       RunState = "done"
	RunFailed     RunState = "failed"
	RunCancelled  RunState = "cancelled"
	RunMissed     RunState = "missed"
)

// inProgress reports whether a run may still send.
func (s RunState) inProgress() bool { return s == RunExtracting || s == RunSending || s == RunPaused }

// Run names one occurrence of a campaign.
type Run struct {
	ID       int64
	Campaign string
	Lane     string
}

func (r Run) String() string { return r.notice().String() }

func (r Run) notice() notice.Run { return notice.Run{ID: r.ID, Campaign: r.Campaign} }

// runTermsSQL is a definition's LocalFrom and Overlapping.
const runTermsSQL = `coalesce(local_from, scheduled_for), overlaps_from IS NOT NULL`

// Definition returns a run's current one.
func (l Runs) Definition(ctx context.Context, runID int64) (d campaign.Definition, err error) {
	err = l.pool.QueryRow(ctx, `SELECT definition, `+runTermsSQL+` FROM drumbeat.runs WHERE id = $1`, runID).Scan(&d, &d.LocalFrom, &d.Overlapping)
	return d, wrap(err, "read run %d", runID)
}

// Start begins a run of the campaign now, and leaves its schedule as it is.
// Unless again is set, it refuses a one-off campaign that has already mailed anyone,
// before a deletion too, or is still to start by itself. A digest has new content each time.
func (l Runs) Start(ctx context.Context, campaign string, again bool) (runID int64, err error) {
	if err := l.checkDeployment(ctx); err != nil {
		return 0, err
	}
	err = l.inTx(ctx, func(tx pgx.Tx) error {
		runID, err = l.start(ctx, tx, campaign, again)
		return err
	})
	return runID, err
}

func (l Runs) start(ctx context.Context, tx pgx.Tx, campaign string, again bool) (runID int64, err error) {
	now := l.now()
	var (
		id                        int64
		enabled, expired, toStart bool
		mailed                    int64
		follows                   string
	)
	// Locking the schedule shuts out a tick and a second Start.
	err = tx.QueryRow(ctx, `
		SELECT c.id, coalesce(c.follows, ''), c.enabled, coalesce(c.expires_at <= $2, false), c.send_at IS NOT NULL AND s.due_at IS NOT NULL
				AND NOT EXISTS (SELECT FROM drumbeat.runs WHERE campaign_id = c.id AND scheduled_for = c.send_at),
			CASE WHEN c.cron IS NULL AND c.source IS NULL THEN `+mailedSQL+` ELSE 0 END
		FROM drumbeat.campaigns c JOIN drumbeat.schedules s ON s.campaign_id = c.id
		WHERE c.name = $1 FOR UPDATE OF s`, campaign, now).Scan(&id, &follows, &enabled, &expired, &toStart, &mailed)
	if err != nil {
		return 0, noRowsAs(NoSuchCampaign(campaign), err)
	}
	previous, err := blockingRun(ctx, tx, id)
	switch {
	case err != nil:
		return 0, err
	case follows != "":
		return 0, errStartsByItself(campaign, follows)
	case !enabled:
		return 0, fmt.Errorf("campaign %q is disabled; set enabled = true first", campaign)
	case expired:
		return 0, errExpired(campaign)
	case previous != 0:
		return 0, fmt.Errorf("run %d of campaign %q has not finished; wait for it, or run: drumbeat cancel --run %[1]d", previous, campaign)
	case toStart && !again:
		return 0, fmt.Errorf("campaign %q will start by itself at its send_at, so this would mail everyone twice; "+
			"set send_at = NULL first, or add --again", campaign)
	case mailed > 0 && !again:
		return 0, fmt.Errorf("campaign %q has already mailed %s; to mail its whole audience again, add --again", campaign, words.People(mailed))
	}
	runID, err = insertRunNow(ctx, tx, id, now)
	return runID, cmp.Or(err, exec(ctx, tx, `UPDATE drumbeat.runs SET steered_at = $2 WHERE id = $1`, runID, now))
}

func errExpired(campaign string) error {
	return fmt.Errorf("campaign %q is past its expires_at, so everyone would be skipped; move or clear it first", campaign)
}

// NoSuchCampaign is the ErrNotFound of a campaign.
func NoSuchCampaign(name string) error {
	return NotFound(fmt.Sprintf("there is no campaign named %q; to list them, run: drumbeat status", name))
}
