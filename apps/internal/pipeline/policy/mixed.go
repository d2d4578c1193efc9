package policy

import (
	"cmp"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// When this many of a call are in trouble the provider is at fault, though it took the rest, as when APNs is up and FCM is down.
const manyInTrouble = 10

// mix is what a call's results say together, for a provider that answers for each recipient.
type mix struct {
	accepted, untried, inTrouble int
}

func mixOf(groups []group) (m mix) {
	for _, g := range groups {
		switch g.Verdict {
		case provider.Accepted:
			m.accepted += len(g.userIDs)
		case provider.Untried:
			m.untried += len(g.userIDs)
		case provider.Unavailable, provider.AccountFault, provider.Lost:
			m.inTrouble += len(g.userIDs)
		}
	}
	return m
}

// isProvidersFault reports whether a call counts towards an outage, though some of it was taken.
// A call that was cut short may have made only a few requests, so it is judged by the share of them that failed.
func (m mix) isProvidersFault() bool {
	const oneIn = 4
	return m.accepted > 0 && (m.inTrouble >= manyInTrouble || m.untried > 0 && m.inTrouble*oneIn >= m.accepted+m.inTrouble)
}

// concernsOnlyThem reports whether a verdict that blames the provider is likelier about a few recipients, who must not hold the lane.
func (m mix) concernsOnlyThem(b *ledger.Batch, v provider.Verdict) bool {
	few := m.inTrouble < manyInTrouble
	switch v {
	case provider.Unavailable:
		return m.accepted > 0 || few && b.Deferred
	case provider.AccountFault:
		return few && (m.accepted > 0 || b.Deferred)
	}
	return false
}

// reason is what went wrong with the call as a whole. What concerns only some recipients
// is no part of it, unless it counts towards an outage and nothing else went wrong.
func (m mix) reason(b *ledger.Batch, groups []group) string {
	var ofCall, ofOutage string
	for _, g := range groups {
		switch {
		case g.Verdict == provider.Refused, g.Verdict == provider.Later:
		case !m.concernsOnlyThem(b, g.Verdict):
			ofCall = cmp.Or(g.Reason, ofCall)
		case m.isProvidersFault():
			ofOutage = cmp.Or(ofOutage, g.Reason)
		}
	}
	return cmp.Or(ofCall, ofOutage)
}

// keptOthersUntried reports whether those with this verdict cut the call short. They then stand aside, so that others lead the next call.
func (m mix) keptOthersUntried(v provider.Verdict) bool {
	return m.untried > 0 && (v == provider.Unavailable || v == provider.AccountFault && m.inTrouble < manyInTrouble)
}
