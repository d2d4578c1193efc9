package console

import (
	"net/http"
	"net/url"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/draft"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
)

var campaignRoutes = []route{
	get("campaigns", access.Browse, (*Console).campaigns).inMenu("Campaigns"),
	get("campaign", access.Browse, onCampaign((*Console).campaign)),
}

type campaignPage struct {
	report.Campaign
	operate.Status
	History paged[report.RunStatus]
	Actions paged[report.Action]
	Draft   subject
	// Sample is nil when NoSample says why.
	Sample                      *sample
	NoSample, NoTest, TestError string
}

func (c *Console) campaign(v *visit, campaign report.Campaign) error {
	return c.showCampaign(v, http.StatusOK, campaignPage{Campaign: campaign})
}

func (c *Console) showCampaign(v *visit, status int, p campaignPage) (err error) {
	name := p.Definition.Campaign
	if v.r.Method == http.MethodPost {
		v.shownAt = url.URL{Path: "campaign", RawQuery: url.Values{"name": {name}}.Encode()}
	}
	if p.Status, err = c.Status(v.ctx, operate.StatusQuery{Campaign: name, Finished: 1, Upcoming: 1}); err != nil {
		return err
	}
	if p.History, err = c.findRuns(v, report.RunSearch{Campaign: name}, rowsShown); err != nil {
		return err
	}
	if p.Actions, err = c.actions(v, name); err != nil {
		return err
	}
	if p.Draft.Draft, err = c.Ledger.Drafts.Find(v.ctx, draft.OfCampaign(name)); err != nil {
		return explain(err)
	}
	if p.Sample, err = c.sample(v, p.Definition); err != nil {
		p.NoSample = c.reasonOf(v, err)
	}
	if err := c.cannotTest(v.ctx, p.Definition); err != nil {
		p.NoTest = c.reasonOf(v, err)
	}
	return v.show(status, "campaign", p)
}
