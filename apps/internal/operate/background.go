package operate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

// Planner makes the plans that the console has asked for. The crawler checks their links meanwhile.
type Planner struct {
	*Operator
	// NoSecrets means that this process is not meant to have the providers' secrets.
	NoSecrets  bool
	RenewEvery time.Duration
	Log        *slog.Logger
}

// Before returns a handler that takes the tickets of plans, and leaves all others to next.
func (p *Planner) Before(next queue.Handler) queue.Handler {
	return func(ctx context.Context, delivery queue.Delivery) error {
		ticket, err := ledger.ParseTicket(delivery.Body)
		if err != nil || ticket.PlanID == 0 {
			return next(ctx, delivery)
		}
		// The ledger counts the attempts, and the tick asks again once the lease has run out.
		if err := ledger.UnlessStale(p.makePlan(ctx, ticket)); err != nil {
			p.Log.Error("failed, and will be tried again", "plan", ticket.PlanID, "error", postgres.Explain(err))
		}
		return nil
	}
}

func (p *Planner) makePlan(ctx context.Context, ticket ledger.Ticket) error {
	work, err := p.Ledger.Plans.Take(ctx, ticket)
	if err != nil {
		return err
	}
	began := p.Clock.Now()
	plan, err := p.planWhileRenewing(ctx, work)
	switch {
	case errors.Is(err, ledger.ErrStale) || ctx.Err() != nil:
		return err
	case postgres.Code(err) == postgres.QueryCanceled: // to run so slow a query twice more would only load the database
		return work.Fail(ctx, err.Error())
	case postgres.Failed(err):
		return err
	case err != nil:
		return work.Fail(ctx, err.Error())
	}
	if limit := plan.Definition.MaxAudience; limit != nil && plan.Audience > *limit {
		return work.Fail(ctx, fmt.Sprintf("its audience of %s is over its max_audience of %s; check the audience, or have max_audience raised",
			words.Number(plan.Audience), words.Number(*limit)))
	}
	summary, err := json.Marshal(plan.summary())
	if err != nil {
		return err
	}
	p.Log.Info("plan made", "plan", ticket.PlanID, "audience", plan.Audience, "took", p.Clock.Now().Sub(began))
	return work.Finish(ctx, plan.Audience, plan.Recipients, summary)
}

var errPlanStuck = errors.New("it had not ended within DRUMBEAT_SNAPSHOT_TIMEOUT; look for a slow query or a lock in the database")

// planWhileRenewing stops with ErrStale once the plan has been replaced.
func (p *Planner) planWhileRenewing(ctx context.Context, work *ledger.PlanWork) (*Plan, error) {
	campaign, err := p.Report.Campaigns.AsIf(ctx, work.Campaign, work.Row)
	if err != nil {
		return nil, err
	}
	// A plan that waits, as for a lock, would otherwise renew its lease and keep its place for good.
	patience := p.Audience.Timeout * 21 / 20
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errPlanStuck)
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	var read, audience atomic.Int64
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer stop(nil)
	renewing.Go(func() {
		ticker := time.NewTicker(p.RenewEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				// Any other failure may pass before the lease does.
				if err := work.Renew(ctx, read.Load(), audience.Load()); errors.Is(err, ledger.ErrStale) {
					stop(err)
				}
			}
		}
	})
	plan, err := p.plan(ctx, campaign, planOptions{
		progress:   func(done, of int64) { read.Store(done); audience.Store(of) },
		checkLinks: func(message.Content) (crawl.Findings, error) { return nil, nil },
		// A snapshot's time is all that a Lambda has. The last of it is kept for the batch in hand, and to store the plan.
		until: p.Clock.Now().Add(p.Audience.Timeout * 9 / 10), noSecrets: p.NoSecrets,
	})
	return plan, cmp.Or(context.Cause(ctx), err)
}

// PlanSummary is what is stored of a plan. It has no addresses and no messages.
type PlanSummary struct {
	Unscreened int64
	// Each list has its largest first.
	Variants, Languages, Skipped, Failed, Empty, Branches []Count
	SMSSegments                                           int64
	Takes                                                 time.Duration
	// Pace is empty if it is off.
	Pace, NoEnd string
	Waits       []string
	Warnings    []string
	Waves       []Wave
	Sequence    []report.Stage
}

// Count is a Tally and what it is of.
type Count struct {
	Of string
	Tally
}

func counts[K comparable](tallies map[K]*Tally, name func(K) string) (all []Count) {
	for key := range tallies {
		all = append(all, Count{postgres.Storable(words.Cut(name(key), 300)), *tallies[key]})
	}
	slices.SortFunc(all, func(a, b Count) int { return cmp.Or(cmp.Compare(b.People, a.People), cmp.Compare(a.Of, b.Of)) })
	return all
}

func (p *Plan) summary() PlanSummary {
	asIs := func(name string) string { return name }
	s := PlanSummary{
		Unscreened: p.Unscreened, Skipped: counts(p.Skipped, asIs), Failed: counts(p.Failed, asIs), Takes: p.Takes, NoEnd: p.NoEnd, Waits: p.Waits,
		Waves: p.Waves, Sequence: p.Sequence,
		Branches: counts(p.Branches, func(b *message.Branch) string { return b.Text + " (" + b.Where + ")" }),
		Empty: counts(p.Empty, func(label string) string {
			if p.LeftBlank[label] {
				return "{{ " + label + " }}, which is left blank"
			}
			return "{{ " + label + " }}, which has a default"
		}),
	}
	if len(p.Message.Translations) > 0 {
		s.Languages = counts(p.Languages, message.LanguageName)
	}
	if len(p.Definition.Variants) > 0 {
		s.Variants = counts(p.ByVariant, func(name string) string {
			if name == "" {
				return "The winner, after the test"
			}
			return "Variant " + name
		})
	}
	for length, tally := range p.Segments {
		s.SMSSegments += int64(length) * tally.People
	}
	if !p.Pace.Off() {
		s.Pace = p.Pace.String()
	}
	for _, warning := range p.Warnings {
		s.Warnings = append(s.Warnings, postgres.Storable(warning))
	}
	return s
}
