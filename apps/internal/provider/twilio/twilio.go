// Package twilio sends SMS, and reads Twilio's callbacks. It does without twilio-go, whose calls take no context.
package twilio

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	// Twilio limits an account's concurrent requests, and single messages need some.
	atOnce      = 25
	longestBody = 1600
)

// Provider is one Twilio account.
type Provider struct {
	provider.Host
	URL, AccountSID, AuthToken string
	// From is for a message that has none: a number, a sender ID or a messaging service's SID.
	From string
}

var _ provider.Checker = Provider{}

// Account implements provider.Provider.
func (p Provider) Account() string { return "twilio:" + p.AccountSID }

// CallLimit implements provider.Provider.
func (Provider) CallLimit() int { return provider.MostWithoutLog }

var (
	isService       = regexp.MustCompile(`^MG[0-9a-fA-F]{32}$`).MatchString
	isSpacedNumber  = regexp.MustCompile(`^\+[\d ().-]+$`).MatchString
	withoutSpacings = strings.NewReplacer(" ", "", "(", "", ")", "", ".", "", "-", "")
)

// Send implements provider.Provider.
func (p Provider) Send(ctx context.Context, call provider.Call) []provider.Result {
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
	return provider.Each(ctx, len(call.Recipients), atOnce, func(i int) provider.Result {
		r := call.Recipients[i]
		form := url.Values{"To": {string(r.Address)}, senderField: {from}, "Body": {call.Message.Text.Render(r)}}
		if utf8.RuneCountInString(form.Get("Body")) > longestBody {
			return provider.Refused.Because(fmt.Sprintf("with their values, the SMS is over the limit of %d characters", longestBody))
		}
		if p.PublicURL != "" {
			form.Set("StatusCallback", p.callbackURL(call.ID, r.Person))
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
}

func (p Provider) callbackURL(callID string, person message.Pseudonym) string {
	return p.PublicURL + WebhookPath + "?" + url.Values{"call": {callID}, "person": {hex.EncodeToString(person[:])}}.Encode()
}

func (p Provider) exchange(ctx context.Context, method, path string, form url.Values) (*provider.Answer, provider.Result) {
	target := strings.TrimRight(p.URL, "/") + "/2010-04-01/Accounts/" + p.AccountSID + path
	header := http.Header{"Authorization": {provider.BasicAuth(p.AccountSID, p.AuthToken)}, "Content-Type": {"application/x-www-form-urlencoded"}}
	return p.Request(ctx, method, target, header, []byte(form.Encode()))
}

// CheckSending implements provider.Checker. It reads the account.
func (p Provider) CheckSending(ctx context.Context) error {
	answer, failure := p.exchange(ctx, http.MethodGet, ".json", nil)
	if answer == nil {
		return fmt.Errorf("cannot reach Twilio: %s; check the network and DRUMBEAT_TWILIO_URL", failure.Reason)
	}
	var account struct{ Status string }
	switch {
	case answer.Status != http.StatusOK:
		return errors.New(judge(answer, p.Now()).Reason)
	case json.Unmarshal(answer.Body, &account) != nil || account.Status == "":
		return errors.New("the answer is not that of Twilio's API; check DRUMBEAT_TWILIO_URL")
	case account.Status != "active":
		return fmt.Errorf("the Twilio account is %.20q; see why in Twilio's console", account.Status)
	}
	return nil
}
