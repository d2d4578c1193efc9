package fetch

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

const (
	// LongestURL is the most bytes that a resolved URL may have.
	LongestURL = 2048
	// A link may shrink as it is normalised, but one this long is not worth trying.
	longestLink = 4 * LongestURL

	unreserved = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~"
	// These mean something else once escaped, so each stays as it was written.
	// The apostrophe is not among them, lest a URL end a quoted attribute.
	delimiters = "!$&()*+,;=:@/?[]"
)

// What Resolve refuses, apart from a malformed host or port. No error quotes the link.
var (
	ErrNotWeb      = errors.New("it is not an http or https link")
	ErrRelative    = errors.New("it does not start with https:// or http://")
	ErrCredentials = errors.New("it has a user name or password in it")
	ErrTooLong     = fmt.Errorf("it is longer than %d characters", LongestURL)
)

var (
	lineBreaks  = strings.NewReplacer("\t", "", "\n", "", "\r", "")
	schemeStart = lazyregexp.New(`^[a-zA-Z][a-zA-Z0-9+.-]*:`)
	// By the grammar, example.com:8080/x has the scheme example.com.
	hostAndPort = lazyregexp.New(`(?i)^(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+):[0-9]+([/?#]|$)`)
)

// Resolve reads ref as a browser would on the page at base, which may be nil,
// and normalises it by RFC 3986, 6.2.2 and 6.2.3. The result prints as ASCII
// without quotes, spaces or angle brackets, and resolves to itself.
func Resolve(base *url.URL, ref string) (*url.URL, error) {
	ref = lineBreaks.Replace(strings.TrimFunc(ref, func(r rune) bool { return r <= ' ' }))
	start := schemeStart.FindString(ref)
	scheme := strings.ToLower(strings.TrimSuffix(start, ":"))
	if base == nil && (scheme == "" || hostAndPort.MatchString(ref)) {
		return nil, ErrRelative
	}
	if scheme == "" {
		scheme = base.Scheme
	}
	if defaultPorts[scheme] == "" {
		return nil, ErrNotWeb
	}
	if len(ref) > longestLink {
		return nil, ErrTooLong
	}
	// url.Parse refuses links that browsers open, such as /100%, so the parts are cut here.
	rest, fragment, _ := strings.Cut(ref[len(start):], "#")
	path, query, hasQuery := strings.Cut(rest, "?")
	path = strings.ReplaceAll(path, `\`, "/")
	// A browser reads http:x as relative on an http page, and as http://x anywhere else.
	if base == nil || base.Scheme != scheme || strings.HasPrefix(path, "//") {
		base = &url.URL{Scheme: scheme}
		base.Host, path, _ = strings.Cut(strings.TrimLeft(path, "/"), "/")
		path = "/" + path
	}
	u := resolvePath(base, normalEscapes(path))
	if hasQuery || path != "" {
		u.RawQuery, u.ForceQuery = normalEscapes(query), hasQuery && query == ""
	}
	u.RawFragment = normalEscapes(fragment)
	u.Fragment = unescape(u.RawFragment)
	var err error
	if u.Host, err = normalAuthority(scheme, u.Host); err != nil {
		return nil, err
	}
	if len(u.String()) > LongestURL {
		return nil, ErrTooLong
	}
	return u, nil
}

// resolvePath returns a copy of base at an escaped path, which may be relative or have dot segments.
func resolvePath(base *url.URL, path string) *url.URL {
	u, to := *base, base.ResolveReference(&url.URL{Path: unescape(path), RawPath: path})
	u.Path, u.RawPath = cmp.Or(to.Path, "/"), to.RawPath
	return &u
}

// normalEscapes gives a path, query or fragment its one spelling (RFC 3986,
// 6.2.2.1 and 6.2.2.2). A % that starts no escape stands for itself.
func normalEscapes(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for i := 0; i < len(text); i++ {
		c, wasEscaped := text[i], false
		if c == '%' && i+2 < len(text) {
			if value, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				c, wasEscaped = byte(value), true
				i += 2
			}
		}
		if strings.IndexByte(unreserved, c) >= 0 || !wasEscaped && strings.IndexByte(delimiters, c) >= 0 {
			out.WriteByte(c)
		} else {
			fmt.Fprintf(&out, "%%%02X", c)
		}
	}
	return out.String()
}

// unescape decodes text, or leaves it as it is if an escape is malformed.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}
