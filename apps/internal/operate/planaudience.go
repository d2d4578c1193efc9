package operate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/screen"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// planAudience screens everyone with the variant that they would get, and those who would wait for a winner with the first.
func (o *Operator) planAudience(ctx context.Context, p *Plan) error {
	p.Definition.LocalFrom = p.start
	people, err := o.peopleOfPlan(ctx, p)
	if err != nil {
		return err
	}
	values, valueBytes := map[string]audience.Values{}, 0
	contents, err := o.contentsOfPlan(ctx, p, people.ValueColumns(), values)
	if err != nil {
		return err
	}
	var read, of int64
	byVariant, unscreened := map[string][]string{}, 0
	screenAll := func() (err error) {
		for _, variant := range slices.Sorted(maps.Keys(byVariant)) {
			err = cmp.Or(err, o.screenForPlan(ctx, p, variant, contents[variant], byVariant[variant]))
		}
		p.progress(p.Audience, p.Audience+of-read)
		valueBytes, unscreened = 0, 0
		clear(values)
		clear(byVariant)
		return err
	}
	err = people.Stream(ctx, func(m audience.Member) error {
		if m.Of > 0 {
			if unscreened == 0 && !p.until.IsZero() && o.Clock.Now().After(p.until) {
				p.takeOnTrust(m.Of - read)
				return errOutOfTime
			}
			read, of = read+1, m.Of
		}
		if p.Audience++; m.Skip != "" {
			count(p.Skipped, m.Skip, m.UserID)
			return nil
		}
		variant := p.split.Place(m.UserID).Variant
		byVariant[variant], unscreened = append(byVariant[variant], m.UserID), unscreened+1
		if m.Values != "" {
			values[m.UserID], valueBytes = m.Values, valueBytes+len(m.Values)
		}
		if len(byVariant[variant]) == plannedAtOnce || valueBytes > provider.MostBytes {
			return screenAll()
		}
		return nil
	})
	if errors.Is(err, errOutOfTime) {
		return nil
	} else if err != nil || unscreened == 0 {
		return err
	}
	return screenAll()
}

// peopleOfPlan returns the audience as a snapshot would read it.
func (o *Operator) peopleOfPlan(ctx context.Context, p *Plan) (audience.People, error) {
	compiled, err := o.Screener.Compile(ctx, p.Definition)
	if err != nil {
		return nil, err
	}
	if p.split, err = o.Screener.Split(ctx, p.Definition); err != nil {
		return nil, err
	}
	request := o.Screener.Request(compiled)
	if p.Definition.Follows != "" {
		if err := o.planFollowers(ctx, p, &request); err != nil {
			return nil, err
		}
	}
	return o.Audience.People(ctx, request)
}

// contentsOfPlan returns the content for each variant that an experiment.Place can have. They all read the audience's values from one map.
func (o *Operator) contentsOfPlan(ctx context.Context, p *Plan, columns []string, values map[string]audience.Values) (map[string]*screen.Content, error) {
	all, err := o.prepareVariants(ctx, p.Definition)
	if err != nil {
		return nil, err
	}
	contents := map[string]*screen.Content{"": all[0]}
	for i, name := range p.Definition.VariantNames() {
		c := all[i]
		c.People, c.LinkShown = c.People.WithValues(columns, values), o.linkShown(c)
		contents[name], p.Variants, p.inQueries = c, append(p.Variants, message.Variant{Name: name, Message: c.Message}), append(p.inQueries, c.Message.InQueries()...)
	}
	holdout := *all[0]
	holdout.HeldOut, contents[message.Holdout] = true, &holdout
	p.Message, p.Rules, p.quiet, p.local = all[0].Message, all[0].Rules, all[0].Quiet, all[0].Local
	return contents, nil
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
func (o *Operator) screenForPlan(ctx context.Context, p *Plan, variant string, c *screen.Content, userIDs []string) error {
	screened, err := o.Screener.People(ctx, c, userIDs)
	if _, oversize := errors.AsType[audience.Oversize](err); oversize {
		if err := o.screenForPlan(ctx, p, variant, c, userIDs[:len(userIDs)/2]); err != nil {
			return err
		}
		return o.screenForPlan(ctx, p, variant, c, userIDs[len(userIDs)/2:])
	} else if err == nil {
		p.add(variant, screened)
	}
	return err
}

func (p *Plan) add(variant string, screened *screen.Result) {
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
			segments, outsider := channel.Segments(messageOf(screened.Message, r).Text.Render(r))
			count(p.Segments, segments, r.UserID)
			p.Outsider = cmp.Or(p.Outsider, outsider)
		}
		p.Recipients++
		p.addContent(variant, screened.Message, r)
		var c cohort
		if len(p.domainPaces) > 0 {
			c.domain = strings.Clone(p.domainPaces.Covering(r.Address.Domain()))
		}
		if screened.GoesByZone() {
			if campaign.FindZone(r.Timezone) != nil {
				c.zone = strings.Clone(r.Timezone)
			}
			count(p.byZone, c.zone, r.UserID)
		}
		p.cohorts[c]++
	}
}
