package channel

import (
	"net/url"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

var (
	// RFC 5322's specials end an address that stands among other text, and a ? ends that of a mailto link.
	emailInText = lazyregexp.New(`[^\s<>"(),;:\[\]“”]+@[^\s<>"(),;:\[\]“”?]+`)
	inBrackets  = lazyregexp.New(`<([^<>]*@[^<>]*)>`)
)

// FindEmail reads the one address in what someone has pasted, such as "Una <una@example.com>" or a mailto link.
func FindEmail(text string) (_ Address, found bool) {
	text = strings.Map(withoutMarks, text)
	if decoded, err := url.PathUnescape(text); err == nil && strings.Contains(strings.ToLower(text), "mailto:") {
		text, _, _ = strings.Cut(decoded, "?")
	}
	// A display name may itself look like an address.
	if bracketed := inBrackets.FindAllStringSubmatch(text, -1); len(bracketed) == 1 {
		text = bracketed[0][1]
	}
	var only Address
	for _, candidate := range emailInText.FindAllString(text, -1) {
		address, err := ParseEmail(strings.Trim(candidate, ".'`*‘’"))
		if err != nil || only != "" && only.Mailbox() != address.Mailbox() {
			return "", false
		}
		only = address
	}
	return only, only != ""
}

// LooksLikePhone reports whether a text could be meant as a phone number, whether or not it can be read as one.
func LooksLikePhone(text string) bool {
	const fewestDigits = 7
	digits := len(strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, text))
	return digits >= fewestDigits && isPhoneText(strings.TrimPrefix(strings.Map(withoutMarks, text), "tel:"))
}
