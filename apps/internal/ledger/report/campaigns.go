package report

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/experiment"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Campaign is a campaign as a run that started now would find it.
type Campaign struct {
	Definition           campaign.Definition
	Schedule             ledger.Schedule
	CanaryWait, TestWait time.Duration
	// WinnerBy has its default filled in.
	WinnerBy experiment.Measure
	// RunID is that of its unfinished run, or 0. The rest is about that run.
	RunID                 int64
	Paused, OtherAudience bool
	// NoNews means that its source has nothing new, and so its digest is made up.
	NoNews bool
}

// Find reads the campaign with this name.
func (r Campaigns) Find(ctx context.Context, name string) (Campaign, error) {
	return r.find(ctx, `drumbeat.campaigns`, name)
}

// AsIf reads the campaign that a row, given as JSON, would be once it was stored.
func (r Campaigns) AsIf(ctx context.Context, name string, row []byte) (Campaign, error) {
	return r.find(ctx, `jsonb_populate_record(NULL::drumbeat.campaigns, jsonb_build_object('id', 0, 'created_at', $3::timestamptz) || $2::jsonb)`,
		name, string(row), r.clock.Now())
}

func (r Campaigns) find(ctx context.Context, from, name string, args ...any) (c Campaign, err error) {
	s := &c.Schedule
	err = r.pool.QueryRow(ctx, `
		SELECT drumbeat.definition(c) || `+clause.PreviewDigest+`, c.id, c.name, c.enabled, c.send_at, c.cron, c.timezone, c.expires_at, c.canary_wait, c.test_wait, `+clause.Measure+`,
			coalesce(r.id, 0), coalesce(r.state = 'paused', false), `+clause.OtherAudience+`
		FROM `+from+` c LEFT JOIN drumbeat.runs r ON r.campaign_id = c.id AND r.finished_at IS NULL AND r.state <> 'cancelled'
		WHERE c.name = $1 ORDER BY r.id DESC LIMIT 1`, append([]any{name}, args...)...).
		Scan(&c.Definition, &s.CampaignID, &s.Campaign, &s.Enabled, &s.SendAt, &s.Cron, &s.Timezone, &s.ExpiresAt, &c.CanaryWait, &c.TestWait, &c.WinnerBy,
			&c.RunID, &c.Paused, &c.OtherAudience)
	if errors.Is(err, pgx.ErrNoRows) {
		return c, ledger.NoSuchCampaign(name)
	}
	c.NoNews = c.Definition.Source != "" && len(c.Definition.Digest) == 0
	c.Definition.Content = c.Definition.WithSampleDigest()
	return c, err
}

func (r Campaigns) require(ctx context.Context, name string) error {
	err := r.pool.QueryRow(ctx, `SELECT FROM drumbeat.campaigns WHERE name = $1`, name).Scan()
	if errors.Is(err, pgx.ErrNoRows) {
		return ledger.NoSuchCampaign(name)
	}
	return err
}

// Upcoming is a campaign that has a start to come, or has never run. A step has one while anybody waits for it.
type Upcoming struct {
	Campaign string
	Enabled  bool
	Draft    bool
	// At is nil until a tick has read the schedule.
	At *time.Time
}

// Upcoming lists such campaigns, soonest first: one of them or, when campaign is empty, up to limit.
func (r Campaigns) Upcoming(ctx context.Context, campaign string, limit int) ([]Upcoming, error) {
	return postgres.Collect[Upcoming](r.pool.Query(ctx, `
		SELECT c.name, c.enabled, num_nonnulls(c.send_at, c.cron, c.follows) = 0, coalesce(step.due_at, c.send_at, nullif(s.due_at, 'epoch'))
		FROM drumbeat.campaigns c JOIN drumbeat.schedules s ON s.campaign_id = c.id, LATERAL (
			SELECT min(reached_at) + drumbeat.exactly(c.follow_after) AS due_at FROM drumbeat.follow_ups
			WHERE c.follows IS NOT NULL AND step_id = (SELECT id FROM drumbeat.steps WHERE campaign_id = c.id) AND NOT taken) step
		WHERE ($1 = '' OR c.name = $1) AND (c.cron IS NOT NULL AND s.due_at IS NOT NULL OR step.due_at IS NOT NULL OR c.follows IS NULL AND NOT EXISTS (
			SELECT FROM drumbeat.runs WHERE campaign_id = c.id AND (c.send_at IS NULL OR scheduled_for = c.send_at)))
		ORDER BY 4, 1 LIMIT $2`, campaign, limit))
}

// StillToStart is an error that says how to keep a campaign from starting by itself, or nil if it will not.
func (r Campaigns) StillToStart(ctx context.Context, campaign string) error {
	upcoming, err := r.Upcoming(ctx, campaign, 1)
	if err != nil || len(upcoming) == 0 || !upcoming[0].Enabled || upcoming[0].Draft {
		return err
	}
	when := "as its cron says"
	if at := upcoming[0].At; at != nil {
		when = "at " + words.Moment(*at)
	}
	return fmt.Errorf("%s starts %s; to prevent that: %s", words.Argument(campaign), when, words.HowToDisable(campaign))
}

// Ahead counts the people in other campaigns' runs who would go before, or share the lane with, a run of this one.
func (r Campaigns) Ahead(ctx context.Context, campaignID int64) (people int64, err error) {
	err = r.pool.QueryRow(ctx, `
		SELECT coalesce(sum(t.pending), 0)
		FROM drumbeat.campaigns own, drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id, drumbeat.tally(r.id) t
		WHERE own.id = $1 AND r.finished_at IS NULL AND r.state = 'sending' AND r.lane = own.channel AND c.id <> own.id AND c.priority >= own.priority`,
		campaignID).Scan(&people)
	return people, err
}

// Action is a row of drumbeat.actions.
type Action struct {
	At                        time.Time
	KeyName, Action, Campaign string
	RunID                     int64
	Detail                    string
	// IsCampaign is false if Campaign names a draft or a template, or has been deleted.
	IsCampaign bool
}

// Actions returns a stretch of them, newest first, of one campaign or, when campaign is empty, of all.
func (r Campaigns) Actions(ctx context.Context, campaign string, offset, limit int) ([]Action, error) {
	return postgres.Collect[Action](r.pool.Query(ctx, `SELECT at, key_name, action, campaign, coalesce(run_id, 0), detail,
		(SELECT true FROM drumbeat.campaigns WHERE name = campaign) IS TRUE
		FROM drumbeat.actions WHERE $1 IN ('', campaign) ORDER BY id DESC OFFSET $2 LIMIT $3`, campaign, offset, limit))
}

// Busy reports whether a run is due, extracting or sending, or a goal is to be read: of one campaign or, when campaign is empty, of any.
func (r Campaigns) Busy(ctx context.Context, campaign string) (busy bool, err error) {
	err = r.pool.QueryRow(ctx, `SELECT `+clause.Busy("$2"), r.clock.Now(), campaign).Scan(&busy)
	return busy, err
}
