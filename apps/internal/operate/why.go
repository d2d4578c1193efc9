package operate

import (
	"context"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/screen"
)

// Prospect is what a run of a campaign would do with one person, if it started now.
type Prospect struct {
	// Outside means that its audience does not have them. It is false for a step, whose people History.Coming names.
	Outside bool
	// Outcome is sent, skipped or failed, for someone who is not Outside. Reason is empty for sent.
	Outcome, Reason string
}

// Prospect asks the audience, and the screening that a plan does. It runs the audience's query for that one ID.
func (o Support) Prospect(ctx context.Context, d campaign.Definition, userID string) (p Prospect, err error) {
	split, err := o.Screener.Split(ctx, d)
	if err != nil {
		return p, err
	}
	variant := split.Place(userID).Variant
	heldOut := variant == message.Holdout
	if heldOut || variant == "" { // the winner is not known, so the first stands in
		variant = d.VariantNames()[0]
	}
	d.Overlapping = d.Follows == "" // those who are pending in a step are asked about for that very run
	c, err := o.Screener.Prepare(ctx, d.WithVariant(variant), screen.ForPlan, 0)
	if err != nil {
		return p, err
	}
	if d.Follows == "" {
		if included, err := audience.Includes(ctx, c.People, userID); err != nil || !included {
			return Prospect{Outside: true}, err
		}
	}
	c.LinkShown = o.linkShown(c)
	screened, err := o.Screener.People(ctx, c, []string{userID})
	switch {
	case err != nil:
	case len(screened.Skips.Reasons) > 0:
		p.Outcome, p.Reason = "skipped", screened.Skips.Reasons[0]
	case heldOut:
		p.Outcome, p.Reason = "skipped", message.Holdout
	case len(screened.Failed) > 0:
		p.Outcome, p.Reason = "failed", screened.Failed[0].Reason
	default:
		p.Outcome = "sent"
	}
	return p, err
}

// Next is a message that is coming for a person.
type Next struct {
	report.Coming
	// Barred is the reason for which consent or a holdout would now skip them, or is empty.
	Barred string
}

// Next asks consent, and the campaign's split, about each of some messages.
func (o Support) Next(ctx context.Context, coming []report.Coming) (all []Next, err error) {
	byUser, campaigns := map[string]*screen.Subscriptions{}, map[string]report.Campaign{}
	for _, c := range coming {
		if byUser[c.UserID] == nil {
			if byUser[c.UserID], err = o.Screener.Subscriptions(ctx, consent.Owner{UserID: c.UserID}); err != nil {
				return nil, err
			}
		}
		if _, known := campaigns[c.Campaign]; !known {
			if campaigns[c.Campaign], err = o.Report.Campaigns.Find(ctx, c.Campaign); err != nil {
				return nil, err
			}
		}
		barred, err := o.barred(ctx, c, campaigns[c.Campaign], byUser[c.UserID])
		if err != nil {
			return nil, err
		}
		all = append(all, Next{c, barred})
	}
	return all, nil
}

func (o Support) barred(ctx context.Context, c report.Coming, of report.Campaign, chosen *screen.Subscriptions) (reason string, err error) {
	d := of.Definition
	if reason = chosen.Decide(consent.Kind{Channel: d.Channel, Topic: message.NormalTopic(d.Topic)}).Reason; reason != "" {
		return reason, nil
	}
	if c.Follows == "" && of.RunID != 0 { // the campaign's holdout may have been edited since the run began
		if d, err = o.Ledger.Runs.Definition(ctx, of.RunID); err != nil {
			return "", err
		}
	}
	split, err := o.Screener.Split(ctx, d)
	if split.Place(c.UserID).Variant == message.Holdout {
		reason = message.Holdout
	}
	return reason, err
}
