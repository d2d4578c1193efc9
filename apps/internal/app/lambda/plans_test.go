package lambda_test

import (
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/draft"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestLambdasMakeThePlanThatTheConsoleAsksFor(t *testing.T) {
	t.Parallel()
	r, web := newCrawlingRig(t)
	r.AddUsers(3)
	r.AddPhonesAndDevices()
	// No function here has a push provider's secret, as the extractor has none on AWS.
	r.AddCampaign("live", testsite.On("push"), testsite.Columns{"send_at": nil, "text_body": web.URL + "/terms " + web.URL + "/gone"})
	d, err := r.App.Ledger.Drafts.Find(t.Context(), draft.OfCampaign("live"))
	r.Check(err)
	r.Check(r.App.Ledger.Plans.Ask(t.Context(), ledger.Actor{Name: "abe"}, "live", d.Live))

	r.tickAndWantWakes(1, "with a plan")
	r.mustDeliver(r.Queues[app.ExtractQueue], r.extractor)
	if asked := web.Asked(); asked != "" {
		t.Errorf("a function that is not the crawler asked for %s", asked)
	}
	r.mustDeliver(r.crawlQueue, r.crawler)
	r.tickAndWantWakes(0, "once its links are checked")
	plan, err := r.App.Ledger.Plans.Latest(t.Context(), "live", d.Live)
	if r.Check(err); plan.UnderWay() || plan.Recipients != 3 || plan.Links.Broken != 1 || strings.Contains(string(plan.Summary), "from here") {
		t.Errorf("the plan is %+v: %s", plan, plan.Summary)
	}
	if left := r.Queues[app.ExtractQueue].Len(); left > 0 {
		t.Errorf("%d tickets are left", left)
	}
}
