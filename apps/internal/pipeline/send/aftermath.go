package send

import (
	"context"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// afterCall does what follows from a call outside the ledger. results is nil when it was not made.
func (s *Sender) afterCall(ctx context.Context, screened *screening, call provider.Call, results []provider.Result) {
	if results != nil && len(results) != len(call.Recipients) {
		return
	}
	s.giveQuotaBack(ctx, screened, call, results)
	var entries []consent.Suppressed
	for i, result := range results {
		r := &call.Recipients[i]
		entry := consent.Suppressed{Channel: screened.Channel, Address: r.Address, Reason: result.Suppress, Source: "provider", Detail: result.Reason, Person: r.Person}
		if result.Suppress != "" && r.Address != "" {
			entries = append(entries, entry)
		}
		for bit, device := range r.Devices {
			if result.DeadDevices&(1<<bit) != 0 {
				entry.Address, entry.Reason, entry.Detail = message.Address(device.Token), message.ForBounce, "the token is no longer registered"
				entries = append(entries, entry)
			}
		}
	}
	if len(entries) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), WrapUp)
	defer cancel()
	if _, err := s.Consent.Suppress(ctx, s.Consent.Pool, entries...); err != nil {
		s.Log.Warn("cannot suppress those whom the provider refused; it will refuse them again", "error", err)
	}
}
