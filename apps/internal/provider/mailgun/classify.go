package mailgun

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

func (e *event) classify() (message.EventKind, message.Suppression) {
	switch e.Event {
	case "delivered":
		return message.Delivered, ""
	case "opened":
		return message.Opened, ""
	case "clicked":
		return message.Clicked, ""
	case "complained":
		return message.Complained, message.ForComplaint
	case "unsubscribed":
		return message.Unsubscribed, message.ForUnsubscribe
	case "failed":
		if e.Severity == "permanent" {
			return e.classifyFailure()
		}
	}
	return 0, ""
}

func (e *event) classifyFailure() (message.EventKind, message.Suppression) {
	switch e.Reason {
	case "suppress-bounce":
		return message.Undelivered, message.ForBounce
	case "suppress-complaint":
		return message.Undelivered, message.ForComplaint
	case "suppress-unsubscribe":
		return message.Undelivered, message.ForUnsubscribe
	case "bounce", "hardfail":
		if e.Status.diagnose() != otherCause {
			return message.Bounced, message.ForBounce
		}
	case "generic":
		if e.Status.diagnose() == noMailbox {
			return message.Bounced, message.ForBounce
		}
	}
	return message.Undelivered, ""
}

// deliveryStatus is the receiving server's last reply.
type deliveryStatus struct {
	Code                 any    // a number or a string
	EnhancedCode         string `json:"enhanced-code"`
	BounceType           string `json:"bounce-type"`
	Message, Description string
}

func (s deliveryStatus) words() string {
	return cmp.Or(strings.TrimSpace(s.Message), strings.TrimSpace(s.Description))
}

type diagnosis int

const (
	unclear diagnosis = iota
	noMailbox
	// otherCause is a block, a full mailbox or anything else that leaves the address good.
	otherCause
)

// The codes are those of RFC 3463, and 5.1.10 of RFC 7505. Many servers give none, or a vague one, so words count too.
var (
	enhancedCode   = regexp.MustCompile(`(?:^|[^\w.])([45]\.\d\.\d{1,3})\.?(?:[^\w.]|$)`)
	noMailboxCode  = regexp.MustCompile(`^5\.1\.(1|2|3|6|10)$`)
	otherCauseCode = regexp.MustCompile(`^(4\.|5\.[67]\.|5\.(1\.[78]|2\.[23]|3\.[1-5]|4\.[3567]|5\.3)$)`)

	quotedName     = regexp.MustCompile(`\S+@\S+|https?://\S+`)
	blamesSender   = regexp.MustCompile(`\bsender (address|verif|domain|rejected)`)
	noMailboxWords = regexp.MustCompile(`no such (user|mailbox|recipient|account|address)|(unknown|invalid) (user|mailbox|recipient)|` +
		`(user|mailbox|recipient|account|address)( that you tried to reach| is| was)? (unknown|not found|(does not|doesn't) exist)`)
	otherCauseWords = regexp.MustCompile(`spam|\bblock(ed|list)|(black|block|gr[ae]y) ?list|\b(dns|r)bl\b|reputation|\bpolicy\b|\b(spf|dkim|dmarc)\b|virus|` +
		`quota|\bfull\b|storage|too (large|big|many)|\brate\b|try (again )?later`)
)

func (s deliveryStatus) diagnose() diagnosis {
	// The reply often quotes the address, which may hold any word.
	words := strings.Join(strings.Fields(quotedName.ReplaceAllString(strings.ToLower(s.words()), "")), " ")
	var code string
	if match := enhancedCode.FindStringSubmatch(s.EnhancedCode + " " + words); match != nil {
		code = match[1]
	}
	soft := s.BounceType == "soft" || strings.HasPrefix(fmt.Sprint(s.Code), "4")
	switch {
	case soft, otherCauseCode.MatchString(code), blamesSender.MatchString(words):
		return otherCause
	case noMailboxCode.MatchString(code):
		return noMailbox
	case otherCauseWords.MatchString(words):
		return otherCause
	case noMailboxWords.MatchString(words):
		return noMailbox
	}
	return unclear
}
