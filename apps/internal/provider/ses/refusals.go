package ses

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sesv2"
	"github.com/aws/aws-sdk-go-v2/service/sesv2/types"
	"github.com/aws/smithy-go"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// SES names no wait. Its rate is by the second, so the retry delay would be far too long.
const rateWait = 4 * time.Second

// SES asks for this, besides the right to send, when a request turns tracking on or off.
const trackingPermission = "ses:ApplyTrackingConfigurationOverrides"

// byCode has both the statuses of an entry and the errors of a whole request.
var byCode = map[string]provider.Verdict{
	"ACCOUNT_THROTTLED": provider.Throttled, "ACCOUNT_DAILY_QUOTA_EXCEEDED": provider.Throttled,
	"TooManyRequestsException": provider.Throttled, "LimitExceededException": provider.Throttled,
	"Throttling": provider.Throttled, "ThrottlingException": provider.Throttled,

	"ACCOUNT_SUSPENDED": provider.AccountFault, "ACCOUNT_SENDING_PAUSED": provider.AccountFault,
	"CONFIGURATION_SET_SENDING_PAUSED": provider.AccountFault, "CONFIGURATION_SET_NOT_FOUND": provider.AccountFault,
	"INVALID_SENDING_POOL_NAME": provider.AccountFault, "AccountSuspendedException": provider.AccountFault,
	"SendingPausedException": provider.AccountFault, "RequestExpired": provider.AccountFault, "ExpiredTokenException": provider.AccountFault,

	"TEMPLATE_NOT_FOUND": provider.CampaignFault, "MAIL_FROM_DOMAIN_NOT_VERIFIED": provider.CampaignFault,
	"MESSAGE_REJECTED": provider.CampaignFault, "MailFromDomainNotVerifiedException": provider.CampaignFault,

	"INVALID_PARAMETER": provider.Refused, "TRANSIENT_FAILURE": provider.Unavailable, "FAILED": provider.Unavailable,
}

var (
	namesASize    = lazyregexp.New(`(?i)too (large|long|big)|too many (destinations|recipients|entries)|(count|length|size) exceeds`)
	namesACount   = lazyregexp.New(`(?i)too many|count exceeds`)
	namesAFile    = lazyregexp.New(`(?i)attachment|file ?name`)
	namesAddress  = lazyregexp.New(`(?i)(illegal|invalid|missing) (email )?(address|domain)|missing final|(local address|domain) (contains|starts|ends)|suppression list|blacklisted`)
	namesTemplate = lazyregexp.New(`(?i)^template\b`)
	notVerified   = lazyregexp.New(`(?i)not verified`)
)

func (p *Provider) judge(call provider.Call, recorder *provider.Recorder, output *sesv2.SendBulkEmailOutput, err error) []provider.Result {
	switch {
	case !recorder.Made && (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)):
		return provider.ForAll(call, provider.NoAnswer(false, err))
	case !recorder.Made:
		return provider.ForAll(call, provider.AccountFault.Because("cannot sign a request to SES; check the AWS credentials: "+email.Reason(err.Error())))
	case recorder.Answer == nil:
		return provider.ForAll(call, recorder.Failure)
	case recorder.Answer.Status >= http.StatusMultipleChoices:
		return provider.ForAll(call, judgeRefusal(call, recorder.Answer, err, p.Now()))
	case err != nil || len(output.BulkEmailEntryResults) != len(call.Recipients):
		return provider.ForAll(call, provider.Lost.Because("the answer was cut off, or was not from SES"))
	}
	return judgeEntries(call, output.BulkEmailEntryResults)
}

