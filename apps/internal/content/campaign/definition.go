package campaign

import (
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// Definition is what a run copied from its campaign.
type Definition struct {
	message.Content
	CampaignID  int64  `json:"id"`
	Campaign    string `json:"name"`
	AudienceSQL string `json:"audience_sql"`
	List        string `json:"list"`
	// Segment, unless it is empty, names the row of drumbeat.segments that AudienceSQL is from.
	Segment string `json:"segment"`
	OnlyIf  string `json:"only_if"`
	// OncePer is an interval, as PostgreSQL writes it.
	OncePer string `json:"once_per"`
	Pace    string `json:"pace"`
	Topic   string `json:"topic"`
	// Accounts is nil unless the campaign or its template names any. A run goes by those of its campaign as it is now.
	Accounts    []string `json:"accounts"`
	MaxAudience *int64   `json:"max_audience"`
	QuietHours  string   `json:"quiet_hours"`
	Timezone    string   `json:"timezone"`
	// Canary is how many go first, or 0.
	Canary     int64  `json:"canary"`
	CanaryWait string `json:"canary_wait"`
	CheckLinks bool   `json:"check_links"`
	// IsTemplate is for the preview or the test of a template, whose variables may come with each message.
	IsTemplate bool `json:"-"`
	// Follows is empty but for a step. FirstList is then the list of its sequence's first campaign, if that has one.
	Follows   string `json:"follows"`
	FollowIf  string `json:"follow_if"`
	FirstList string `json:"first_list"`
	LocalTime string `json:"local_time"`
	// TestPercent is 0 for everyone.
	TestPercent    float64 `json:"test_percent"`
	HoldoutPercent float64 `json:"holdout_percent"`
	WinnerBy       string  `json:"winner_by"`
	GoalSQL        string  `json:"goal_sql"`
	// LocalFrom and Overlapping are of the run itself: the time from which LocalTime comes,
	// and whether an earlier run had people pending when it started.
	LocalFrom   time.Time `json:"-"`
	Overlapping bool      `json:"-"`
	// HeldOut is set by WithVariant for the holdout.
	HeldOut bool `json:"-"`
	// Rules are not copied, but read from drumbeat.topics by whoever is about to screen people.
	Rules TopicRules `json:"-"`
}

// WithVariant returns the definition with one variant alone as its content. The holdout has the first, to be screened by.
func (d Definition) WithVariant(name string) Definition {
	d.Content, d.HeldOut = d.Content.WithVariant(name), name == message.Holdout
	return d
}

// Compiled is a definition whose texts have been parsed.
type Compiled struct {
	Definition
	// Message is that of the first of Variants.
	Message  *message.Message
	Variants []message.Variant
	Quiet    QuietHours
	Local    LocalTime
}

// Compile checks all that can be checked without a database. Its error names the column at fault.
func (d Definition) Compile() (Compiled, error) {
	d.Prefix = d.Rules.Prefix
	variants, err := message.CompileVariants(d.Content)
	if err != nil {
		return Compiled{}, err
	}
	c := Compiled{Definition: d, Message: variants[0].Message, Variants: variants}
	if c.Quiet, err = d.quietHours(); err == nil {
		c.Local, err = ParseLocalTime(d.LocalTime, d.Timezone, d.LocalFrom)
	}
	return c, err
}

// GoesByZone reports whether people's time zones say when they are sent to.
func (c Compiled) GoesByZone() bool { return len(c.Quiet) > 0 || c.Local.IsSet() }

// Warnings says what in any variant may not go out as its author expects.
func (c Compiled) Warnings() (warnings []string) {
	for _, variant := range c.Variants {
		for _, warning := range variant.Warnings() {
			warnings = append(warnings, c.VariantPrefix(variant.Name)+warning)
		}
	}
	return warnings
}
