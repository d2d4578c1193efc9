package postmark

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// entry is Postmark's answer for one message, or its refusal of a whole request.
type entry struct {
	ErrorCode          int
	Message, MessageID string
}

const invalidRequest, inactiveRecipient = 300, 406

// byCode follows postmarkapp.com/developer/api/overview. Any other code is the campaign's fault, such as
// 400 and 401 for its sender, 411 for a file's type and 1101 for its template, and so fails nobody.
var byCode = map[int]provider.Verdict{
	10: provider.AccountFault, 405: provider.AccountFault, 412: provider.AccountFault, 413: provider.AccountFault,
	// The stream does not exist, or cannot send.
	1235: provider.AccountFault, 1236: provider.AccountFault,

	100: provider.Unavailable, 410: provider.TooLarge, 429: provider.Throttled, inactiveRecipient: provider.AddressRefused,
}

var namesTo = lazyregexp.New(`(?i)^(invalid|error parsing) 'to'`)

func (e entry) result() provider.Result {
	verdict, known := byCode[e.ErrorCode]
	words := email.Reason(e.Message)
	switch {
	case e.ErrorCode == inactiveRecipient:
		words = "the address is inactive on this stream, after a bounce, a complaint or an unsubscribe"
	case e.ErrorCode == invalidRequest && namesTo.MatchString(e.Message):
		verdict, words = provider.AddressRefused, "it does not take this address" // its own words quote parts of it
	case !known:
		verdict = provider.CampaignFault
	}
	return verdict.Because(fmt.Sprintf("Postmark answered with error %d: %s", e.ErrorCode, words))
}

func readRefusal(answer *provider.Answer) (e entry) {
	_ = json.Unmarshal(answer.Body, &e) // a body of another form has no code
	return e
}

// judgeRefusal is for an answer with any status but 200.
func judgeRefusal(answer *provider.Answer, call provider.Call, now time.Time) provider.Result {
	e := readRefusal(answer)
	result := answer.ByStatus("Postmark", email.Reason(e.Message), now)
	switch {
	case answer.Status == http.StatusInternalServerError:
		result.Verdict = provider.Doubtful
	case answer.Status == http.StatusUnprocessableEntity && e.ErrorCode != 0:
		return e.result()
	case result.Verdict == provider.TooLarge && len(call.Recipients) == 1 && call.IsMostlyShared():
		result.Verdict = provider.CampaignFault
	}
	return result
}

// judgeEntries reads a 200, which has an entry for each of so many messages, in order.
func judgeEntries(body []byte, messages int) []provider.Result {
	unclear := provider.Lost.Because("the answer was cut off, or was not Postmark's")
	results := slices.Repeat([]provider.Result{unclear}, messages)
	var entries []entry
	if json.Unmarshal(body, &entries) != nil || len(entries) != messages {
		return results
	}
	for i, e := range entries {
		if e.ErrorCode != 0 {
			results[i] = e.result()
		} else if e.MessageID != "" { // the code is left out while delivery is delayed
			results[i] = provider.Result{Verdict: provider.Accepted}
		}
		if results[i].Verdict == provider.AddressRefused { // an entry is one person, so there is nothing to divide
			results[i].Verdict = provider.Refused
		}
	}
	return results
}
