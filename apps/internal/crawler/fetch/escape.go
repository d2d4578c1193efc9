package fetch

import (
	"net/url"
	"strconv"
	"strings"
)

const (
	upperHex = "0123456789ABCDEF"
	// These mean something else once escaped, so each stays as it was written.
	// The apostrophe is not among them, lest a URL end a quoted attribute.
	delimiters = "!$&()*+,;=:@/?[]"
)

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
		if unreserved(c) || !wasEscaped && strings.IndexByte(delimiters, c) >= 0 {
			out.WriteByte(c)
		} else {
			out.Write([]byte{'%', upperHex[c>>4], upperHex[c&15]})
		}
	}
	return out.String()
}

func unreserved(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' ||
		c == '-' || c == '.' || c == '_' || c == '~'
}

// unescape decodes text, or leaves it as it is if an escape is malformed.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}
