package pace

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

const maxDomains = 100

// Domains is the pace of each recipient domain that has one, by its name in lower case and Punycode.
type Domains map[string]Pace

var hostName = lazyregexp.New(`^[a-z0-9-]+(\.[a-z0-9-]+)*$`)

// ReadDomain reads "@Example.com", "*.example.com" and "example.com." alike, into lower case and Punycode.
// What cannot be encoded is only trimmed and put in lower case.
func ReadDomain(typed string) (domain string, encoded bool) {
	domain = strings.Trim(strings.TrimSpace(typed), "@*.")
	// idna alone would encode what is not UTF-8 as some other domain.
	if ascii, err := idna.Lookup.ToASCII(domain); err == nil && utf8.ValidString(domain) {
		return ascii, true
	}
	return strings.ToLower(domain), false
}

// ParseDomains reads "naver.com=600/1m, daum.net=100/10s". An empty text, or off, gives none.
func ParseDomains(text string) (Domains, error) {
	if strings.EqualFold(strings.TrimSpace(text), "off") {
		return nil, nil
	}
	domains := Domains{}
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' || r == '\n' }) {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		typed, rate, paired := strings.Cut(entry, "=")
		domain, encoded := ReadDomain(typed)
		if !paired || !encoded || !hostName.MatchString(domain) {
			return nil, fmt.Errorf("%.80q is not a domain and its pace; write naver.com=600/1m, with commas between several", strings.TrimSpace(entry))
		}
		if _, twice := domains[domain]; twice {
			return nil, fmt.Errorf("%s is there twice; keep one", domain)
		}
		pace, err := Parse(rate)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", domain, err)
		}
		domains[domain] = pace
		if len(domains) > maxDomains {
			return nil, errors.New("it names over 100 domains; keep those that need a pace")
		}
	}
	return domains, nil
}

// Covering returns the narrowest entry that a domain falls under, or "" if that has no limit or there is none.
func (d Domains) Covering(domain string) string {
	for ; domain != ""; _, domain, _ = strings.Cut(domain, ".") {
		if pace, listed := d[domain]; listed && pace.Off() {
			return ""
		} else if listed {
			return domain
		}
	}
	return ""
}
