package report

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Hold is one that is in force on a lane.
type Hold struct {
	// Account is empty for a hold of the whole lane, or of the only account that it is known to have.
	Account string
	Reason  string
	// One that is Probing lasts past Until.
	Until   time.Time
	Probing bool
}

// Subject names what is held.
func (h Hold) Subject(lane string) string {
	if h.Account == "" {
		return "the " + lane + " lane"
	}
	return "the account " + h.Account + " of the " + lane + " lane"
}

// Holds returns the lane's own and then each account's.
func (l LaneStatus) Holds(now time.Time) (holds []Hold) {
	if l.HeldUntil.After(now) {
		holds = append(holds, Hold{Reason: l.HoldReason, Until: l.HeldUntil})
	}
	for _, via := range slices.Sorted(maps.Keys(l.Healths)) {
		if h := l.Healths[via]; h.Held(now) {
			holds = append(holds, holdOf(via, h, h.FailedOver || len(l.Healths) > 1))
		}
	}
	return holds
}

// HoldOn returns what keeps a message with these accounts from being sent, if anything does.
func (l LaneStatus) HoldOn(accounts []string, now time.Time) (_ Hold, held bool) {
	if a := l.Healths.InUse(accounts, now); a.Held(now) && (a.Probing || a.HeldUntil.After(l.HeldUntil)) {
		return holdOf(a.Via, a.Health, len(accounts) > 1), true
	}
	return Hold{Reason: l.HoldReason, Until: l.HeldUntil}, l.HeldUntil.After(now)
}

func holdOf(via ledger.Via, h ledger.Health, amongSeveral bool) Hold {
	hold := Hold{Reason: h.Reason, Until: h.HeldUntil, Probing: h.Probing}
	if amongSeveral || via != config.DefaultAccount {
		hold.Account = string(via)
	}
	return hold
}

// AccountShare is how many of a run's people an account has sent to.
type AccountShare struct {
	Account string `json:"account"`
	Sent    int64  `json:"sent"`
}

// Accounts returns a run's shares, largest first. It returns none if only the default account has sent, or once the run is pruned.
func (r Runs) Accounts(ctx context.Context, runID int64) ([]AccountShare, error) {
	shares, err := postgres.Collect[AccountShare](r.pool.Query(ctx, `
		SELECT drumbeat.account_name(account), sum(sent)::bigint FROM (
			SELECT account, sum(size) AS sent FROM drumbeat.batches WHERE run_id = $1 AND state = 'sent' AND size > 0 GROUP BY 1) by_service
		GROUP BY 1 ORDER BY 2 DESC, 1`, runID))
	if len(shares) == 1 && shares[0].Account == config.DefaultAccount {
		return nil, err
	}
	return shares, err
}

// OtherAccount returns an account's name unless it is the default one, which goes without saying.
func OtherAccount(name string) string {
	if name == config.DefaultAccount {
		return ""
	}
	return name
}
