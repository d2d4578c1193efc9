package email

import (
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// The enhanced codes are those of RFC 3463 and its registry. Many servers give none, or a vague one, so words count too.
var (
	// Not part of an IP address, a version or a longer name.
	enhancedCode = lazyregexp.New(`(?:^|[^\w.])([45]\.\d\.\d{1,3})\.?(?:[^\w.]|$)`)
	basicCode    = lazyregexp.New(`^(?:smtp; ?)?([45]\d\d)\b`)

	noMailboxCode = lazyregexp.New(`^5\.1\.(1|2|3|6|10)$`)
	// These are given for a missing mailbox and for other causes alike. Microsoft's 5.1.351 passes on another server's reply.
	vagueCode = lazyregexp.New(`^(5\d\d|5\.[0-5]\.0|5\.1\.351|5\.2\.1|5\.4\.[14]|5\.5\.[14]|)$`)

	quotedAddress = lazyregexp.New(`\S+@\S+`)
	link          = lazyregexp.New(`https?://\S+`)
	blocklistLink = lazyregexp.New(`https?://\S*(spam|sorbs|barracuda|dnsbl|\brbl|(block|black)list)`)

	blamesSender = lazyregexp.New(`\b(sender|from|return.path)('s)? (address|verif|domain|rejected)|(unknown|invalid) sender|mail ?from|too many`)
	otherCause   = lazyregexp.New(`spam|\bblock(ed|list)|(black|block|gr[ae]y) ?list|\b(dns|r)bl\b|reputation|\bpolic(y|ies)\b|\b(spf|dkim|dmarc|ptr|helo|ehlo)\b|` +
		`reverse dns|virus|relay(ing)?( access| is)? (denied|not|prohibited)|(to|not) relay|quota|\bfull\b|storage|too (large|big)|\brate\b|\blater\b|temporar`)
	noMailbox = lazyregexp.New(`no such (user|mailbox|recipient|account|address|person)|(unknown|invalid|bad) (user|mailbox|recipient)|no mailbox|` +
		`(user|mailbox|recipient|account|address)( that you tried to reach)?( is| was| has been)? ?` +
		`(unknown|not ?found|(does not|doesn't|not|no longer) exist|disabled|discontinued|deactivated|inactive)|(5\.5\.0|not taken:) mailbox unavailable|` +
		`user doesn't have an? \S+ account|not a valid (user|mailbox|recipient)|unroute?able address|` +
		`invalid domain|domain (name )?not found|\bnxdomain\b|null mx|` +
		`5\.4\.1 .*recipient address rejected: access denied`) // Microsoft 365, for an address that is not in its directory
)

// NoMailbox reports whether a receiving server's reply says that the mailbox does not exist, or is closed. Only such a reply
// may suppress an address: a block or an outage would otherwise end all mail to people whose addresses are good.
func NoMailbox(reply string) bool {
	reply = plainReply(reply)
	code, words := statusCode(reply), link.ReplaceAllString(reply, "")
	switch basic := basicCode.FindStringSubmatch(reply); {
	case basic != nil && basic[1][0] == '4', blamesSender.MatchString(words):
		return false
	case noMailboxCode.MatchString(code):
		return true
	}
	return vagueCode.MatchString(code) && noMailbox.MatchString(words) && !otherCause.MatchString(words) && !blocklistLink.MatchString(reply)
}

// plainReply leaves out addresses, which may hold any word.
func plainReply(reply string) string {
	return strings.Join(strings.Fields(quotedAddress.ReplaceAllString(strings.ToLower(reply), "")), " ")
}

// statusCode returns a plain reply's enhanced code, or else its three digits, or nothing.
// A relay may put a general code, such as 5.1.0, before that of the server which refused.
func statusCode(reply string) (code string) {
	// Neighbouring codes would share the space between them, and a match cannot overlap another.
	for _, match := range enhancedCode.FindAllStringSubmatch(strings.ReplaceAll(reply, " ", "  "), -1) {
		if !strings.HasSuffix(match[1], ".0") {
			return match[1]
		} else if code == "" {
			code = match[1]
		}
	}
	if basic := basicCode.FindStringSubmatch(reply); code == "" && basic != nil {
		return basic[1]
	}
	return code
}

// Reply joins the parts of a server's reply that a provider gives apart. Any may be empty, and the words may have the codes already.
func Reply(basic, enhanced, words string) string {
	words = strings.TrimSpace(words)
	if !strings.Contains(words, enhanced) {
		words = enhanced + " " + words
	}
	if basicCode.MatchString(basic) && !strings.Contains(words, basic) {
		words = basic + " " + words
	}
	return strings.TrimSpace(words)
}
