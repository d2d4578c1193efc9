package page

import (
	"bufio"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// A source is a body as valid UTF-8.
type source struct {
	*bufio.Reader
	encoding encoding.Encoding
	isUTF    bool
}

var (
	// bodyStart is a byte-order mark and an XML declaration, if they are there.
	bodyStart = regexp.MustCompile(`^([^\x00-\x7f]*)(?:\s*<\?xml\s[^>]*encoding\s*=\s*["']\s*([\w.:-]+)[^>]*>)?`)
	nonASCII  = regexp.MustCompile(`[^\x00-\x7f]+`)
)

func newSource(body *bufio.Reader, contentType string) *source {
	head, _ := body.Peek(1024) // Parse reports a failed read
	// Package charset knows only HTML's way to declare, and the é makes its default UTF-8 and not Windows-1252.
	head = bodyStart.ReplaceAll(head, []byte(`${1}é<meta charset="$2">`))
	found, name, _ := charset.DetermineEncoding(head, contentType)
	text := transform.NewReader(body, transform.Chain(unicode.BOMOverride(found.NewDecoder()), runes.ReplaceIllFormed()))
	return &source{bufio.NewReaderSize(text, headBytes), found, strings.HasPrefix(name, "utf-")}
}

// encodeQuery escapes a ref's query in the page's own encoding, as browsers do. An old server would not
// find the page by UTF-8.
func (s *source) encodeQuery(ref string) string {
	beforeFragment, _, _ := strings.Cut(ref, "#")
	path, query, found := strings.Cut(beforeFragment, "?")
	if !found || s.isUTF {
		return ref
	}
	query = nonASCII.ReplaceAllStringFunc(query, func(run string) string {
		encoded, _ := encoding.HTMLEscapeUnsupported(s.encoding.NewEncoder()).String(run) // it takes any UTF-8
		return url.QueryEscape(encoded)
	})
	return path + "?" + query + ref[len(beforeFragment):]
}
