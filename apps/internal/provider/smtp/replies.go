package smtp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/textproto"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// Each is matched against a reply in lower case, from its code on. The enhanced codes are those of RFC 3463 and its
// registry, and Microsoft's own. Servers put off most refusals until RCPT, so the stage alone does not say whose fault one is.
var (
	// These speak of whoever signed in, whatever the code says: Microsoft 365 gives its senders' quotas a mailbox's codes.
	aboutSubmitter = lazyregexp.New(`^5\d\d 5\.(1\.90|7\.(139|23[23]|50[1-3]|70[058]|750)) |storedrv\.submission\.exception|submission ?quota|bad outbound sender|` +
		`on probation|domain \S+ is not allowed to send([:.]|$| large)|credits exceeded|unusual sending|(sending|outgoing mail( from \S+)?)( is| has been)? (paused|suspended|disabled)|` +
		`rcpthosts|relay(ing)?( access| is)? (denied|not |prohibited)|(to|not) relay`)
	// Microsoft 365 words these faults of one message like those of the account.
	aboutSubmission = lazyregexp.New(`sendasdenied|invalidrecipient|` + tooBigToSubmit.String())
	tooBigToSubmit  = lazyregexp.New(`messagesubmissionexceeded|messagetoobig`)

	recipientCode = lazyregexp.New(`^\d+ [45]\.(1\.([1-46]|10)|2\.[0-2]|4\.1) `)
	aboutMailbox  = lazyregexp.New(`^\d+ [45]\.2\.[0-2] `)
	tooConnected  = lazyregexp.New(`too many (concurrent )?(smtp )?connections|connections? limit|thread limit`)
	throttling    = lazyregexp.New(`throttl|\brate\b|too (fast|many (messages|e?mails|requests))|per (minute|hour|day)|` +
		`(send|sending|outgoing|outbound|daily|hourly|relay|submission) ?(limit|quota)`)
	aboutSender  = lazyregexp.New(`^\d+ [45]\.(1\.[78]|7\.60) |\bsender (address|verif|domain|rejected|identity)|from address|send ?as|not verified`)
	aboutAccount = lazyregexp.New(`^53[0458] |^\d+ [45]\.7\.(8|9|1[134]|57|64) |authenticat|starttls|client host|\bhelo\b|` +
		`^\d+ ([45]\.7\.\d+ .*|5\.0\.0 )?access denied|account .*(suspended|paused)|your account .*(blocked|disabled|locked)`)
	aboutSize = lazyregexp.New(`^\d+ 5\.3\.4 |(message|size).* (too (big|large)|exceed)`)

	// What follows these differs from one reply to the next: Microsoft's diagnostics and host, and Google's session.
	serverNotes = lazyregexp.New(`(?is)(;\s*failed to process message|\s*\[(hostname=|begindiagnosticdata|[^\]]*outlook\.com)).*|\s\S+ - gsmtp$`)
)

// Another process's connections end within seconds, so the retry delay would be far too long.
const connectionWait = 5 * time.Second

var (
	tooSlow = provider.Unavailable.Because(email.ErrTooSlow.Error())

	aboutFiles = lazyregexp.New(`^552 |attachment|file (type|name)|too much (mail )?data`)
	aboutRoom  = lazyregexp.New(`mailbox|quota`)
)

// refusesFiles reports whether the refusal of a message that has files is for their size or kind, in words that judgeReply does not know.
func refusesFiles(err error) bool {
	refusal, ok := errors.AsType[*textproto.Error](err)
	if !ok {
		return false
	}
	reply := strings.ToLower(fmt.Sprintf("%d %s", refusal.Code, email.Reason(refusal.Msg)))
	return aboutFiles.MatchString(reply) && !aboutMailbox.MatchString(reply) && !aboutRoom.MatchString(reply)
}

// judge says what the end of a session means for its recipient.
func (p *Provider) judge(ctx context.Context, err error, at stage, to message.Address) provider.Result {
	if reply, ok := errors.AsType[*textproto.Error](err); ok && reply.Code >= 400 && reply.Code < 600 {
		local, _, _ := strings.Cut(string(to), "@")
		words := reply.Msg
		if p.password != "" {
			words = strings.ReplaceAll(words, p.password, "…")
		}
		return judgeReply(at, reply.Code, words, local)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, garbled := errors.AsType[textproto.ProtocolError](err)
	_, misplaced := errors.AsType[*textproto.Error](err)
	switch {
	case err == nil:
		return provider.Result{Verdict: provider.Accepted}
	case errors.Is(err, email.ErrTooSlow):
		return tooSlow
	case errors.Is(err, errNoUTF8ForSender):
		return provider.CampaignFault.Because(err.Error())
	case errors.Is(err, errNoUTF8):
		return provider.Refused.Because(err.Error())
	case errors.Is(err, errNoStartTLS), errors.Is(err, errNoAuth), errors.Is(err, errNoXOAuth2):
		return provider.AccountFault.Because(err.Error())
	case untrusted:
		return provider.AccountFault.Because(err.Error() + "; a private CA is named with ?ca=FILE")
	case notTLS && at == atStart:
		return provider.AccountFault.Because("the server does not start with TLS; use smtp:// for this port")
	case garbled, misplaced:
		err = errors.New("the reply was not SMTP's")
	}
	return provider.NoAnswer(at == afterDot, cmp.Or(context.Cause(ctx), err))
}

// judgeReply is for a 4xx or 5xx, which certainly refuses the message.
func judgeReply(at stage, code int, words, localPart string) provider.Result {
	result := provider.Result{Reason: fmt.Sprintf("the SMTP server answered %d %s", code, email.Reason(serverNotes.ReplaceAllString(words, ""), localPart))}
	reply := strings.ToLower(fmt.Sprintf("%d %s", code, email.Reason(words))) // an address may hold any word
	temporary, ofRecipient := code < 500, at >= atRecipient && code != 421 && recipientCode.MatchString(reply)
	ofMailbox := ofRecipient && aboutMailbox.MatchString(reply)
	switch {
	case code != 421 && aboutSubmitter.MatchString(reply) && !aboutSubmission.MatchString(reply):
		result.Verdict = provider.AccountFault
	case temporary && at == atRecipient && code != 421 && strings.Contains(reply, "this recipient"):
		result.Verdict = provider.Later
	case !ofRecipient && tooConnected.MatchString(reply):
		result.Verdict, result.Wait = provider.Throttled, connectionWait
	case !ofRecipient && throttling.MatchString(reply):
		result.Verdict = provider.Throttled
	case code == 421, at == atStart && temporary:
		result.Verdict = provider.Unavailable
	case at == atStart:
		result.Verdict = provider.AccountFault
	case aboutSender.MatchString(reply) && temporary:
		result.Verdict = provider.Unavailable
	case aboutSender.MatchString(reply), !temporary && !ofMailbox && aboutSize.MatchString(reply), tooBigToSubmit.MatchString(reply):
		result.Verdict = provider.CampaignFault
	case !ofRecipient && aboutAccount.MatchString(reply):
		result.Verdict = provider.AccountFault
	case temporary && (ofMailbox || at == atRecipient):
		result.Verdict = provider.Later
	case temporary:
		result.Verdict = provider.Unavailable
	case at == atMail:
		result.Verdict = provider.CampaignFault
	case at == atRecipient && email.NoMailbox(fmt.Sprintf("%d %s", code, words)):
		result.Verdict, result.Suppress = provider.Refused, message.ForBounce
	default:
		result.Verdict = provider.Refused
	}
	return result
}
