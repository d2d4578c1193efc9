package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

type campaignPage struct {
	report.Campaign
	Upcoming []report.Upcoming
	Runs     []report.RunStatus
	Actions  []report.Action
	// Sample is nil when NoSample says why.
	Sample                      *sample
	NoSample, NoTest, TestError string
}

func (c *Console) campaignOf(v *visit) (report.Campaign, error) {
	campaign, err := c.Report.Campaigns.Find(v.ctx, v.name())
	return campaign, explain(err)
}

func (c *Console) campaign(v *visit) error { return c.showCampaign(v, http.StatusOK, "") }

func (c *Console) showCampaign(v *visit, status int, testError string) (err error) {
	p := campaignPage{TestError: testError}
	if p.Campaign, err = c.campaignOf(v); err != nil {
		return err
	}
	name := p.Definition.Campaign
	var errs [3]error
	p.Upcoming, errs[0] = c.Report.Campaigns.Upcoming(v.ctx, name, 1)
	p.Runs, errs[1] = c.Report.Runs.Statuses(v.ctx, name, activeShown)
	p.Actions, errs[2] = c.Report.Campaigns.Actions(v.ctx, name, rowsShown)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	if p.Sample, err = c.sample(v, p.Definition); err != nil {
		p.NoSample = c.reasonOf(v, err)
	}
	if err := c.cannotTest(v.ctx, p.Definition.Channel); err != nil {
		p.NoTest = c.reasonOf(v, err)
	}
	return v.show(status, "campaign", p)
}

func (c *Console) test(v *visit) error {
	campaign, err := c.campaignOf(v)
	if err != nil {
		return err
	}
	if err := c.cannotTest(v.ctx, campaign.Definition.Channel); err != nil {
		return limits.Refusal{Status: http.StatusConflict, Why: c.reasonOf(v, err)}
	}
	var sendErr error
	err = c.Ledger.Runs.RecordTest(v.ctx, v.actor(), ledger.Run{ID: campaign.RunID, Campaign: campaign.Definition.Campaign, Lane: campaign.Definition.Channel}, func() string {
		var sent *message.Message
		sent, sendErr = c.SendTest(v.ctx, campaign.Definition, &operate.Test{To: v.Get("to"), As: v.Get("as"), Locale: v.Get("locale")})
		switch {
		case sendErr == nil:
			return "accepted, in " + message.LanguageName(sent.Locale)
		case errors.Is(sendErr, provider.ErrNoClearAnswer) || v.ctx.Err() != nil:
			return "no clear answer, so it may have arrived"
		}
		return "not accepted" // the error may name the recipient
	})
	switch {
	case errors.Is(err, ledger.ErrResultLost):
		c.Log.Warn("a test send is recorded without its result", "error", err)
	case err != nil:
		return err
	}
	if sendErr != nil && v.ctx.Err() != nil {
		return limits.Refusal{Status: http.StatusConflict, Why: "there was no answer in time, so the test message may or may not arrive"}
	} else if sendErr != nil {
		return c.showCampaign(v, http.StatusUnprocessableEntity, c.reasonOf(v, sendErr))
	}
	return v.goTo("campaign?" + url.Values{"name": {v.name()}, "as": {v.Get("as")}, "locale": {v.Get("locale")}, "done": {"tested"}}.Encode())
}

// cannotTest says what a channel lacks for a test send, or is nil.
func (c *Console) cannotTest(ctx context.Context, channel string) error {
	if c.NoTestSends != nil {
		return c.NoTestSends
	}
	_, err := c.Providers.Provider(ctx, channel)
	return err
}
