package ledger_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/draft"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/filter"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// askForPlan adds a campaign that has no schedule, and returns a function that reads its plan.
func askForPlan(site *testsite.Site, name string, columns testsite.Columns) func() *ledger.Plan {
	site.T.Helper()
	ctx, l := site.T.Context(), site.App.Ledger
	site.AddCampaign(name, testsite.Columns{"send_at": nil}, columns)
	d, err := l.Drafts.Find(ctx, draft.OfCampaign(name))
	site.Check(err)
	site.Check(l.Plans.Ask(ctx, ledger.Actor{Name: "abe"}, name, d.Live))
	return func() *ledger.Plan {
		plan, err := l.Plans.Latest(ctx, name, d.Live)
		site.Check(err)
		return plan
	}
}

func TestPlansTakeTurnsAndOneThatKeepsBeingCutOffFails(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUsers(3)
	first := askForPlan(site, "first", nil)
	askForPlan(site, "second", nil)
	third := askForPlan(site, "third", nil)
	ctx, plans := t.Context(), site.App.Ledger.Plans
	var lost *ledger.PlanWork
	for range 3 {
		tickets, err := plans.Due(ctx)
		if site.Check(err); len(tickets) != ledger.PlansAtOnce || third().Ahead != 2 {
			t.Fatalf("the tickets are %v, and %d plans are ahead of the third", tickets, third().Ahead)
		}
		if lost != nil && !errors.Is(lost.Finish(ctx, 9, 9, []byte("{}")), ledger.ErrStale) {
			t.Fatal("a worker that had lost its lease stored its plan")
		}
		ticket := tickets[0]
		if ticket.PlanID != first().ID {
			ticket = tickets[1]
		}
		lost, err = plans.Take(ctx, ticket)
		site.Check(err)
		if _, err := plans.Take(ctx, ticket); !errors.Is(err, ledger.ErrStale) {
			t.Fatalf("a ticket's second delivery gives %v", err)
		}
		if site.Check(lost.Renew(ctx, 1, 3)); first().Read != 1 || first().Audience != 3 {
			t.Fatalf("its progress is %+v", first())
		}
		site.Clock.Advance(ledger.PlanLease)
	}
	site.Run()
	if !strings.Contains(first().Failure, "cut off 3 times") || first().Stands() || !third().Stands() || third().Recipients != 3 {
		t.Errorf("the first is %+v, and the third %+v", first(), third())
	}
	if pruneAfter(site, 8*day); first() != nil {
		t.Error("an old plan is kept")
	}
}

func TestAPlanSaysWhyARunWouldFail(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUsers(3)
	for want, columns := range map[string]testsite.Columns{
		"division by zero": {"audience_sql": "SELECT id / 0 FROM users"}, "over its max_audience of 2": {"max_audience": 2},
	} {
		plan := askForPlan(site, want, columns)
		if site.Run(); !strings.Contains(strings.TrimPrefix(plan().Failure, `campaign "`+want), want) || plan().Stands() {
			t.Errorf("the plan is %+v, want a failure with %q", plan(), want)
		}
	}
}

// slowFilter takes some of the site's time for each batch.
type slowFilter struct {
	site  *testsite.Site
	takes time.Duration
}

func (f slowFilter) Apply(context.Context, filter.Batch) ([]filter.Decision, error) {
	f.site.Clock.Advance(f.takes)
	return nil, nil
}

func TestAPlanThatRunsOutOfTimeGivesAnUpperBound(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUsers(2500)
	site.Exec(`UPDATE users SET email = NULL WHERE id IN (1, 2500)`)
	screener := site.App.Operator.Screener
	screener.Filters = append(screener.Filters, slowFilter{site, 7 * time.Minute})
	plan := askForPlan(site, "large", nil)
	site.Run()
	if p := plan(); p.Audience != 2500 || p.Recipients != 2499 || !strings.Contains(string(p.Summary), `"Unscreened": 500`) || !p.Stands() {
		t.Errorf("the plan is %+v: %s", p, p.Summary)
	}
}

func TestAPlanThatNamesSomeoneGoesWhenTheyAreForgotten(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUsers(12)
	site.Exec(`UPDATE users SET email = NULL WHERE id = 12`)
	plan := askForPlan(site, "news", nil)
	site.Run()
	for _, id := range []string{"2", "12"} {
		_, err := site.App.Ledger.Forget(t.Context(), id)
		if site.Check(err); (plan() == nil) != (id == "12") {
			t.Errorf("once %s is forgotten, the plan is %+v", id, plan())
		}
	}
}

func TestARunKeepsTheQueryOfItsSegment(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUsers(5)
	site.Exec(`INSERT INTO drumbeat.segments (name, audience_sql) VALUES ('few', 'SELECT id FROM users WHERE id <= 2')`)
	for want, columns := range map[string]testsite.Columns{
		"with segment, leave out": {"segment": "few"}, "segment must name": {"segment": "none", "audience_sql": nil}, "give audience_sql or list": {"audience_sql": nil},
	} {
		if err := site.TryCampaign("bad", columns); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v", columns, err)
		}
	}
	site.AddCampaign("news", testsite.Columns{"segment": "few", "audience_sql": nil})
	site.Tick()
	ctx, runs, run := t.Context(), site.App.Ledger.Runs, site.RunOf("news")
	pauseAndResume := func(keepAudience bool) error {
		site.Check(runs.Pause(ctx, run))
		_, err := runs.Resume(ctx, run, keepAudience)
		return err
	}
	site.Check(pauseAndResume(false))
	site.Exec(`UPDATE drumbeat.segments SET audience_sql = 'SELECT id FROM users'`)
	if err := pauseAndResume(false); err == nil || !strings.Contains(err.Error(), "keep-audience") {
		t.Errorf("a resume after a change of its segment gives %v", err)
	}
	site.Check(pauseAndResume(true))
	site.Run()
	site.WantCounts("news", "done sent=2")
}

// stuckFilter never answers.
type stuckFilter struct{}

func (stuckFilter) Apply(ctx context.Context, _ filter.Batch) ([]filter.Decision, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAPlanThatIsStuckFails(t *testing.T) {
	t.Parallel()
	site := testsite.New(t, "SNAPSHOT_TIMEOUT=1s")
	site.AddUsers(3)
	screener := site.App.Operator.Screener
	screener.Filters = append(screener.Filters, stuckFilter{})
	plan := askForPlan(site, "stuck", nil)
	if site.Run(); !strings.Contains(plan().Failure, "DRUMBEAT_SNAPSHOT_TIMEOUT") {
		t.Errorf("the plan is %+v", plan())
	}
}
