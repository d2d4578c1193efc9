package push

import (
	"fmt"
	"sync"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// mostMisfits is how many tokens in a row may be refused before the settings are blamed.
const mostMisfits = 50

// route includes the platform, since FCM can be right for Android and wrong for iOS.
type route struct {
	service  Service
	platform string
}

// misfits tells stray tokens from wrong settings, which get the same answers, by their number.
type misfits struct {
	mu     sync.Mutex
	inARow map[route]int
}

// review turns a call's refusals into a CampaignFault once a route has refused too many tokens and accepted none. That
// pauses the run and fails nobody. An AccountFault would not do: the lane's probe is one token, which proves nothing.
func (m *misfits) review(tries [][]try, results []provider.Result) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.inARow == nil {
		m.inARow = map[route]int{}
	}
	var settled []route
	for _, ofPerson := range tries {
		counted := map[route]bool{} // one person's many old devices are not evidence
		for _, t := range ofPerson {
			if t.Verdict == provider.Accepted {
				settled = append(settled, t.route)
			} else if t.Suspect != "" && !counted[t.route] {
				counted[t.route] = true
				m.inARow[t.route]++
			}
		}
	}
	m.forget(settled)
	for i, ofPerson := range tries {
		for _, t := range ofPerson {
			if t.Suspect != "" && m.inARow[t.route] >= mostMisfits && results[i].Verdict == provider.Refused {
				results[i].Verdict = provider.CampaignFault
				results[i].Reason = fmt.Sprintf("%s, for %d or more people in a row; check %s, or else take those tokens out of the devices view",
					t.Reason, mostMisfits, t.Suspect)
				settled = append(settled, t.route)
			}
		}
	}
	m.forget(settled)
}

func (m *misfits) forget(routes []route) {
	for _, r := range routes {
		delete(m.inARow, r)
	}
}
