package twilio

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	// Twilio limits an account's concurrent requests, and single messages need some.
	atOnce      = 25
	longestBody = 1600
)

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
			query := url.Values{"call": {call.ID}, "person": {hex.EncodeToString(r.Person[:])}}
			form.Set("StatusCallback", p.PublicURL+WebhookPath+"?"+query.Encode())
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

const checkSender = "; check from_address, or else DRUMBEAT_TWILIO_FROM"

// byCode has words of our own, because Twilio's quote the number.
var byCode = map[int]provider.Result{
	21610: {Verdict: provider.Refused, Suppress: message.ForUnsubscribe, Reason: "they have opted out"},
	21211: {Verdict: provider.Refused, Suppress: message.ForBounce, Reason: "the number is not valid"},
	21614: {Verdict: provider.Refused, Suppress: message.ForBounce, Reason: "the number cannot take SMS"},

	21217: {Verdict: provider.Refused, Reason: "the number does not appear to be valid"},
	21265: {Verdict: provider.Refused, Reason: "the number is a short code"},
	21266: {Verdict: provider.Refused, Reason: "the number is the sender's own"},
	21268: {Verdict: provider.Refused, Reason: "the number is a premium or information service"},
	21401: {Verdict: provider.Refused, Reason: "the number is not valid for this request"},
	21408: {Verdict: provider.Refused, Reason: "the account's geographic permissions exclude the number's country"},
	21602: {Verdict: provider.Refused, Reason: "with their values, the SMS is empty"},
	21608: {Verdict: provider.Refused, Reason: "a trial account sends only to verified numbers"},
	21612: {Verdict: provider.Refused, Reason: "the number cannot be reached from this sender"},
	21617: {Verdict: provider.Refused, Reason: "the SMS is too long"},
	21635: {Verdict: provider.Refused, Reason: "the number is a landline"},
	21703: {Verdict: provider.Refused, Reason: "the messaging service has no sender for the number"},

	21212: {Verdict: provider.CampaignFault, Reason: "the sender is not valid" + checkSender},
	21606: {Verdict: provider.CampaignFault, Reason: "the sender is not one of the account's that can send SMS" + checkSender},
	21659: {Verdict: provider.CampaignFault, Reason: "the sender is not a Twilio number" + checkSender},
	21660: {Verdict: provider.CampaignFault, Reason: "the sender is another account's" + checkSender},
	21701: {Verdict: provider.CampaignFault, Reason: "the messaging service does not exist" + checkSender},

	20003: {Verdict: provider.AccountFault, Reason: "the credentials are refused; check DRUMBEAT_TWILIO_ACCOUNT_SID, DRUMBEAT_TWILIO_AUTH_TOKEN and the account's balance"},
	21609: {Verdict: provider.AccountFault, Reason: "the status callback's URL is refused; check DRUMBEAT_PUBLIC_URL"},
	21611: {Verdict: provider.Throttled, Reason: "the sender's queue is full; lower DRUMBEAT_SMS_PACE"},
}

func judge(answer *provider.Answer, now time.Time) provider.Result {
	var body struct {
		SID  string
		Code int
	}
	_ = json.Unmarshal(answer.Body, &body) // the status speaks for a body that is not Twilio's
	if answer.Status/100 == 2 && body.SID != "" {
		return provider.Result{Verdict: provider.Accepted}
	}
	if known, ok := byCode[body.Code]; ok && answer.Status/100 == 4 {
		known.Reason = fmt.Sprintf("Twilio error %d: %s", body.Code, known.Reason)
		return known
	}
	var words string
	if body.Code != 0 {
		words = fmt.Sprintf("see https://www.twilio.com/docs/errors/%d", body.Code)
	}
	result := answer.ByStatus("Twilio", words, now)
	if result.Verdict == provider.TooLarge { // a smaller call would make the same requests
		result.Verdict = provider.Refused
	}
	return result
}
