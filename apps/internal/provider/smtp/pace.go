package smtp

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

const (
	measureTimeout = 5 * time.Second
	// The quickest of these is the distance, without whatever else held one up.
	roundTripsTimed = 3
	// Advice leaves this much room for the server's own work, and for the ledger's between calls.
	headroom = 1.25
)

// CheckPace implements provider.PaceChecker.
func (p *Provider) CheckPace(ctx context.Context, at pace.Pace) (warning string) {
	if at.Off() {
		return ""
	}
	roundTrip, pipelines, measured := p.measure(ctx)
	if !measured {
		return ""
	}
	each, lacks := 2*roundTrip, ""
	if !pipelines {
		each, lacks = 4*roundTrip, " and lacks PIPELINING"
	}
	// A call's people take turns on the connections, and the next call waits for the last of them.
	carried := func(connections int) float64 {
		people := float64(p.CallLimit())
		return people / (math.Ceil(people/float64(connections)) * each.Seconds())
	}
	wanted := 1 / at.SecondsEach()
	if carried(p.connections) >= wanted {
		return ""
	}
	slower := pace.Pace{Count: max(int(carried(p.connections)/headroom), 1), Period: time.Second}
	advice := fmt.Sprintf("even %d connections would be too few, so use a nearer server, or set DRUMBEAT_PACE=%s", mostConnections, slower)
	for n := p.connections; n <= mostConnections; n++ {
		if carried(n) >= headroom*wanted || n == mostConnections && carried(n) >= wanted {
			advice = fmt.Sprintf("set connections=%d in DRUMBEAT_SMTP_URL if the server allows so many, or else set DRUMBEAT_PACE=%s", n, slower)
			break
		}
	}
	return fmt.Sprintf("the pace is %s, but the SMTP server is a round trip of %v away%s, so connections=%d carries at most %.0f messages a second; %s",
		at, roundTrip.Round(10*time.Microsecond), lacks, p.connections, carried(p.connections), advice)
}

// measure does not sign in, so that a plan with a wrong password cannot lock the account.
func (p *Provider) measure(ctx context.Context) (roundTrip time.Duration, pipelines, measured bool) {
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	if !p.enterAfresh(ctx) {
		return 0, false, false
	}
	defer p.leave()
	anonymous := p.server
	anonymous.user = ""
	c, err := anonymous.connect(ctx, "")
	if err != nil {
		return 0, false, false
	}
	defer c.drop()
	roundTrip = measureTimeout
	for range roundTripsTimed {
		began := p.now()
		// A refusal has come as far as any other reply.
		if _ = c.during(ctx, func() error { return c.command(2, "NOOP") }); c.broken {
			return 0, false, false
		}
		roundTrip = min(roundTrip, p.now().Sub(began))
	}
	return roundTrip, c.pipelines(), roundTrip > 0
}
