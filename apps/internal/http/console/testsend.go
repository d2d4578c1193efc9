package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

func (c *Console) test(v *visit, campaign report.Campaign) error {
	notSent, err := c.sendTest(v, campaign, "")
	if err != nil {
		return err
	} else if notSent != "" {
		return c.showCampaign(v, http.StatusUnprocessableEntity, campaignPage{Campaign: campaign, TestError: notSent})
	}
	return v.goTo("campaign?" + url.Values{
		"name": {campaign.Definition.Campaign}, "as": {v.Get("as")}, "locale": {v.Get("locale")}, "variant": {v.Get("variant")}, "done": {"tested"},
	}.Encode())
}

// sendTest sends the message that the form has previewed to its field to, and records that with a note. It says why if it was not accepted.
func (c *Console) sendTest(v *visit, campaign report.Campaign, note string) (notSent string, _ error) {
	d := campaign.Definition
	if err := c.cannotTest(v.ctx, d); err != nil {
		return "", limits.Refusal{Status: http.StatusConflict, Why: c.reasonOf(v, err)}
	}
	test, err := c.testIn(v, d)
	if err != nil {
		return c.reasonOf(v, err), nil
	}
	test.To = v.Get("to")
	run := ledger.Run{ID: campaign.RunID, Campaign: d.Campaign, Lane: d.Channel}
	if d.IsTemplate {
		run = ledger.Run{}
	}
	var sendErr error
	err = c.Ledger.Runs.RecordTest(v.ctx, v.actor(), run, func() string {
		var sent *message.Message
		sent, sendErr = c.SendTest(v.ctx, d.WithVariant(variantIn(v, d)), &test)
		switch {
		case sendErr == nil:
			return note + "accepted, in " + message.LanguageName(sent.Locale)
		case errors.Is(sendErr, provider.ErrNoClearAnswer) || v.ctx.Err() != nil:
			return note + "no clear answer, so it may have arrived"
		}
		return note + "not accepted" // the error may name the recipient
	})
	if errors.Is(err, ledger.ErrResultLost) {
		c.Log.Warn("a test send is recorded without its result", "error", err)
	} else if err != nil {
		return "", err
	}
	if sendErr != nil && v.ctx.Err() != nil {
		return "", limits.Refusal{Status: http.StatusConflict, Why: "there was no answer in time, so the test message may or may not arrive"}
	}
	if sendErr != nil {
		notSent = c.reasonOf(v, sendErr)
	}
	return notSent, nil
}

// cannotTest says what a campaign's account lacks for a test send, or is nil.
func (c *Console) cannotTest(ctx context.Context, d campaign.Definition) error {
	if c.NoTestSends != nil {
		return c.NoTestSends
	}
	_, err := c.TestProvider(ctx, d)
	return err
}
