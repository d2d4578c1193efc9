package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/screen"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	plannedAtOnce = 1000
	examplesKept  = 3
)

// Plan is what a run would do if it started now.
type Plan struct {
	report.Campaign
	Message *message.Message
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
	// With quiet hours, byZone counts the recipients by their time zone, or under "" if it is not known.
	byZone map[string]*Tally
	quiet  campaign.QuietHours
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
		Segments: map[int]*Tally{}, cohorts: map[cohort]int64{}, byZone: map[string]*Tally{},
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
	if err := o.planTimes(ctx, p); err != nil {
		return nil, err
	}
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

func (o *Operator) planAudience(ctx context.Context, p *Plan) error {
	c, err := o.Screener.Prepare(ctx, p.Definition, screen.ForPlan, 0)
	if err != nil {
		return err
	}
	p.Message, p.Rules, p.quiet, p.inQueries = c.Message, c.Rules, c.Quiet, c.Message.InQueries()
	var userIDs []string
	var audienceSize int64
	values, valueBytes := map[string]audience.Values{}, 0
	c.People, c.LinkShown = c.People.WithValues(values), o.linkShown(c)
	screenBatch := func() error {
		err := o.screenForPlan(ctx, p, c, userIDs)
		p.progress(p.Audience, audienceSize)
		userIDs, valueBytes = userIDs[:0], 0
		clear(values)
		return err
	}
	err = c.People.Stream(ctx, func(m audience.Member) error {
		if len(userIDs) == 0 && !p.until.IsZero() && o.Clock.Now().After(p.until) {
			p.takeOnTrust(m.Of - p.Audience)
			return errOutOfTime
		}
		p.Audience, audienceSize = p.Audience+1, m.Of
		if m.Skip != "" {
			count(p.Skipped, m.Skip, m.UserID)
			return nil
		}
		userIDs = append(userIDs, m.UserID)
		if m.Values != "" {
			values[m.UserID], valueBytes = m.Values, valueBytes+len(m.Values)
		}
		if len(userIDs) == plannedAtOnce || valueBytes > provider.MostBytes {
			return screenBatch()
		}
		return nil
	})
	if errors.Is(err, errOutOfTime) {
		return nil
	} else if err != nil || len(userIDs) == 0 {
		return err
	}
	return screenBatch()
}

var errOutOfTime = errors.New("the plan is out of time")

// takeOnTrust counts people who were not screened as recipients, which makes the plan's number an upper bound.
func (p *Plan) takeOnTrust(people int64) {
	p.Unscreened, p.Audience, p.Recipients = people, p.Audience+people, p.Recipients+people
	p.cohorts[cohort{}] += people
}

// linkShown makes no real link, which would let whoever reads the plan unsubscribe someone.
func (o *Operator) linkShown(c *screen.Content) func(userID string) string {
	if o.Screener.Links == nil {
		return nil
	}
	start := o.Screener.Links.URL + consent.LinkPath
	if c.Channel == channel.SMS { // as long as a real one, near enough
		return func(userID string) string { return start + strings.Repeat("0", consent.TokenLength(c.Topic, userID)) }
	}
	link := start + "…"
	return func(string) string { return link }
}

// screenForPlan takes people in halves if they are too large to hold at once.
func (o *Operator) screenForPlan(ctx context.Context, p *Plan, c *screen.Content, userIDs []string) error {
	screened, err := o.Screener.People(ctx, c, userIDs)
	if _, oversize := errors.AsType[audience.Oversize](err); oversize {
		if err := o.screenForPlan(ctx, p, c, userIDs[:len(userIDs)/2]); err != nil {
			return err
		}
		return o.screenForPlan(ctx, p, c, userIDs[len(userIDs)/2:])
	} else if err == nil {
		p.add(screened)
	}
	return err
}

func (p *Plan) add(screened *screen.Result) {
	for i, id := range screened.Skips.UserIDs {
		count(p.Skipped, screened.Skips.Reasons[i], id)
	}
	for _, part := range screened.Failed {
		for _, id := range part.UserIDs {
			count(p.Failed, part.Reason, id)
		}
	}
	for _, r := range screened.Recipients {
		if screened.Channel == channel.SMS {
			segments, outsider := channel.Segments(p.messageOf(r).Text.Render(r))
			count(p.Segments, segments, r.UserID)
			p.Outsider = cmp.Or(p.Outsider, outsider)
		}
		p.Recipients++
		p.addContent(r)
		var c cohort
		if len(p.domainPaces) > 0 {
			c.domain = strings.Clone(p.domainPaces.Covering(r.Address.Domain()))
		}
		if len(screened.Quiet) > 0 {
			if campaign.FindZone(r.Timezone) != nil {
				c.zone = strings.Clone(r.Timezone)
			}
			count(p.byZone, c.zone, r.UserID)
		}
		p.cohorts[c]++
	}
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
