package send

import (
	"cmp"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// group is the recipients of a call who got the same result.
type group struct {
	provider.Result
	userIDs []string
}

// same leaves out what afterCall deals with.
func same(a, b provider.Result) bool {
	return a.Verdict == b.Verdict && a.Reason == b.Reason && a.Wait == b.Wait && a.Limit == b.Limit
}

func groupResults(userIDs []string, results []provider.Result) []group {
	if len(results) != len(userIDs) {
		return []group{{provider.Result{Verdict: provider.Lost, Reason: "the provider did not answer for each recipient"}, userIDs}}
	}
	if !slices.ContainsFunc(results, func(r provider.Result) bool { return !same(r, results[0]) }) {
		return []group{{results[0], userIDs}}
	}
	var groups []group
	for i, result := range results {
		at := slices.IndexFunc(groups, func(g group) bool { return same(g.Result, result) })
		if at < 0 {
			at, groups = len(groups), append(groups, group{Result: result})
		}
		groups[at].userIDs = append(groups[at].userIDs, userIDs[i])
	}
	return groups
}

// interpret is the table of answers in docs/reference/guarantees.md.
func (t *turn) interpret(b *ledger.Batch, userIDs []string, results []provider.Result) ledger.Answer {
	groups := groupResults(userIDs, results)
	all, lastAttempt := mixOf(groups), b.Attempts+1 >= t.Ledger.MaxAttempts && !b.Lane.Probing
	a := ledger.Answer{Suspects: b.Suspects, Fault: all.isProvidersFault(), Reason: all.reason(b, groups)}
	for i, g := range groups {
		if all.isTheirOwn(b, g.Verdict) {
			groups[i].Verdict = provider.Later
		}
	}
	closeAs := func(g group, state ledger.State, reason string) {
		a.Closed = append(a.Closed, ledger.Part{UserIDs: g.userIDs, State: state, Reason: reason})
		a.Suspects = max(a.Suspects-len(g.userIDs), 0)
	}
	hold := func(g group, kind ledger.HoldKind) {
		a.Hold = &ledger.Hold{Kind: kind, Reason: g.Reason, Until: t.now().Add(cmp.Or(g.Wait, t.Ledger.RetryDelay))}
	}
	setAside := func(g group) {
		closeAs(g, ledger.Waiting, g.Reason)
		part := &a.Closed[len(a.Closed)-1]
		part.Deferred, part.NotBefore = true, t.now().Add(cmp.Or(g.Wait, t.Ledger.RetryDelay))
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
			a.Retry, a.InDoubt = true, true
		case g.Verdict == provider.Throttled, g.Verdict == provider.TooLarge && size == 1:
			hold(g, ledger.HoldThrottled)
		case g.Verdict == provider.TooLarge:
			if a.CallLimit = size / 2; g.Limit > 0 && g.Limit < size {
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