func judgeRefusal(call provider.Call, answer *provider.Answer, err error, now time.Time) provider.Result {
	var code, words string
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		code, words = refusal.ErrorCode(), refusal.ErrorMessage()
	}
	// Only a campaign that sets tracking needs this permission, so the lane's other campaigns can go on.
	if answer.Status == http.StatusForbidden && strings.Contains(words, trackingPermission) {
		return provider.CampaignFault.Because("SES refused track_opens or track_clicks; allow " + trackingPermission +
			" on * to the role that sends, or leave both columns empty")
	}
	result := answer.ByStatus("SES", email.Reason(words), now)
	if answer.Status == http.StatusInternalServerError { // nothing says that no entry was taken, and there is no log to ask
		result.Verdict = provider.Lost
	} else if answer.Status >= http.StatusBadRequest && answer.Status < http.StatusInternalServerError {
		if verdict, known := byCode[code]; known {
			result.Verdict = verdict
		}
		result = byWords(result, words, call)
	}
	if result.Verdict == provider.TooLarge && call.IsMostlyShared() && (len(call.Recipients) == 1 || !namesACount.MatchString(words)) {
		result.Verdict = provider.CampaignFault
	}
	return result
}

func judgeEntries(call provider.Call, entries []types.BulkEmailEntryResult) []provider.Result {
	results := make([]provider.Result, len(entries))
	for i, entry := range entries {
		if entry.Status == types.BulkEmailStatusSuccess {
			results[i].Verdict = provider.Accepted
			continue
		}
		status, words := string(entry.Status), aws.ToString(entry.Error)
		result := provider.Result{Verdict: byCode[status], Reason: strings.TrimSpace(fmt.Sprintf("SES answered %.40s %s", email.Reason(status), email.Reason(words)))}
		if entry.Status == types.BulkEmailStatusAccountThrottled {
			result.Wait = rateWait
		}
		// An entry is one person, so there is nothing to divide.
		results[i] = byWords(result, words, call)
		if results[i].Verdict == provider.TooLarge && call.Message.AttachedBytes() > call.Recipients[i].Bytes() {
			results[i].Verdict = provider.CampaignFault
		} else if results[i].Verdict == provider.AddressRefused || results[i].Verdict == provider.TooLarge {
			results[i].Verdict = provider.Refused
		}
	}
	// A refusal that is the same for everyone is about the campaign.
	if first := results[0]; len(results) > 1 && first.Verdict == provider.Refused && !namesAddress.MatchString(first.Reason) &&
		!slices.ContainsFunc(results, func(r provider.Result) bool { return r != first }) {
		return provider.ForAll(call, provider.CampaignFault.Because(first.Reason))
	}
	return results
}

// byWords tells apart the causes that share a code.
func byWords(result provider.Result, words string, call provider.Call) provider.Result {
	lower := strings.ToLower(words)
	switch {
	case result.Verdict == provider.Throttled && result.Wait == 0 && strings.Contains(lower, "rate exceeded"):
		result.Wait = rateWait
	case namesTemplate.MatchString(words) && (result.Verdict == provider.AccountFault || result.Verdict == provider.Refused):
		result.Verdict = provider.CampaignFault
	case result.Verdict != provider.CampaignFault && result.Verdict != provider.Refused, namesTemplate.MatchString(words):
	case notVerified.MatchString(words):
		result.Verdict = provider.CampaignFault
		named := strings.FieldsFunc(lower, func(r rune) bool { return strings.ContainsRune(" ,<>", r) })
		if strings.Contains(lower, "@") && !slices.Contains(named, message.Address(email.Bare(call.Message.From)).Mailbox()) {
			result.Verdict, result.Reason = provider.AccountFault, "SES sends only to verified addresses while the account is in its sandbox; ask AWS for production access"
		}
	case strings.HasPrefix(lower, "configuration set"):
		result.Verdict = provider.AccountFault
	case namesAddress.MatchString(words):
		result.Verdict = provider.AddressRefused
	case namesASize.MatchString(words):
		result.Verdict, result.InBytes = provider.TooLarge, true
	case len(call.Message.Attachments) > 0 && namesAFile.MatchString(words):
		result.Verdict = provider.CampaignFault
	}
	return result
}
