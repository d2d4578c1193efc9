package operate

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
)

// OnCall says what is in the way of runs and accounts.
type OnCall struct{ *Operator }

// Loose is a run's people who are in a call or unknown.
type Loose struct {
	report.Loose
	// SoughtUntil is when the search is next due to end. It is nil once the search has outlasted both of its usual waits.
	SoughtUntil *time.Time
}

// Loose reads the ledger, and changes nothing.
func (o OnCall) Loose(ctx context.Context, runID int64) (l Loose, err error) {
	if l.Loose, err = o.Report.Runs.Loose(ctx, runID); err != nil || l.SoughtSince == nil {
		return l, err
	}
	// The settler waits once for the log to catch up, and once more for a log that does not answer.
	for _, wait := range []time.Duration{2 * o.Settle, o.Settle} {
		if ends := l.SoughtSince.Add(wait); ends.After(o.Clock.Now()) {
			l.SoughtUntil = &ends
		}
	}
	return l, nil
}

// AccountHealth is how one account, or one of its services, stands on one lane.
type AccountHealth struct {
	Lane string
	Via  ledger.Via
	ledger.Health
	// State is held, suspect, limited or open.
	State string
	// MostInCall is 0 unless the provider's refusals keep its calls small.
	MostInCall int64
}

// largestCall is more than any provider takes, so a limit above it limits nothing.
const largestCall = 1000

// AccountHealths lists the accounts of each channel that is set up, and any other of which a lane has something to say.
func (o OnCall) AccountHealths(lanes []report.LaneStatus) (all []AccountHealth) {
	now := o.Clock.Now()
	for _, lane := range lanes {
		known := slices.Collect(maps.Keys(lane.Healths))
		if !lane.Instant && (lane.SecondsEach != nil || lane.Name == channel.Default) {
			for _, account := range o.Providers.AccountsOn(lane.Name) {
				known = append(known, ledger.Via(account.Name))
			}
		}
		slices.Sort(known)
		for _, via := range slices.Compact(known) {
			h := AccountHealth{Lane: lane.Name, Via: via, Health: lane.Healths[via], State: "open"}
			h.Reason = strings.TrimSuffix(h.Reason, ".")
			switch limit := h.CallLimit(now); {
			case h.Held(now):
				h.State = "held"
			case h.Suspect():
				h.State = "suspect"
			case limit < largestCall:
				h.State, h.MostInCall = "limited", int64(limit)
			}
			all = append(all, h)
		}
	}
	return all
}
