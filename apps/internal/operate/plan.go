package operate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/experiment"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
)

const (
	plannedAtOnce = 1000
	examplesKept  = 3
)

// Plan is what a run would do if it started now.
type Plan struct {
	report.Campaign
	// Message is that of the first of Variants. ByVariant has their recipients, and under "" those who wait for a winner, or all outside an experiment.
	Message   *message.Message
	Variants  []message.Variant
	ByVariant map[string]*Tally
	// Sequence is empty for a campaign that is in none, and Waves for one without a local time.
	Sequence []report.Stage
	Waves    []Wave
	// Rules are its topic's.
	Rules campaign.TopicRules
	// Accounts is in order of preference.
	Accounts []string
	// Audience counts everyone, and Recipients those who would be sent to.
	Audience, Recipients int64
	// Unscreened counts those of the Recipients for whom there was no time, and of whom some may be skipped.
	Unscreened int64
	// Languages has the recipients by the locale of their translation. Skipped and Failed are by reason, and Empty by variable.
	Languages, Skipped, Failed, Empty map[string]*Tally
	// LeftBlank has those in Empty that are used without a default.
	LeftBlank map[string]bool
	Branches  map[*message.Branch]*Tally
	Samples   []Sample
	// Segments counts the people who get an SMS of each length. Outsider is a character that forces some into UCS-2.
	Segments map[int]*Tally
	Outsider rune
	Links    crawl.Findings

	// Starts is empty for a campaign that starts only by a command.
	Starts []time.Time
	Times
	// Warnings lists what may not go as the campaign's author expects.
	Warnings []string

	planOptions
	// start is that of the first run: the first of Starts, or now.
	start   time.Time
	cohorts map[cohort]int64
	// With quiet hours or a local time, byZone counts the recipients by their time zone, or under "" if it is not known.
	byZone map[string]*Tally
	quiet  campaign.QuietHours
	local  campaign.LocalTime
	split  experiment.Split
	// sampled has the variant and the locale of each sample.
	sampled map[[2]string]bool
	// inQueries is the variables in links' queries, and unencoded counts the people for whom one breaks its link.
	inQueries []string
	unencoded map[string]*Tally
}

// Tally counts people, and names the first few.
type Tally struct {
	People   int64
	Examples []string
}

// Plan puts a campaign's whole audience through the steps of a real run, short of the claim and the call.
// It calls progress with the number of people read so far, and then checkLinks.
func (o *Operator) Plan(ctx context.Context, name string, progress func(int64), checkLinks func(message.Content) (crawl.Findings, error)) (*Plan, error) {
	c, err := o.Report.Campaigns.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	return o.plan(ctx, c, planOptions{progress: func(read, _ int64) { progress(read) }, checkLinks: checkLinks})
}

// planOptions is what differs between the command's plan and one in the background.
type planOptions struct {
	progress   func(read, audience int64)
	checkLinks func(message.Content) (crawl.Findings, error)
	// Unless it is zero, whoever has not been screened by until is counted as a recipient.
	until time.Time
	// noSecrets means that this process is not meant to have the providers' secrets.
	noSecrets bool
}

// plan takes a campaign that need not be stored.
func (o *Operator) plan(ctx context.Context, c report.Campaign, options planOptions) (_ *Plan, err error) {
	p := &Plan{
		planOptions: options, Campaign: c, Languages: map[string]*Tally{}, Skipped: map[string]*Tally{}, Empty: map[string]*Tally{},
		Failed: map[string]*Tally{}, LeftBlank: map[string]bool{}, Branches: map[*message.Branch]*Tally{}, unencoded: map[string]*Tally{},
		Segments: map[int]*Tally{}, cohorts: map[cohort]int64{}, byZone: map[string]*Tally{}, ByVariant: map[string]*Tally{}, sampled: map[[2]string]bool{},
	}
	if p.Accounts, err = o.Ledger.Lanes.AccountsOf(ctx, c.Definition); err == nil {
		err = o.planPaces(ctx, p)
	}
	if err == nil {
		err = o.planSchedule(ctx, p)
	}
	if err == nil {
		err = o.planAudience(ctx, p)
	}
	if err != nil {
		return nil, fmt.Errorf("campaign %q would fail: %w", c.Definition.Campaign, err)
	}
	if err := cmp.Or(o.planTimes(ctx, p), o.planSequence(ctx, p)); err != nil {
		return nil, err
	}
	p.planWaves()
	o.warnOfExperiment(ctx, p)
	o.warnOfAccounts(p)
	o.warnOfRules(p)
	o.warnOfThroughput(ctx, p)
	p.warnIf(o.Audience.IgnoresContact(ctx, c.Definition.OnlyIf),
		"only_if, or a part of it, never looks at the contact, and so is the same for everyone; in a subquery, write contact.user_id for the contact's ID")
	p.warnIf(o.Audience.IgnoresContact(ctx, p.Rules.OnlyIf),
		"its topic's only_if, or a part of it, never looks at the contact, and so is the same for everyone; in a subquery, write contact.user_id for the contact's ID")
	p.Links, err = p.checkLinks(c.Definition.Content)
	p.warnIf(err != nil, "its links could not be checked: %v", err)
	p.warnOfContent()
	return p, ctx.Err()
}

func count[K comparable](tallies map[K]*Tally, key K, userID string) {
	if tallies[key] == nil {
		tallies[key] = &Tally{}
	}
	t := tallies[key]
	t.People++
	if len(t.Examples) < examplesKept {
		t.Examples = append(t.Examples, userID)
	}
}
