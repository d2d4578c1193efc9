// Package push sends to all of a person's devices, through APNs and FCM, and gives the person one result.
package push

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	peopleAtOnce  = 100
	devicesAtOnce = 4
)

// Service is APNs or FCM. Its methods are called concurrently.
type Service interface {
	Account() string
	// Push makes one request, and never repeats it.
	Push(ctx context.Context, token string, note *Notification) Outcome
	// Check tries the settings, and reaches no device.
	Check(ctx context.Context) error
}

// Outcome is the answer for one device.
type Outcome struct {
	provider.Result
	// Dead, with Refused, says that the token is certainly gone.
	Dead bool
	// Suspect, with Refused, names the settings that would get the same answer for a good token if they were wrong.
	Suspect string
}

// Provider is push. Either service may be nil.
type Provider struct {
	APNs, FCM Service

	breaker breaker
}

var _ provider.Checker = (*Provider)(nil)

// Join implements provider.Joiner.
func (p *Provider) Join(other provider.Provider) provider.Provider {
	if o, ok := other.(*Provider); ok {
		return &Provider{APNs: cmp.Or(p.APNs, o.APNs), FCM: cmp.Or(p.FCM, o.FCM)}
	}
	return nil
}

func (p *Provider) services() []Service {
	return slices.DeleteFunc([]Service{p.APNs, p.FCM}, func(s Service) bool { return s == nil })
}

// Account implements provider.Provider.
func (p *Provider) Account() string {
	var accounts []string
	for _, service := range p.services() {
		accounts = append(accounts, service.Account())
	}
	return strings.Join(accounts, ",")
}

// CallLimit implements provider.Provider.
func (*Provider) CallLimit() int { return provider.MostWithoutLog }

// Send implements provider.Provider.
func (p *Provider) Send(ctx context.Context, call provider.Call) []provider.Result {
	m := call.Message
	if err := checkContent(m); err != nil {
		return provider.ForAll(call, provider.CampaignFault.Because(err.Error()))
	}
	collapseID := call.MessageID("")
	attempts := make([][]attempt, len(call.Recipients))
	results := provider.Each(ctx, len(call.Recipients), peopleAtOnce, func(i int) provider.Result {
		r := call.Recipients[i]
		note := newNotification(m.Subject.Render(r), m.Text.Render(r), m.RenderData(r))
		if len(note.Payload) > largestPayload {
			return provider.Refused.Because(fmt.Sprintf("with their values, the push is over the limit of %d bytes", largestPayload))
		}
		note.CollapseID = collapseID
		attempts[i] = p.pushToAll(ctx, r.Devices, note)
		return combine(attempts[i])
	})
	p.breaker.review(attempts, results)
	return results
}

// attempt is what came of one device.
type attempt struct {
	Outcome
	route route
}

func (p *Provider) pushToAll(ctx context.Context, devices []message.Device, note *Notification) []attempt {
	attempts := slices.Repeat([]attempt{{Outcome: Outcome{Result: provider.Result{Verdict: provider.Untried}}}}, len(devices))
	provider.Each(ctx, len(devices), devicesAtOnce, func(i int) provider.Result {
		service, reason := p.serviceFor(devices[i])
		if service == nil {
			attempts[i].Result = provider.Refused.Because(reason)
		} else {
			attempts[i] = attempt{service.Push(ctx, devices[i].Token, note), route{service, devices[i].Platform}}
		}
		return provider.Result{Verdict: provider.Accepted} // one service's fault must not stop the other's devices
	})
	return attempts
}

// serviceFor returns a device's service, or why it has none.
func (p *Provider) serviceFor(device message.Device) (Service, string) {
	apple := device.Platform == "ios" || device.Platform == "ipados" || device.Platform == "macos"
	switch {
	case device.Platform == "apns" || apple && strings.Trim(device.Token, "0123456789abcdefABCDEF") == "":
		return p.APNs, "their device needs APNs, and DRUMBEAT_APNS_KEY is not set"
	case apple || device.Platform == "fcm" || device.Platform == "android" || device.Platform == "web":
		return p.FCM, "their device needs FCM, and DRUMBEAT_FCM_CREDENTIALS is not set"
	}
	return nil, "their device's platform, in the view that DRUMBEAT_DEVICES names, is not apns, ios, ipados, macos, fcm, android or web"
}

// precedence puts first what forbids a second try, then what asks for one, and among those what holds the lane.
var precedence = []provider.Verdict{
	provider.Accepted, provider.Lost, provider.Throttled, provider.AccountFault, provider.Unavailable,
	provider.CampaignFault, provider.Later, provider.Untried, provider.Refused,
}

func combine(attempts []attempt) provider.Result {
	if len(attempts) == 0 {
		return provider.Refused.Because("they have no device")
	}
	result := slices.MinFunc(attempts, func(a, b attempt) int {
		return slices.Index(precedence, a.Verdict) - slices.Index(precedence, b.Verdict)
	}).Result
	for i, t := range attempts {
		if t.Dead {
			result.DeadDevices |= 1 << i
		}
	}
	return result
}

// CheckSending implements provider.Checker.
func (p *Provider) CheckSending(ctx context.Context) (err error) {
	for _, service := range p.services() {
		err = errors.Join(err, service.Check(ctx))
	}
	return err
}

// Close ends the idle connections to APNs, which has a transport of its own.
func (p *Provider) Close() error {
	if closer, ok := p.APNs.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
