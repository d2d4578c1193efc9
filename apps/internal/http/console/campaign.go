package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

var campaignRoutes = []route{
	get("campaign", access.Browse, onCampaign((*Console).campaign)),
}

type campaignPage struct {
	report.Campaign
	operate.Status
	Actions []report.Action
	// Sample is nil when NoSample says why.
	Sample                      *sample
	NoSample, NoTest, TestError string
}

func (c *Console) campaign(v *visit, campaign report.Campaign) error {
	return c.showCampaign(v, http.StatusOK, campaignPage{Campaign: campaign})
}

func (c *Console) showCampaign(v *visit, status int, p campaignPage) (err error) {
	name := p.Definition.Campaign
	if p.Status, err = c.Status(v.ctx, operate.StatusQuery{Campaign: name, Finished: activeShown, Upcoming: 1}); err != nil {
		return err
	}
	if p.Actions, err = c.Report.Campaigns.Actions(v.ctx, name, rowsShown); err != nil {
		return err
	}
	if p.Sample, err = c.sample(v, p.Definition); err != nil {
		p.NoSample = c.reasonOf(v, err)
	}
	if err := c.cannotTest(v.ctx, p.Definition); err != nil {
		p.NoTest = c.reasonOf(v, err)
	}
	return v.show(status, "campaign", p)
}

func (c *Console) test(v *visit, campaign report.Campaign) error {
	d := campaign.Definition
	if err := c.cannotTest(v.ctx, d); err != nil {
		return limits.Refusal{Status: http.StatusConflict, Why: c.reasonOf(v, err)}
	}
	var sendErr error
	err := c.Ledger.Runs.RecordTest(v.ctx, v.actor(), ledger.Run{ID: campaign.RunID, Campaign: d.Campaign, Lane: d.Channel}, func() string {
		var sent *message.Message
		sent, sendErr = c.SendTest(v.ctx, d, &operate.Test{To: v.Get("to"), As: v.Get("as"), Locale: v.Get("locale")})
		switch {
		case sendErr == nil:
			return "accepted, in " + message.LanguageName(sent.Locale)
		case errors.Is(sendErr, provider.ErrNoClearAnswer) || v.ctx.Err() != nil:
			return "no clear answer, so it may have arrived"
		}
		return "not accepted" // the error may name the recipient
	})
	if errors.Is(err, ledger.ErrResultLost) {
		c.Log.Warn("a test send is recorded without its result", "error", err)
	} else if err != nil {
		return err
	}
	if sendErr != nil && v.ctx.Err() != nil {
		return limits.Refusal{Status: http.StatusConflict, Why: "there was no answer in time, so the test message may or may not arrive"}
	} else if sendErr != nil {
		return c.showCampaign(v, http.StatusUnprocessableEntity, campaignPage{Campaign: campaign, TestError: c.reasonOf(v, sendErr)})
	}
	return v.goTo("campaign?" + url.Values{"name": {d.Campaign}, "as": {v.Get("as")}, "locale": {v.Get("locale")}, "done": {"tested"}}.Encode())
}

// cannotTest says what a campaign's account lacks for a test send, or is nil.
func (c *Console) cannotTest(ctx context.Context, d campaign.Definition) error {
	if c.NoTestSends != nil {
		return c.NoTestSends
	}
	_, err := c.TestProvider(ctx, d)
	return err
}
