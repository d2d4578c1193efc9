package mailgun

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// Mailgun has no error codes, so a refusal is known by its words.
var (
	namesALimit = lazyregexp.New(`(?i)large batches|batch (size|limit)|batch (is )?too large|recipients? limit|too many recipients|` +
		`\d+ recipients|recipients per (request|call|batch|message)|limit (on|of) recipients`)
	limitNamed     = lazyregexp.New(`(?i)(\d+) recipients|recipients? limit \((\d+)\)`)
	refusesTo      = lazyregexp.New(`(?i)(^|[^\w-])to['"]? parameter|recipient address`)
	refusesSender  = lazyregexp.New(`(?i)\b(from|sender|reply-to)\b`)
	refusesAccount = lazyregexp.New(`(?i)not allowed to send|for test purposes only|activate your (mailgun )?account|ip[ _-]?pool`)
	waitNamed      = lazyregexp.New(`(?i)try again (?:after|in) (?:(\d+) seconds?|(\w{3}, \d+ \w{3} \d{4} [\d:]{8} (?:UTC|GMT)))`)
)

func judgeRefusal(answer *provider.Answer, call provider.Call, now time.Time) provider.Result {
	status, words := answer.Status, refusalWords(answer)
	result := answer.ByStatus("Mailgun", words, now)
	refused := result.Verdict != provider.Lost && status != http.StatusInternalServerError
	switch {
	case status == http.StatusRequestEntityTooLarge && call.IsMostlyShared() && (len(call.Recipients) == 1 || !namesALimit.MatchString(words)),
		// Before the rest, because it quotes a name that may hold any words.
		(status == http.StatusBadRequest || status == http.StatusNotFound) && strings.HasPrefix(strings.ToLower(words), "template"):
		result.Verdict = provider.CampaignFault
	case result.Verdict == provider.TooLarge, refused && namesALimit.MatchString(words):
		result.Verdict, result.Wait, result.Limit = provider.TooLarge, namedWait(answer, now), namedLimit(words)
		result.InBytes = result.InBytes && !namesALimit.MatchString(words)
	case result.Verdict == provider.Throttled:
		result.Wait = namedWait(answer, now)
	case status == http.StatusInternalServerError:
		result.Verdict = provider.Doubtful
	case status == http.StatusBadRequest && refusesAccount.MatchString(words):
		result.Verdict = provider.AccountFault
	case status == http.StatusBadRequest && refusesAnAddress(words):
		result.Verdict = provider.AddressRefused
	}
	return result
}

func refusesAnAddress(words string) bool {
	return refusesTo.MatchString(words) || strings.Contains(words, "not a valid address") &&
		!strings.Contains(words, "parameter") && !refusesSender.MatchString(words)
}

func refusalWords(answer *provider.Answer) string {
	return fmt.Sprintf("%.400s", cmp.Or(jsonMessage(answer.Body), strings.TrimSpace(string(answer.Body)), http.StatusText(answer.Status)))
}

// jsonMessage is empty for a body that does not have the form of Mailgun's refusals.
func jsonMessage(body []byte) string {
	var answer struct{ Message string }
	_ = json.Unmarshal(body, &answer)
	return answer.Message
}

func namedLimit(words string) int {
	if match := limitNamed.FindStringSubmatch(words); match != nil {
		if limit, err := strconv.Atoi(match[1] + match[2]); err == nil {
			return limit
		}
	}
	return 0
}

// namedWait returns 0 when the answer names no wait. The rate headers come with
// every answer, so they count only when it is a throttling one.
func namedWait(answer *provider.Answer, now time.Time) time.Duration {
	named := answer.Header.Get("Retry-After")
	if match := waitNamed.FindStringSubmatch(refusalWords(answer)); named == "" && match != nil {
		named = match[1] + match[2]
	}
	wait := provider.ParseWait(named, now)
	millis, err := strconv.ParseInt(answer.Header.Get("X-RateLimit-Reset"), 10, 64)
	switch {
	case wait > 0 || err != nil || millis < 0 || !answer.IsThrottling():
		return wait
	case millis > 1e12: // whether this is a time or a delay is not documented
		return provider.ClampWait(time.UnixMilli(millis).Sub(now))
	}
	return provider.ClampWait(time.Duration(millis) * time.Millisecond)
}
