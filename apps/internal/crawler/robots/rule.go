package robots

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// A rule is an allow or disallow line.
type rule struct {
	pattern  string // in normal form, with wildcard for each *
	anchored bool   // it ended in $
	allow    bool
}

// wildcard cannot occur in normal form, so a * that was written %2A stays literal (section 2.2.3).
const wildcard = "\x00"

func newRule(value string, allow bool) rule {
	value, anchored := strings.CutSuffix(value, "$")
	path, query, hasQuery := strings.Cut(value, "?")
	pattern := normalPattern(path, pathDelimiters)
	if hasQuery {
		pattern += "?" + normalPattern(query, queryDelimiters)
	}
	return rule{pattern: pattern, anchored: anchored, allow: allow}
}

func normalPattern(pattern, delimiters string) string {
	pieces := strings.Split(pattern, "*")
	for i, piece := range pieces {
		pieces[i] = normal(piece, delimiters)
	}
	return strings.Join(pieces, wildcard)
}

// precedence grows with the rule's octets, and by less than one octet if it allows.
func (r rule) precedence() int {
	precedence := 2 * len(r.pattern)
	if r.anchored {
		precedence += 2
	}
	if r.allow {
		precedence++
	}
	return precedence
}

// matches takes the earliest place for each piece between wildcards. No later place could do better,
// so it never backtracks.
func (r rule) matches(target string) bool {
	piece, pattern, more := strings.Cut(r.pattern, wildcard)
	target, ok := strings.CutPrefix(target, piece)
	for ok && more {
		piece, pattern, more = strings.Cut(pattern, wildcard)
		if !more && r.anchored {
			return strings.HasSuffix(target, piece)
		}
		_, target, ok = strings.Cut(target, piece)
	}
	return ok && (!r.anchored || target == "")
}

// These mean one thing when escaped and another when not.
const pathDelimiters, queryDelimiters = "/?&=", "&="

// spellingsOf gives u's path and query in normal form. A rule such as /*%2F reaches into the query without
// saying so, and needs a second spelling, in which the query is treated as a path.
func spellingsOf(u *url.URL) []string {
	path := normal(u.EscapedPath(), pathDelimiters)
	if path == "" {
		path = "/"
	}
	if u.RawQuery == "" && !u.ForceQuery {
		return []string{path}
	}
	return slices.Compact([]string{
		path + "?" + normal(u.RawQuery, queryDelimiters),
		path + "?" + normal(u.RawQuery, pathDelimiters),
	})
}

// normal gives each octet one spelling, so that escaping makes no difference to a match (section 2.2.2):
// visible ASCII stands for itself, and the rest is escaped in upper case.
func normal(s, delimiters string) string {
	const hex = "0123456789ABCDEF"
	var out strings.Builder
	out.Grow(len(s))
	for i := 0; i < len(s); i++ {
		c, staysEscaped := s[i], false
		if c == '%' && i+2 < len(s) {
			if octet, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
				c, i = byte(octet), i+2
				staysEscaped = c == '%' || strings.IndexByte(delimiters, c) >= 0
			}
		}
		if staysEscaped || c <= ' ' || c > '~' {
			out.Write([]byte{'%', hex[c>>4], hex[c&15]})
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}
