package message

import (
	"errors"
	"fmt"
	"maps"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// Header is one line of a message's header. Its value is printable ASCII.
type Header struct{ Name, Value string }

// The limits are the same on every provider, so that a campaign can move between accounts. The lengths of a header are SES's,
// and fill a line of RFC 5322. Those of tags are Mailgun's.
const (
	mostHeaders, longestHeaderValue = 10, 870
	MostTags                        = 3
)

// OwnTagPrefix starts the tags that Drumbeat gives to mail.
const OwnTagPrefix = "drumbeat-"

var (
	headerName = lazyregexp.New(`^[A-Za-z0-9][\w.-]{0,125}$`)
	tagForm    = lazyregexp.New(`^[!-~]([ -~]{0,126}[!-~])?$`)
)

// ownedHeaders are those that a campaign cannot set, in lower case, and what to do about each.
var ownedHeaders = []struct {
	names *lazyregexp.Regexp
	why   string
}{
	{lazyregexp.New(`^(from|sender)$`), "comes from from_address; set that instead"},
	{lazyregexp.New(`^reply-to$`), "comes from reply_to; set that instead"},
	{lazyregexp.New(`^subject$`), "comes from subject; set that instead"},
	{lazyregexp.New(`^(x-tags|x-mailgun-tag|x-pm-tag|x-ses-message-tags)$`), "comes from tags; set those instead"},
	{lazyregexp.New(`^(to|cc|bcc|resent-.*|apparently-to)$`), "names recipients, and each message goes to one person of the audience; remove it"},
	{lazyregexp.New(`^(date|message-id|mime-version|content-(type|transfer-encoding|disposition|id|length)|list-unsubscribe(-post)?)$`), "Drumbeat sets; remove it"},
	{lazyregexp.New(`^(return-path|delivered-to|received(-spf)?|(dkim|domainkey)-signature|authentication-results|arc-.*)$`), "mail servers set; remove it"},
	{lazyregexp.New(`^x-((mailgun|ses|pm|sg)-.*|smtpapi)$`), "a provider takes as an instruction; remove it"},
}

// checkedHeaders returns the headers in order of name, ready to send.
func (c Content) checkedHeaders() (headers []Header, err error) {
	if len(c.Headers) > mostHeaders {
		return nil, fmt.Errorf("headers has %d names, and the limit is %d; remove some", len(c.Headers), mostHeaders)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Headers)) {
		if slices.ContainsFunc(headers, func(other Header) bool { return strings.EqualFold(other.Name, name) }) {
			return nil, fmt.Errorf("headers has %q twice, in different letter case; keep one", name)
		}
		value, err := headerValue(name, strings.TrimSpace(c.Headers[name]))
		if err != nil {
			return nil, fmt.Errorf("headers has %.60q, %w", name, err)
		}
		headers = append(headers, Header{name, value})
	}
	return headers, nil
}

func headerValue(name, text string) (string, error) {
	if !headerName.MatchString(name) {
		return "", errors.New("which is not a header's name; use up to 126 ASCII letters, digits and hyphens, as in X-Campaign")
	}
	for _, owned := range ownedHeaders {
		if owned.names.MatchString(strings.ToLower(name)) {
			return "", errors.New("which " + owned.why)
		}
	}
	value := encodeWords(text)
	switch {
	case text == "":
		return "", errors.New("with no value; give one, or remove it")
	case strings.Map(spaceForControl, text) != text:
		return "", errors.New("with a line break or another control character; write it on one line")
	case strings.Contains(text, "{{") || opensLiquidTag(text):
		return "", errors.New("with a Liquid tag, but a header is the same for everyone; write it out")
	case len(value) > longestHeaderValue:
		return "", fmt.Errorf("which is %d characters as it is sent, and the limit is %d; shorten it", len(value), longestHeaderValue)
	}
	return value, nil
}

// encodeWords encodes from the first word that is not ASCII to the last (RFC 2047), so that what follows a name, as in List-Id, keeps its meaning.
func encodeWords(text string) string {
	isForeign := func(r rune) bool { return r >= utf8.RuneSelf }
	first := strings.IndexFunc(text, isForeign)
	if first < 0 {
		return text
	}
	start, last := strings.LastIndexByte(text[:first], ' ')+1, strings.LastIndexFunc(text, isForeign)
	end := last + strings.IndexByte(text[last:]+" ", ' ')
	return text[:start] + mime.BEncoding.Encode("utf-8", text[start:end]) + text[end:]
}

func (c Content) checkTags() error {
	if len(c.Tags) > MostTags {
		return fmt.Errorf("tags lists %d, and the limit is %d; remove some", len(c.Tags), MostTags)
	}
	for i, tag := range c.Tags {
		switch lower := strings.ToLower(tag); {
		case !tagForm.MatchString(tag) || strings.ContainsAny(tag, ",%{}"): // a provider could read those as a list or a variable
			return fmt.Errorf("tags has %.60q; use 1 to 128 ASCII characters, with no comma, %%, brace or space at either end", tag)
		case strings.HasPrefix(lower, OwnTagPrefix):
			return fmt.Errorf("tags has %.60q, and those that start with %s are Drumbeat's own; choose another", tag, OwnTagPrefix)
		case slices.ContainsFunc(c.Tags[:i], func(other string) bool { return strings.EqualFold(other, tag) }):
			return fmt.Errorf("tags has %.60q twice; keep one", tag)
		}
	}
	return nil
}
