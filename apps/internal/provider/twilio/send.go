package twilio

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	// Twilio limits an account's concurrent requests, and single messages need some.
	atOnce      = 25
	longestBody = 1600
	// Twilio gives up on a queued message after this long in any case.
	longestValidity = 10 * time.Hour
	// Without this, Twilio does not post again after an error or a slow answer. It neither sends nor signs a fragment.
	withRetries = "#rc=3&rp=ct,rt,5xx"
)

var (
	isService       = lazyregexp.New(`^MG[0-9a-fA-F]{32}$`).MatchString
	isSpacedNumber  = lazyregexp.New(`^\+[\d ().-]+$`).MatchString
	withoutSpacings = strings.NewReplacer(" ", "", "(", "", ")", "", ".", "", "-", "")
)

// Send implements provider.Provider.
func (p *Provider) Send(ctx context.Context, call provider.Call) []provider.Result {
	from := cmp.Or(call.Message.From, p.From)
	if from == "" {
		return provider.ForAll(call, provider.CampaignFault.Because("the SMS has no sender; set from_address or DRUMBEAT_TWILIO_FROM"))
	}
	if length := utf8.RuneCountInString(call.Message.Text.Fixed()); length > longestBody {
		return provider.ForAll(call, provider.CampaignFault.Because(fmt.Sprintf("text_body has %d characters, and the limit is %d; shorten it", length, longestBody)))
	}
	senderField := "From"
	if isService(from) {
		senderField = "MessagingServiceSid"
	} else if isSpacedNumber(from) {
		from = withoutSpacings.Replace(from)
	}
	results := provider.Each(ctx, len(call.Recipients), atOnce, func(i int) provider.Result {
		r := call.Recipients[i]
		form := url.Values{"To": {string(r.Address)}, senderField: {from}, "Body": {call.Message.Text.Render(r)}}
		if utf8.RuneCountInString(form.Get("Body")) > longestBody {
			return provider.Refused.Because(fmt.Sprintf("with their values, the SMS is over the limit of %d characters", longestBody))
		}
		if p.PublicURL != "" {
			query := url.Values{"call": {call.ID}, "person": {hex.EncodeToString(r.Person[:])}}
			form.Set("StatusCallback", p.PublicURL+WebhookPath+"?"+query.Encode()+withRetries)
		}
		if left := call.ExpiresAt.Sub(p.Now()); !call.ExpiresAt.IsZero() && left <= longestValidity {
			form.Set("ValidityPeriod", fmt.Sprint(max(int(left.Seconds()), 1)))
		}
		answer, failure := p.exchange(ctx, http.MethodPost, "/Messages.json", form)
		if answer == nil {
			return failure
		}
		result := judge(answer, p.Now())
		if string(r.Address) == from && result.Suppress == message.ForBounce { // Twilio calls a number invalid when it texts itself
			result.Suppress = ""
		}
		return result
	})
	p.permissions.review(call.Recipients, results)
	return results
}
