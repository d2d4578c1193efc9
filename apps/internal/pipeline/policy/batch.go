package policy

import (
	"cmp"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// ForBatch returns what follows from a call to these members of a batch. b is as it was before the claim.
func ForBatch(b *ledger.Batch, userIDs []string, results []provider.Result, now time.Time, limits Limits) ledger.Answer {
	groups := groupResults(userIDs, results)
	all, lastAttempt := mixOf(groups), b.Attempts+1 >= limits.MaxAttempts && !b.Lane.Probing
	a := ledger.Answer{Suspects: b.Suspects, Fault: all.isProvidersFault(), Reason: all.reason(b, groups)}
	for i, g := range groups {
		if all.concernsOnlyThem(b, g.Verdict) {
			groups[i].Verdict = provider.Later
		}
	}
	closeAs := func(g group, state ledger.State, reason string) {
		a.Closed = append(a.Closed, ledger.Part{UserIDs: g.userIDs, State: state, Reason: reason})
		a.Suspects = max(a.Suspects-len(g.userIDs), 0)
	}
	hold := func(g group, kind ledger.HoldKind) {
		a.Hold = &ledger.Hold{Kind: kind, Reason: g.Reason, Until: now.Add(cmp.Or(g.Wait, limits.RetryDelay))}
	}
	setAside := func(g group) {
		closeAs(g, ledger.Waiting, g.Reason)
		part := &a.Closed[len(a.Closed)-1]
		part.Deferred, part.NotBefore = true, now.Add(cmp.Or(g.Wait, limits.RetryDelay))
	}
	for _, g := range groups {
		if all.keptOthersUntried(g.Verdict) && !lastAttempt {
			setAside(g)
		}
		switch size := len(g.userIDs); {
		case g.Verdict == provider.Accepted:
			closeAs(g, ledger.Sent, ledger.ReasonAccepted)
		case g.Verdict == provider.Refused, g.Verdict == provider.Later && lastAttempt:
			closeAs(g, ledger.Failed, g.Reason)
		case g.Verdict == provider.Later:
			setAside(g)
		case g.Verdict == provider.Untried && len(groups) > 1:
		case g.Verdict == provider.Untried:
			a.Retry, a.Reason = true, "DRUMBEAT_SEND_TIMEOUT ran out before any request was made"
		case g.Verdict == provider.Unavailable:
			a.Retry = true
		case g.Verdict == provider.Doubtful && len(groups) == 1: // the log knows calls, not parts of them
			a.Retry, a.Unconfirmed = true, true
		case g.Verdict == provider.Throttled, g.Verdict == provider.TooLarge && size == 1:
			hold(g, ledger.HoldThrottled)
		case g.Verdict == provider.TooLarge:
			a.CallLimit = size / 2
			if g.Limit > 0 && g.Limit < size {
				a.CallLimit = g.Limit
			}
			if g.Wait > 0 {
				hold(g, ledger.HoldThrottled)
			}
		case g.Verdict == provider.AccountFault:
			hold(g, ledger.HoldAccount)
		case g.Verdict == provider.CampaignFault:
			a.PauseRun = true
		case g.Verdict == provider.AddressRefused && size == 1:
			closeAs(g, ledger.Failed, g.Reason)
			a.Suspects = 0
		case g.Verdict == provider.AddressRefused:
			a.Suspects = size
		default:
			closeAs(g, ledger.Unknown, g.Reason)
		}
	}
	return a
}
