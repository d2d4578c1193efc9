package push

import (
	"fmt"
	"maps"
	"sync"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// breakerLimit is how many tokens in a row may be refused before the settings are blamed.
const breakerLimit = 50

// route includes the platform, since FCM can be right for Android and wrong for iOS.
type route struct {
	service  Service
	platform string
}

// breaker counts refusals in a row. A stray token and a wrong setting get the same answer, so only their number tells them apart.
type breaker struct {
	mu     sync.Mutex
	inARow map[route]int
}

// review turns a call's refusals into a CampaignFault once a route has refused too many tokens and accepted none. That
// pauses the run and fails nobody. An AccountFault would not do: the lane's probe is one token, which proves nothing.
func (b *breaker) review(attempts [][]attempt, results []provider.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.inARow == nil {
		b.inARow = map[route]int{}
	}
	settled := map[route]bool{}
	isSettled := func(r route, _ int) bool { return settled[r] }
	for _, ofPerson := range attempts {
		counted := map[route]bool{} // one person's many old devices are not evidence
		for _, t := range ofPerson {
			if t.Verdict == provider.Accepted {
				settled[t.route] = true
			} else if t.Suspect != "" && !counted[t.route] {
				counted[t.route] = true
				b.inARow[t.route]++
			}
		}
	}
	maps.DeleteFunc(b.inARow, isSettled)
	for i, ofPerson := range attempts {
		for _, t := range ofPerson {
			if t.Suspect != "" && b.inARow[t.route] >= breakerLimit && results[i].Verdict == provider.Refused {
				results[i].Verdict = provider.CampaignFault
				results[i].Reason = fmt.Sprintf("%s, for %d or more people in a row; check %s, or else take those tokens out of the devices view",
					t.Reason, breakerLimit, t.Suspect)
				settled[t.route] = true
			}
		}
	}
	maps.DeleteFunc(b.inARow, isSettled)
}
