package operate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/screen"
)

// DescribeStage says when a campaign of a sequence is sent, such as "2 days after welcome, if not opened". It is empty for the first.
func DescribeStage(s report.Stage) string {
	if s.Follows == "" {
		return ""
	}
	when := "at once"
	if s.After > 0 {
		when = words.Span(s.After)
	}
	return when + " " + describeFollowing(s.Follows, s.FollowIf, s.Active)
}

// DescribeComing says what a message still depends on.
func DescribeComing(c report.Coming) string {
	if c.Follows == "" {
		return "pending: " + c.Reason
	}
	return describeFollowing(c.Follows, c.FollowIf, c.Active)
}

func describeFollowing(follows, followIf string, active bool) string {
	text := "after " + follows
	if followIf != "" {
		text += ", if " + strings.ReplaceAll(followIf, "_", " ")
	}
	if !active {
		text += "; it is disabled or has expired"
	}
	return text
}

// planSequence reads the campaign's sequence, and warns of each other campaign in it that could not be sent.
func (o *Operator) planSequence(ctx context.Context, p *Plan) (err error) {
	if p.Sequence, err = o.Report.Sequences.Of(ctx, p.Definition.Campaign); err != nil {
		return err
	}
	for _, stage := range p.Sequence {
		if stage.Campaign != p.Definition.Campaign {
			fault := o.checkContent(ctx, stage.Campaign)
			p.warnIf(fault != nil, "campaign %q, in its sequence, could not be sent: %v", stage.Campaign, fault)
		}
		if stage.Follows == "" {
			continue
		}
		followed := p.Sequence[slices.IndexFunc(p.Sequence, func(s report.Stage) bool { return s.Campaign == stage.Follows })]
		for column, lacks := range map[string]bool{
			"track_opens":  strings.HasSuffix(stage.FollowIf, "opened") && !followed.TracksOpens,
			"track_clicks": strings.HasSuffix(stage.FollowIf, "clicked") && !followed.TracksClicks,
		} {
			p.warnIf(lacks, "%q has follow_if = %s, so it would be paused unless %q is sent with %s = true", stage.Campaign, stage.FollowIf, stage.Follows, column)
		}
		leftOut, err := o.Report.Sequences.LeftOut(ctx, stage.Campaign)
		if err != nil {
			return err
		}
		p.warnIf(leftOut > 0, "%q leaves out %s whose time came before it was added or enabled; to send it to them too, run: drumbeat start --past %s",
			stage.Campaign, words.People(leftOut), words.Argument(stage.Campaign))
	}
	return nil
}

// checkContent finds what would stop a campaign before its audience is read.
func (o *Operator) checkContent(ctx context.Context, name string) error {
	c, err := o.Report.Campaigns.Find(ctx, name)
	if err != nil {
		return err
	}
	_, err = o.prepareVariants(ctx, c.Definition)
	return err
}

// prepareVariants returns a definition's content for a plan, in the order of its VariantNames.
func (o *Operator) prepareVariants(ctx context.Context, d campaign.Definition) (all []*screen.Content, err error) {
	if _, err := o.Screener.Compile(ctx, d); err != nil {
		return nil, err
	}
	for _, name := range d.VariantNames() {
		c, err := o.Screener.Prepare(ctx, d.WithVariant(name), screen.ForPlan, 0)
		if err != nil {
			return nil, fmt.Errorf("%s%w", d.VariantPrefix(name), err)
		}
		all = append(all, c)
	}
	return all, nil
}

// planFollowers gives a step's request the people who wait for it. While there are none, the audience of its sequence's first campaign stands in.
func (o *Operator) planFollowers(ctx context.Context, p *Plan, request *audience.Request) error {
	followers, err := o.Ledger.Sequences.Waiting(ctx, p.Definition)
	if err != nil {
		return err
	} else if !followers.None() {
		request.Chooser = o.Screener.Chooser(followers)
		return nil
	}
	stages, err := o.Report.Sequences.Of(ctx, p.Definition.Follows)
	if err != nil {
		return err
	}
	name := p.Definition.Follows
	if len(stages) > 0 {
		name = stages[0].Campaign
	}
	first, err := o.Report.Campaigns.Find(ctx, name)
	request.SQL, request.List = first.Definition.AudienceSQL, cmp.Or(first.Definition.List, request.List)
	p.warnIf(true, "nobody waits for this step yet, so the plan has the audience of %q, as if all of it were due", name)
	return err
}
