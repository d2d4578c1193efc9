package mailgun

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const statusEnhanceYourCalm = 420

// Mailgun has no error codes, so a refusal is known by its words.
var (
	namesALimit = regexp.MustCompile(`(?i)large batches|batch (size|limit)|batch (is )?too large|recipients? limit|too many recipients|` +
		`\d+ recipients|recipients per (request|call|batch|message)|limit (on|of) recipients`)
	limitNamed    = regexp.MustCompile(`(?i)(\d+) recipients|recipients? limit \((\d+)\)`)
	refusesTo     = regexp.MustCompile(`(?i)(^|[^\w-])to['"]? parameter|recipient address`)
	refusesSender = regexp.MustCompile(`(?i)\b(from|sender|reply-to)\b`)
	waitNamed     = regexp.MustCompile(`(?i)try again (?:after|in) (?:(\d+) seconds?|(\w{3}, \d+ \w{3} \d{4} [\d:]{8} (?:UTC|GMT)))`)
)

func judgeRefusal(status int, header http.Header, body []byte, recipients int, now time.Time) provider.Result {
	words := refusalWords(status, body)
	result := provider.Result{Reason: fmt.Sprintf("Mailgun answered %d: %s", status, words)}
	throttled := isThrottling(status)
	// A 303 says that a POST has been acted on.
	refused := status >= 300 && status < 500 && status != http.StatusSeeOther
	tooLarge := status == http.StatusRequestEntityTooLarge || (refused || status == http.StatusServiceUnavailable) && namesALimit.MatchString(words)
	switch {
	case status == http.StatusRequestEntityTooLarge && recipients == 1,
		// Before the rest, because it quotes a name that may hold any words.
		(status == http.StatusBadRequest || status == http.StatusNotFound) && strings.HasPrefix(strings.ToLower(words), "template"):
		result.Verdict = provider.CampaignFault
	case tooLarge:
		result.Verdict, result.Wait, result.Limit = provider.TooLarge, namedWait(header, words, throttled, now), namedLimit(words)
	case throttled:
		result.Verdict, result.Wait = provider.Throttled, namedWait(header, words, true, now)
	case status == http.StatusInternalServerError:
		result.Verdict = provider.Doubtful
	case status == http.StatusServiceUnavailable || status == http.StatusRequestTimeout:
		result.Verdict = provider.Unavailable
	case !refused:
		result.Verdict = provider.Lost
	case status == http.StatusBadRequest && refusesAnAddress(words):
		result.Verdict = provider.AddressRefused
	case status == http.StatusBadRequest || status == http.StatusUnprocessableEntity:
		result.Verdict = provider.CampaignFault
	default:
		result.Verdict = provider.AccountFault
	}
	return result
}

func refusesAnAddress(words string) bool {
	return refusesTo.MatchString(words) || strings.Contains(words, "not a valid address") &&
		!strings.Contains(words, "parameter") && !refusesSender.MatchString(words)
}

func isThrottling(status int) bool {
	return status == http.StatusTooManyRequests || status == statusEnhanceYourCalm
}

func refusalWords(status int, body []byte) string {
	return fmt.Sprintf("%.400s", cmp.Or(jsonMessage(body), strings.TrimSpace(string(body)), http.StatusText(status)))
}

// jsonMessage is empty for a body that does not have the form of Mailgun's refusals.
func jsonMessage(body []byte) string {
	var answer struct{ Message string }
	_ = json.Unmarshal(body, &answer)
	return answer.Message
}

func namedLimit(words string) int {
	match := limitNamed.FindStringSubmatch(words)
	if match == nil {
		return 0
	}
	limit, err := strconv.Atoi(match[1] + match[2])
	if err != nil {
		return 0
	}
	return limit
}

// namedWait returns 0 when the answer names no wait. The rate headers come with
// every answer, so they count only when it is a throttling one.
func namedWait(header http.Header, words string, throttled bool, now time.Time) time.Duration {
	named := header.Get("Retry-After")
	if match := waitNamed.FindStringSubmatch(words); named == "" && match != nil {
		named = match[1] + match[2]
	}
	wait, ok := time.Duration(0), false
	if seconds, err := strconv.ParseInt(named, 10, 32); err == nil {
		wait, ok = time.Duration(seconds)*time.Second, true
	} else if at, err := time.Parse("Mon, 2 Jan 2006 15:04:05 MST", named); err == nil {
		wait, ok = at.Sub(now), true
	} else if millis, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64); err == nil && millis >= 0 && throttled {
		// Whether this is a time or a delay is not documented.
		if wait, ok = time.Duration(millis)*time.Millisecond, true; millis > 1e12 {
			wait = time.UnixMilli(millis).Sub(now)
		}
	}
	if !ok {
		return 0
	}
	return min(max(wait, time.Second), provider.LongestWait)
}
