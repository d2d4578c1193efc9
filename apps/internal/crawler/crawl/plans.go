package crawl

import (
	"context"
	"fmt"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

func planKey(id int64) string { return fmt.Sprint("plan ", id) }

// advancePlan takes the link check of one of the console's plans a step further.
func (s *Scheduler) advancePlan(ctx context.Context, id int64) error {
	if s.Off != nil {
		return s.Ledger.Plans.RecordLinks(ctx, id, ledger.PlanLinks{Summary: "no link was checked, since that needs the crawler, and " + s.Off.Error()})
	}
	step, findings, err := s.advance(ctx, planKey(id), func() (campaign.Definition, error) { return s.Ledger.Plans.Definition(ctx, id) })
	if err != nil || step < checkImpossible {
		return ledger.UnlessStale(err)
	}
	links := ledger.PlanLinks{Summary: findings.Summary(), Broken: len(findings.With(Broken))}
	if len(findings) == 0 {
		links.Summary = "it has no links"
	}
	doubtful := slices.Concat(findings.With(Broken), findings.With(Unchecked))
	for _, f := range doubtful[:min(len(doubtful), mostLinks)] {
		links.Doubtful = append(links.Doubtful, ledger.PlanLink{
			URL: words.Cut(postgres.Storable(f.Shown()), 300), Verdict: string(f.Verdict), Reason: words.Cut(postgres.Storable(f.Reason), 300),
		})
	}
	return s.Ledger.Plans.RecordLinks(ctx, id, links)
}
