package operate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/schedule"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

const cronTimesShown = 5

// Timing is when a campaign would run, and how fast.
type Timing struct {
	// Starts is empty for a campaign that starts only by a command.
	Starts []time.Time
	Zone   *time.Location
	// Pace is the slower of the lane's and the campaign's.
	Pace pace.Pace

	now       time.Time
	expiresAt *time.Time
	warnings  []string
}

// Timing works it out. Its error is one that would stop the campaign.
func (o *Operator) Timing(ctx context.Context, c report.Campaign) (Timing, error) {
	s := c.Schedule
	lanePace := o.Paces[c.Definition.Channel]
	t := Timing{Zone: time.UTC, Pace: lanePace, now: o.Clock.Now(), expiresAt: s.ExpiresAt}
	if zone, err := time.LoadLocation(strings.TrimSpace(s.Timezone)); err == nil {
		t.Zone = zone
	}
	if c.Definition.Pace != "" {
		own, err := pace.Parse(c.Definition.Pace)
		if err != nil {
			return t, fmt.Errorf("pace: %w", err)
		} else if own.SecondsEach() > t.Pace.SecondsEach() {
			t.Pace = own
		}
	}
	runs, err := o.Report.Runs.Statuses(ctx, s.Campaign, 1)
	if err == nil {
		err = t.findStarts(s, runs)
	}
	if err != nil {
		return t, err
	}
	t.warn(!s.Enabled, "the campaign has enabled = false, so it will not start")
	t.warn(o.HasAllowList, "DRUMBEAT_ALLOW_RECIPIENTS is set here, so everyone else is skipped")
	t.warn(c.OtherAudience, "this plan is not for run %d, which keeps the audience that it started with", c.RunID)
	if source := c.Definition.Source; source != "" {
		trouble, err := o.Crawler.SourceTrouble(ctx, source)
		if err != nil {
			return t, err
		}
		t.warn(trouble != "", "source %q cannot be read: %s", source, trouble)
		t.warn(c.Paused && !c.NoNews, "run %d is paused, and the sample is what a resume sends", c.RunID)
	}
	t.warn(c.NoNews, "source %q has nothing new so far, so the sample's page is made up; a run that finds nothing sends nothing", c.Definition.Source)
	if len(runs) > 0 && s.Cron == nil && c.Definition.Source == "" && runs[0].Sent > 0 {
		t.warn(true, "run %d has already mailed %s, and this plan is for a new run", runs[0].RunID, words.People(runs[0].Sent))
	}
	ahead, err := o.Report.Campaigns.Ahead(ctx, s.CampaignID)
	t.warn(ahead > 0 && !lanePace.Off(), "other runs have %s pending, who could delay this one by up to %s",
		words.People(ahead), words.Elapsed(lanePace.Cost(int(ahead))))
	return t, err
}

func (t *Timing) findStarts(s ledger.Schedule, runs []report.RunStatus) error {
	switch {
	case s.Cron != nil:
		cron, err := campaign.ParseCron(*s.Cron, s.Timezone)
		if err != nil {
			return err
		}
		for at := cron.Next(t.now); len(t.Starts) < cronTimesShown && !at.IsZero() && (s.ExpiresAt == nil || at.Before(*s.ExpiresAt)); at = cron.Next(at) {
			t.Starts = append(t.Starts, at)
		}
	case s.SendAt == nil || slices.ContainsFunc(runs, func(r report.RunStatus) bool { return r.ScheduledFor.Equal(*s.SendAt) }):
	case t.now.Sub(*s.SendAt) > schedule.Lateness:
		t.warn(true, "send_at is over an hour ago, so that start is missed")
	default:
		t.Starts = []time.Time{*s.SendAt}
	}
	return nil
}

func (t *Timing) warn(applies bool, format string, args ...any) {
	if applies {
		t.warnings = append(t.warnings, fmt.Sprintf(format, args...))
	}
}

func (t Timing) start() time.Time {
	if len(t.Starts) > 0 && t.Starts[0].After(t.now) {
		return t.Starts[0]
	}
	return t.now
}

// End is when the first run would end, with the lane to itself.
func (t Timing) End(recipients int64) time.Time { return t.start().Add(t.Pace.Cost(int(recipients))) }

// Warnings lists what may not go as the campaign's author expects.
func (t Timing) Warnings(recipients int64) []string {
	t.warnings = slices.Clip(t.warnings)
	if t.expiresAt != nil && !t.End(recipients).Before(*t.expiresAt) {
		late := recipients
		if left := t.expiresAt.Sub(t.start()); left > 0 {
			late -= int64(t.Pace.Within(left))
		}
		t.warn(late > 0, "expires_at comes before the end, so about %s would be skipped as expired", words.People(late))
	}
	t.warn(len(t.Starts) > 1 && t.End(recipients).After(t.Starts[1]), "a run outlasts the next start, which would be missed")
	return t.warnings
}
