// Package push sends to all of a person's devices, through APNs and FCM, and gives the person one result.
package push

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const peopleAtOnce = 100

// Service is APNs or FCM. Its methods are called concurrently.
type Service interface {
	Account() string
	// Push makes one request, and never repeats it. The result has DeadSince if the token is certainly gone.
	Push(ctx context.Context, token string, note *Notification) provider.Result
	// Check tries the settings, and reaches no device.
	Check(ctx context.Context) error
}

// SuspectToken refuses a token for a reason that a good one would get too, if what the advice names were wrong.
func SuspectToken(reason, advice string) provider.Result {
	return provider.Result{Verdict: provider.Refused, Reason: reason, Advice: advice + ", or else take those tokens out of the devices view"}
}

// Provider is push. Either service may be nil.
type Provider struct {
	APNs, FCM Service

	apnsSilent, fcmSilent atomic.Bool
}

var (
	_ provider.Checker = (*Provider)(nil)
	_ provider.Router  = (*Provider)(nil)
)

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
	return provider.Each(ctx, len(call.Recipients), peopleAtOnce, func(i int) provider.Result {
		r := call.Recipients[i]
		note, err := notificationFor(m, r)
		if err != nil {
			return provider.Refused.Because(err.Error())
		}
		note.CollapseID, note.ExpiresAt = collapseID, call.ExpiresAt
		return combine(p.pushToAll(ctx, r.Devices, note))
	})
}

// precedence puts first what forbids a second try, then what asks for one, and among those what holds the lane.
var precedence = []provider.Verdict{
	provider.Accepted, provider.Lost, provider.Throttled, provider.AccountFault, provider.Unavailable,
	provider.CampaignFault, provider.Later, provider.Untried, provider.Refused,
}

func combine(results []provider.Result) provider.Result {
	if len(results) == 0 {
		return provider.Refused.Because("they have no device")
	}
	result := slices.MinFunc(results, func(a, b provider.Result) int {
		return slices.Index(precedence, a.Verdict) - slices.Index(precedence, b.Verdict)
	})
	for i, device := range results {
		if !device.DeadSince.IsZero() {
			result.DeadDevices |= 1 << i
		}
		if device.DeadSince.After(result.DeadSince) {
			result.DeadSince = device.DeadSince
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
