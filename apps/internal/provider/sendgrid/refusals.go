package sendgrid

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// fault is one of a refusal's errors. Field is a path into the request, or empty.
type fault struct{ Field, Message string }

func readFaults(answer *provider.Answer) []fault {
	var refusal struct{ Errors []fault }
	_ = json.Unmarshal(answer.Body, &refusal) // a body of another form names no fault
	return refusal.Errors
}

func wordsOf(faults []fault) string {
	var words []string
	for _, f := range faults {
		words = append(words, f.Message)
	}
	return email.Reason(strings.Join(slices.Compact(words), " "))
}

// personsField matches what is one person's own. Their headers are the author's.
var personsField = lazyregexp.New(`^personalizations\.(\d+)\.(to|subject|substitutions|dynamic_template_data)\b`)

func judge(answer *provider.Answer, call provider.Call, now time.Time) []provider.Result {
	if answer.Status == http.StatusAccepted {
		return provider.ForAll(call, provider.Result{Verdict: provider.Accepted})
	}
	faults := readFaults(answer)
	if answer.Status == http.StatusBadRequest {
		if results, named := refuseNamed(faults, call); named {
			return results
		}
	}
	result := answer.ByStatus("SendGrid", wordsOf(faults), now)
	names := func(field string) bool {
		return slices.ContainsFunc(faults, func(f fault) bool { return f.Field == field })
	}
	switch status := answer.Status; {
	case status == http.StatusInternalServerError: // nothing says that it was not queued, and there is no log to ask
		result.Verdict = provider.Lost
	case result.Verdict == provider.Throttled:
		result.Wait = cmp.Or(result.Wait, untilReset(answer, now))
	case status == http.StatusForbidden && names("from"), result.Verdict == provider.TooLarge && call.IsMostlyShared():
		result.Verdict = provider.CampaignFault
	case status == http.StatusBadRequest && names("ip_pool_name"):
		result.Verdict, result.Reason = provider.AccountFault, "SendGrid does not know the pool in DRUMBEAT_SENDGRID_IP_POOL"
	}
	return provider.ForAll(call, result)
}

// refuseNamed reports false unless each fault is one person's. The others got nothing, and go in the next call.
func refuseNamed(faults []fault, call provider.Call) (_ []provider.Result, named bool) {
	results := provider.ForAll(call, provider.Result{Verdict: provider.Untried})
	for _, f := range faults {
		match := personsField.FindStringSubmatch(f.Field)
		if match == nil {
			return nil, false
		}
		i, err := strconv.Atoi(match[1])
		if err != nil || i >= len(results) {
			return nil, false
		}
		results[i] = provider.Refused.Because("SendGrid refused their field " + match[2] + ": " + email.Reason(f.Message))
	}
	return results, len(faults) > 0
}

func untilReset(answer *provider.Answer, now time.Time) time.Duration {
	seconds, err := strconv.ParseUint(answer.Header.Get("X-RateLimit-Reset"), 10, 32)
	if err != nil {
		return 0
	}
	return provider.ClampWait(time.Unix(int64(seconds), 0).Sub(now))
}
