package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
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

// Run names one occurrence of a campaign.
type Run struct {
	ID       int64
	Campaign string
	Lane     string
}

func (r Run) String() string { return fmt.Sprintf(`Campaign "%s" (run %d)`, r.Campaign, r.ID) }

// Definition is what a run copied from its campaign.
type Definition struct {
	message.Content
	CampaignID  int64  `json:"id"`
	Campaign    string `json:"name"`
	AudienceSQL string `json:"audience_sql"`
	List        string `json:"list"`
	OnlyIf      string `json:"only_if"`
	// OncePer is an interval, as PostgreSQL writes it.
	OncePer     string `json:"once_per"`
	Pace        string `json:"pace"`
	Topic       string `json:"topic"`
	MaxAudience *int64 `json:"max_audience"`
	QuietHours  string `json:"quiet_hours"`
	Timezone    string `json:"timezone"`
	// Canary is how many go first, or 0.
	Canary     int64  `json:"canary"`
	CanaryWait string `json:"canary_wait"`
	CheckLinks bool   `json:"check_links"`
}

// Definition returns a run's definition, and the revision that it is.
func (l *Ledger) Definition(ctx context.Context, runID int64) (definition Definition, revision int, err error) {
	err = l.Pool.QueryRow(ctx, `SELECT definition, revision FROM drumbeat.runs WHERE id = $1`, runID).Scan(&definition, &revision)
	if err != nil {
		return definition, 0, fmt.Errorf("read run %d: %w", runID, err)
	}
	return definition, revision, nil
}

// From returns a run's from_address, or "" if it has none or there is no such run.
func (l *Ledger) From(ctx context.Context, runID int64) (from string, err error) {
	err = l.Pool.QueryRow(ctx, `SELECT coalesce((SELECT definition ->> 'from_address' FROM drumbeat.runs WHERE id = $1), '')`, runID).Scan(&from)
	return from, err
}

// Run returns the run with this ID.
func (l *Ledger) Run(ctx context.Context, id int64) (Run, error) {
	run := Run{ID: id}
	err := l.Pool.QueryRow(ctx, `SELECT campaign, lane FROM drumbeat.runs WHERE id = $1`, id).Scan(&run.Campaign, &run.Lane)
	if errors.Is(err, pgx.ErrNoRows) {
		return run, absent(fmt.Sprintf("there is no run %d; to list them, run: drumbeat status", id))
	}
	return run, err
}

// ofCampaignSQL matches the runs, r, of the campaign named $1, also after a rename or a delete.
const ofCampaignSQL = `(r.campaign = $1 OR r.campaign_id = (SELECT id FROM drumbeat.campaigns WHERE name = $1))`

// CurrentRun returns the campaign's unfinished run, or else the latest that had an audience.
func (l *Ledger) CurrentRun(ctx context.Context, campaign string) (run Run, err error) {
	err = l.Pool.QueryRow(ctx, `SELECT id, campaign, lane FROM drumbeat.runs r WHERE `+ofCampaignSQL+`
		ORDER BY finished_at IS NULL DESC, audience IS NOT NULL DESC, id DESC LIMIT 1`, campaign).Scan(&run.ID, &run.Campaign, &run.Lane)
	if !errors.Is(err, pgx.ErrNoRows) {
		return run, err
	}
	if err := l.requireCampaign(ctx, campaign); err != nil {
		return run, err
	}
	if err := l.StillToStart(ctx, campaign); err != nil {
		return run, fmt.Errorf("campaign %q has not run yet. %w", campaign, err)
	}
	return run, fmt.Errorf("campaign %q has not run yet, and will not start by itself", campaign)
}

// StillToStart is an error that says how to keep a campaign from starting by itself, or nil if it will not.
func (l *Ledger) StillToStart(ctx context.Context, campaign string) error {
	upcoming, err := l.Upcoming(ctx, campaign, 1)
	if err != nil || len(upcoming) == 0 || !upcoming[0].Enabled || upcoming[0].Draft {
		return err
	}
	when := "as its cron says"
	if at := upcoming[0].At; at != nil {
		when = "at " + Moment(*at)
	}
	return fmt.Errorf("%s starts %s; to prevent that: %s", Argument(campaign), when, DisableSQL(campaign))
}

func (l *Ledger) requireCampaign(ctx context.Context, name string) error {
	var exists bool
	if err := l.Pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM drumbeat.campaigns WHERE name = $1)`, name).Scan(&exists); err != nil {
		return err
	}
	if !exists {
		return noSuchCampaign(name)
	}
	return nil
}

// Busy reports whether any run is due, extracting or sending.
func (l *Ledger) Busy(ctx context.Context) (bool, error) { return l.CampaignBusy(ctx, "") }

// CampaignBusy is Busy for one campaign or, when campaign is empty, for all.
func (l *Ledger) CampaignBusy(ctx context.Context, campaign string) (busy bool, err error) {
	err = l.Pool.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM drumbeat.schedules
				WHERE due_at <= $2 AND ($1 = '' OR campaign_id = (SELECT id FROM drumbeat.campaigns WHERE name = $1)))
			OR EXISTS (SELECT FROM drumbeat.runs r
				WHERE finished_at IS NULL AND state <> 'paused' AND ($1 = '' OR `+ofCampaignSQL+`))`, campaign, l.Clock.Now()).Scan(&busy)
	return busy, err
}
