package operate

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

// Times is how long a run would take, with the lane to itself.
type Times struct {
	// Pace is the slowest of the lane's, the first account's and the campaign's.
	Pace pace.Pace
	// Lane is its pace as the servers have it. If they have recorded none, this process's setting stands in.
	Lane ledger.LanePace
	// Takes runs from the first start to End. With the pace off, it counts only the waits.
	Takes time.Duration
	End   time.Time
	// Waits names what makes it longer than the pace alone would.
	Waits []string
	// NoEnd is why the end cannot be known, or is empty.
	NoEnd string

	lanePace    pace.Pace
	domainPaces pace.Domains
}

func (o *Operator) planPaces(ctx context.Context, p *Plan) (err error) {
	d := p.Definition
	if p.Lane, err = o.LanePace(ctx, d.Channel); err != nil {
		return err
	}
	p.lanePace = o.Paces[d.Channel]
	if inForce := p.Lane.InForce(); inForce != nil {
		p.lanePace = *inForce
	}
	p.warnIf(p.Lane.Slowed(), "%s", p.Lane)
	p.Pace = p.lanePace.Slower(o.AccountPaces[d.Channel][p.Accounts[0]])
	if d.Pace != "" {
		own, err := pace.Parse(d.Pace)
		if err != nil {
			return fmt.Errorf("pace: %w", err)
		}
		p.Pace = p.Pace.Slower(own)
	}
	p.domainPaces, err = o.Ledger.DomainPaces(ctx)
	return err
}

// planTimes needs the audience.
func (o *Operator) planTimes(ctx context.Context, p *Plan) error {
	begins, err := o.afterHold(ctx, p)
	if err != nil {
		return err
	}
	f := forecast{pace: p.Pace, domains: p.domainPaces, quiet: p.quiet, local: p.local, people: p.cohorts}
	if p.hasCanary() && p.Recipients > 0 {
		f.samples = append(f.samples, sample{float64(p.Definition.Canary) / float64(p.Audience), p.CanaryWait})
		p.Waits = append(p.Waits, "the canary")
	}
	if p.HasTest() && p.Recipients > 0 {
		f.samples = append(f.samples, sample{p.Definition.TestPercent / 100, p.TestWait})
		p.Waits = append(p.Waits, "the test")
	}
	whole := f.run(begins, p.start.Add(longestForecast))
	p.End, p.Takes = whole.at, max(whole.at.Sub(p.start).Round(time.Millisecond), 0)
	if whole.metQuietHours && p.local.IsSet() {
		p.Waits = append(p.Waits, "local times")
	} else if whole.metQuietHours {
		p.Waits = append(p.Waits, "quiet hours")
	}
	if whole.metDomainPace {
		p.Waits = append(p.Waits, "domains' paces")
	}
	if expiry := p.Schedule.ExpiresAt; expiry != nil && !p.End.Before(*expiry) {
		cutShort := f.run(begins, *expiry)
		late := int64(math.Round(cutShort.total()))
		p.warnIf(late > 0, "expires_at comes before the end, so about %s would be skipped as expired", words.People(late))
	}
	p.warnIf(len(p.Starts) > 1 && p.End.After(p.Starts[1]), "a run outlasts the next start, which would be missed unless all who are left are waiting for their hour")
	return nil
}

// afterHold returns when the lane would let the run make its first call.
func (o *Operator) afterHold(ctx context.Context, p *Plan) (time.Time, error) {
	lanes, err := o.Report.System.Lanes(ctx, nil)
	for _, lane := range lanes {
		var stopped string
		hold, _ := lane.HoldOn(p.Accounts, p.start)
		switch {
		case lane.Name != p.Definition.Channel:
			continue
		case hold.Probing:
			stopped = fmt.Sprintf("%s is held until the provider accepts a try: %s", hold.Subject(lane.Name), hold.Reason)
		case lane.Stall != "":
			stopped = fmt.Sprintf("the %s lane is %s", lane.Name, lane.Stall)
		case hold.Until.After(p.start):
			p.warnIf(true, "%s is held until %s: %s", hold.Subject(lane.Name), words.Moment(hold.Until), hold.Reason)
			p.Waits = append(p.Waits, "the lane's hold")
			return hold.Until, nil
		}
		// It may well be over by a later start.
		if p.start.After(o.Clock.Now()) {
			p.warnIf(stopped != "", "%s", stopped)
		} else {
			p.NoEnd = stopped
		}
	}
	return p.start, err
}

func (p *Plan) hasCanary() bool { return p.Definition.Canary > 0 && p.Definition.Canary < p.Audience }
