package channel

import (
	"cmp"
	"errors"
	"net/mail"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// RFC 5321 section 4.5.3.1, and RFC 1035 section 2.3.4 for labels.
const (
	maxLocalPart = 64
	maxAddress   = 254
	maxLabel     = 63
)

// ParseEmail accepts a dot-atom, an @ and a host name, with any spaces around
// them. It refuses quoted local parts, comments and IP literals, which RFC 5322
// allows but which in a users table are nearly always mistakes.
func ParseEmail(text string) (Address, error) {
	text = strings.Trim(text, " \t")
	if text == "" {
		return "", ErrNoAddress
	}
	local, domain, _ := strings.Cut(text, "@")
	if !isASCII(domain) {
		encoded, err := idna.Lookup.ToASCII(domain)
		// A domain that maps to plain ASCII was only disguised by wide or invisible characters.
		if err != nil || !utf8.ValidString(domain) || !strings.Contains(encoded, "xn--") {
			return "", ErrInvalidAddress
		}
		domain, text = encoded, local+"@"+encoded
	}
	if len(text) > maxAddress || !isLocalPart(local) || !isHostName(domain) {
		return "", ErrInvalidAddress
	}
	return Address(text), nil
}

// Mailbox is equal for addresses that differ only in letter case.
func (a Address) Mailbox() string {
	if isASCII(string(a)) {
		return strings.ToLower(string(a))
	}
	return strings.Map(func(r rune) rune {
		folded := unicode.ToLower(unicode.ToUpper(r))
		if r >= utf8.RuneSelf && folded < utf8.RuneSelf {
			return r // Turkish ı is not i
		}
		return folded
	}, string(a))
}

// Domain is the part after the @, in lower case and Punycode.
func (a Address) Domain() string {
	return strings.ToLower(string(a[strings.IndexByte(string(a), '@')+1:]))
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || 'A' <= r && r <= 'Z'
}

// isLocalPart follows RFC 5322 section 3.2.3, with the letters of RFC 6531.
func isLocalPart(local string) bool {
	previous := '.'
	for _, r := range local {
		switch {
		case isAlphanumeric(r):
		case r == '.' && previous != '.':
		case strings.ContainsRune("!#$%&'*+-/=?^_`{|}~", r):
		case r >= utf8.RuneSelf && unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit):
		default:
			return false
		}
		previous = r
	}
	return previous != '.' && len(local) <= maxLocalPart
}

// isHostName follows RFC 5321 section 4.1.2, and refuses a numeric last label.
func isHostName(domain string) bool {
	numeric := false
	for label := range strings.SplitSeq(domain, ".") {
		if label == "" || len(label) > maxLabel || label[0] == '-' || label[len(label)-1] == '-' {
			return false
		}
		numeric = true
		for _, r := range label {
			if !isAlphanumeric(r) && r != '-' {
				return false
			}
			numeric = numeric && '0' <= r && r <= '9'
		}
	}
	return !numeric
}

// anotherSender finds, in what stands before the last address, an address in <> or one that a comma ends.
var anotherSender = lazyregexp.New(`<[^<>\s]+@|[^\s@]@[^\s@]+\.[^\s@]+\s*[,;]|<$`)

// ParseSender reads "news@example.com" or "Name <news@example.com>" and returns
// it ready for a header. The name needs no quotes, even with a comma or an @ in it.
func ParseSender(text string) (string, error) {
	text = strings.TrimSpace(text)
	invalid := errors.New("is not one well-formed sender; write the address alone, or a name and then the address in <>")
	name, bare := "", text
	if open := strings.LastIndexByte(text, '<'); open >= 0 && strings.HasSuffix(text, ">") {
		name, bare = strings.TrimSpace(text[:open]), text[open+1:len(text)-1]
	}
	address, err := ParseEmail(bare)
	if err != nil || strings.ContainsFunc(text, unicode.IsControl) {
		return "", invalid
	}
	name, ok := senderName(name, text)
	if !ok {
		return "", invalid
	}
	if name == "" {
		return string(address), nil
	}
	return (&mail.Address{Name: name, Address: string(address)}).String(), nil
}

// senderName undoes the quotes or the encoding of a name, if its author gave it any.
func senderName(name, sender string) (_ string, ok bool) {
	if strings.HasPrefix(name, `"`) || strings.HasPrefix(name, "=?") {
		if parsed, err := mail.ParseAddress(sender); err == nil {
			return parsed.Name, true
		}
		// Quotes around only its start, as in "Dana" @ Acme, are part of the name.
		if name[0] != '"' || strings.HasSuffix(name, `"`) || strings.Count(name, `"`)%2 != 0 {
			return "", false
		}
	}
	return name, !anotherSender.MatchString(name)
}

// SenderName returns the name in a from_address, or else its domain, or "" if it is malformed.
func SenderName(from string) string {
	header, _ := ParseSender(from)
	parsed, err := mail.ParseAddress(header)
	if err != nil {
		return ""
	}
	return cmp.Or(parsed.Name, Address(parsed.Address).Domain())
}
