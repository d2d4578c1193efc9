package page

import (
	"bufio"
	"bytes"
	"io"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	utf16BE = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)

	charsetParameter = regexp.MustCompile(`(?i)charset\s*=\s*["']?\s*([\w.:-]+)`)
	nonASCII         = regexp.MustCompile(`[^\x00-\x7f]+`)
)

// outerCharset is the charset by the byte order mark, else by the header, else nil.
func outerCharset(head []byte, contentType string) encoding.Encoding {
	starts := func(prefix string) bool { return bytes.HasPrefix(head, []byte(prefix)) }
	switch {
	case starts("\xEF\xBB\xBF"):
		return unicode.UTF8
	case starts("\xFE\xFF"), starts("\x00<"):
		return utf16BE
	case starts("\xFF\xFE"), starts("<\x00"):
		return utf16LE
	}
	return charsetNamed(submatch(charsetParameter, contentType))
}

// innerCharset is the charset that a body declares. A declaration that could be read as ASCII is not in UTF-16.
func innerCharset(label string) encoding.Encoding {
	if charset := charsetNamed(label); !isUnicode(charset) {
		return charset
	}
	return unicode.UTF8
}

// charsetNamed knows the names that browsers know, and gives nil for others.
func charsetNamed(label string) encoding.Encoding {
	switch strings.ToLower(label) {
	case "cp949", "ms949", "x-windows-949", "uhc", "euckr", "euc_kr":
		return korean.EUCKR // which is CP949, its superset
	}
	charset, err := htmlindex.Get(label)
	if err != nil || charset == encoding.Replacement {
		return nil
	}
	return charset
}

func isUnicode(charset encoding.Encoding) bool {
	return charset == unicode.UTF8 || charset == utf16BE || charset == utf16LE
}

func submatch(pattern *regexp.Regexp, s string) string {
	if match := pattern.FindStringSubmatch(s); match != nil {
		return match[1]
	}
	return ""
}

// decoder drops a byte order mark, and never fails: what it cannot read becomes U+FFFD.
func decoder(charset encoding.Encoding) transform.Transformer {
	if charset == unicode.UTF8 {
		return unicode.UTF8BOM.NewDecoder()
	}
	return unicode.BOMOverride(charset.NewDecoder())
}

func decodeHead(head []byte, charset encoding.Encoding) string {
	if charset != nil {
		head, _, _ = transform.Bytes(decoder(charset), head)
	}
	return string(head)
}

// A source is a body as valid UTF-8. If nothing declares a charset, the choice waits for the first byte that
// is not ASCII: UTF-8 if the bytes from there read as that, else Windows-1252.
type source struct {
	body    *bufio.Reader
	charset encoding.Encoding // nil until it is known
	decoded io.Reader
}

func newSource(body *bufio.Reader, charset encoding.Encoding) *source {
	s := &source{body: body, charset: charset}
	if charset != nil {
		s.decoded = transform.NewReader(body, decoder(charset))
	}
	return s
}

func (s *source) Read(p []byte) (int, error) {
	if s.decoded != nil {
		return s.decoded.Read(p)
	}
	ahead, err := s.body.Peek(4 << 10)
	if len(ahead) == 0 {
		return 0, err
	}
	ascii := 0
	for ascii < min(len(ahead), len(p)) && ahead[ascii] < utf8.RuneSelf {
		ascii++
	}
	if ahead[0] < utf8.RuneSelf {
		return s.body.Read(p[:ascii])
	}
	s.charset = charmap.Windows1252
	if looksLikeUTF8(ahead) {
		s.charset = unicode.UTF8
	}
	s.decoded = transform.NewReader(s.body, s.charset.NewDecoder())
	return s.decoded.Read(p)
}

// looksLikeUTF8 forgives a few bad bytes among many good ones, as where a server cut a summary in mid-character.
func looksLikeUTF8(text []byte) bool {
	var good, bad int
	for len(text) > 0 && utf8.FullRune(text) {
		r, size := utf8.DecodeRune(text)
		if size > 1 {
			good++
		} else if r == utf8.RuneError {
			bad++
		}
		text = text[size:]
	}
	return good > 0 && good >= 4*bad
}

// encodeQuery escapes what is not ASCII in a ref's query in the page's own charset, as the URL standard has
// browsers do. An old server would not find the page by UTF-8.
func (s *source) encodeQuery(ref string) string {
	if s.charset == nil || isUnicode(s.charset) {
		return ref
	}
	beforeFragment, _, _ := strings.Cut(ref, "#")
	path, query, found := strings.Cut(beforeFragment, "?")
	if !found {
		return ref
	}
	query = nonASCII.ReplaceAllStringFunc(query, func(run string) string {
		encoded, _ := encoding.HTMLEscapeUnsupported(s.charset.NewEncoder()).String(run) // it takes any UTF-8
		return url.QueryEscape(encoded)
	})
	return path + "?" + query + ref[len(beforeFragment):]
}
