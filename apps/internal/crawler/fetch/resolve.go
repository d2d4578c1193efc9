// Package fetch reads links and fetches them from strangers' servers.
//
// Resolve turns a link into a normal URL, which is the form that every other
// function here expects. A Client makes one guarded request at a time for each
// caller; redirects, retries, robots.txt and politeness are the caller's.
package fetch

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// LongestURL is the most bytes that a resolved URL may have.
const LongestURL = 2048

// A link may shrink as it is normalised, but one this long is not worth trying.
const longestLink = 4 * LongestURL

// What Resolve refuses, apart from a malformed host or port. No error quotes the link.
var (
	ErrNotWeb      = errors.New("it is not an http or https link")
	ErrRelative    = errors.New("it does not start with https:// or http://")
	ErrCredentials = errors.New("it has a user name or password in it")
	ErrTooLong     = fmt.Errorf("it is longer than %d characters", LongestURL)
)

var (
	lineBreaks  = strings.NewReplacer("\t", "", "\n", "", "\r", "")
	schemeStart = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:`)
	// By the grammar, example.com:8080/x has the scheme example.com.
	hostAndPort = regexp.MustCompile(`(?i)^(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+):[0-9]+([/?#]|$)`)
)

// link is a URL in parts that are still as written.
type link struct {
	scheme, authority, path, query, fragment string
	hasAuthority, hasQuery                   bool
}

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
	if defaultPort(scheme) == "" {
		return nil, ErrNotWeb
	}
	if len(ref) > longestLink {
		return nil, ErrTooLong
	}
	l := split(scheme, ref[len(start):], base != nil && base.Scheme == scheme)
	if !l.hasAuthority {
		l.inherit(base)
	}
	return l.normal()
}

// split takes apart what follows the scheme. Like a browser, it reads http:x as
// relative on an http page, and as http://x anywhere else.
func split(scheme, rest string, mayBeRelative bool) link {
	l := link{scheme: scheme}
	rest, l.fragment, _ = strings.Cut(rest, "#")
	rest, l.query, l.hasQuery = strings.Cut(rest, "?")
	l.path = strings.ReplaceAll(rest, `\`, "/")
	if l.hasAuthority = !mayBeRelative || strings.HasPrefix(l.path, "//"); l.hasAuthority {
		l.authority, rest, _ = strings.Cut(strings.TrimLeft(l.path, "/"), "/")
		l.path = "/" + rest
	}
	return l
}

// inherit fills in a relative link, by RFC 3986, 5.2.2.
func (l *link) inherit(base *url.URL) {
	l.authority = base.Host
	if base.User != nil {
		l.authority = base.User.String() + "@" + base.Host
	}
	basePath := "/" + strings.TrimPrefix(base.EscapedPath(), "/")
	switch {
	case l.path == "":
		l.path = basePath
		if !l.hasQuery {
			l.query, l.hasQuery = base.RawQuery, base.RawQuery != "" || base.ForceQuery
		}
	case l.path[0] != '/':
		l.path = basePath[:strings.LastIndexByte(basePath, '/')+1] + l.path
	}
}

func (l *link) normal() (*url.URL, error) {
	host, err := normalAuthority(l.scheme, l.authority)
	if err != nil {
		return nil, err
	}
	u := &url.URL{Scheme: l.scheme, Host: host, RawQuery: normalEscapes(l.query), ForceQuery: l.hasQuery && l.query == ""}
	setPath(u, normalEscapes(l.path))
	u.RawFragment = normalEscapes(l.fragment)
	u.Fragment = unescape(u.RawFragment)
	if len(u.String()) > LongestURL {
		return nil, ErrTooLong
	}
	return u, nil
}

// setPath gives u an escaped, absolute path, less its dot segments (RFC 3986, 5.2.4).
func setPath(u *url.URL, escaped string) {
	segments := strings.Split(strings.TrimPrefix(escaped, "/"), "/")
	kept := make([]string, 0, len(segments))
	for i, segment := range segments {
		if segment == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if segment != "." && segment != ".." {
			kept = append(kept, segment)
		} else if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	u.RawPath = "/" + strings.Join(kept, "/")
	u.Path = unescape(u.RawPath)
}
