package send

import (
	"cmp"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// With this many of a call in trouble it is the provider's, though it took the rest: as when APNs is up and FCM is down.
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
// Trouble cuts a call short, perhaps after a handful of requests, so then it is their share that tells.
func (m mix) isProvidersFault() bool {
	const oneIn = 4
	return m.accepted > 0 && (m.inTrouble >= manyInTrouble || m.untried > 0 && m.inTrouble*oneIn >= m.accepted+m.inTrouble)
}

// isTheirOwn reports whether what reads as the provider's trouble is likelier that of a few recipients, who must not hold the lane.
func (m mix) isTheirOwn(b *ledger.Batch, v provider.Verdict) bool {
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
		case !m.isTheirOwn(b, g.Verdict):
			ofCall = cmp.Or(g.Reason, ofCall)
		case m.isProvidersFault():
			ofOutage = cmp.Or(ofOutage, g.Reason)
		}
	}
	return cmp.Or(ofCall, ofOutage)
}

// keptOthersUntried reports whether they should stand aside, so that the batch's next call is led by others.
func (m mix) keptOthersUntried(v provider.Verdict) bool {
	return m.untried > 0 && (v == provider.Unavailable || v == provider.AccountFault && m.inTrouble < manyInTrouble)
}
