package page

import (
	"bufio"
	"bytes"
	"fmt"
	"html"
	"io"
	"unicode"
	"unicode/utf8"
)

// A mender rewrites the slips that real feeds are full of, and that xml.Decoder refuses even when not strict:
// control characters, HTML's entities, a stray < or ]]>, two hyphens in a comment, and declarations of XML 1.1.
// It keeps every line break, so that errors name the right line.
type mender struct {
	in      *bufio.Reader
	pending []byte // mended, and not yet read
	scratch []byte
	closer  string // what ends the CDATA section, comment or instruction that we are in
}

const (
	cdataOpener, cdataCloser = "<![CDATA[", "]]>"
	longestReference         = len("&CounterClockwiseContourIntegral;")
)

func newMender(text io.Reader) *mender { return &mender{in: bufio.NewReader(text)} }

func (m *mender) Read(p []byte) (int, error) {
	for len(m.pending) == 0 {
		ahead, err := m.in.Peek(m.in.Size())
		if len(ahead) == 0 {
			return 0, err
		}
		end, at := len(ahead), 0
		if err == nil {
			end -= longestReference // so that each step sees the whole of what it mends
		}
		for m.pending = m.scratch[:0]; at < end; {
			if c := ahead[at]; m.closer == "" && isPlain(c) {
				m.pending, at = append(m.pending, c), at+1
			} else {
				at += m.step(ahead[at:])
			}
		}
		m.scratch = m.pending
		_, _ = m.in.Discard(at) // they are buffered
	}
	n := copy(p, m.pending)
	m.pending = m.pending[n:]
	return n, nil
}

// step mends the start of text, and returns how many bytes it took.
func (m *mender) step(text []byte) int {
	starts := func(prefix string) bool { return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix }
	r, size := utf8.DecodeRune(text)
	switch {
	case m.closer != "" && starts(m.closer):
		if size = len(m.closer); m.closer == cdataCloser {
			m.emit(cdataCloser)
		}
		m.closer = ""
	case m.closer != "" && m.closer != cdataCloser && r != '\n': // comments and instructions are dropped
	case m.closer != "" || r != '<' && r != '&' && r != ']':
		if isXMLCharacter(r) {
			m.pending = utf8.AppendRune(m.pending, r)
		} else if unicode.IsSpace(r) {
			m.emit(" ")
		}
	case r == '&':
		return m.reference(text)
	case starts(cdataOpener):
		m.emit(cdataOpener)
		m.closer, size = cdataCloser, len(cdataOpener)
	case starts(cdataCloser):
		m.emit("]]&gt;")
		size = len(cdataCloser)
	case starts("<!--"):
		m.closer, size = "-->", len("<!--")
	case starts("<?"):
		m.closer = ">"
	case r == '<' && !opensTag(text[1:]):
		m.emit("&lt;")
	default:
		m.pending = append(m.pending, text[0])
	}
	return size
}

func (m *mender) emit(s string) { m.pending = append(m.pending, s...) }

// reference turns what HTML would read as a character into XML's spelling of it. Any other & is text,
// so an entity that a DTD defines is never expanded.
func (m *mender) reference(text []byte) int {
	end := bytes.IndexByte(text[:min(len(text), longestReference)], ';') + 1
	if end > 0 && isReference(text[:end]) {
		if characters := html.UnescapeString(string(text[:end])); isWholeReference(characters) {
			for _, r := range characters {
				if isXMLCharacter(r) {
					m.pending = fmt.Appendf(m.pending, "&#%d;", r)
				} else if unicode.IsSpace(r) {
					m.emit(" ")
				}
			}
			return end
		}
	}
	m.emit("&amp;")
	return 1
}

// isReference reports whether only a name or a number stands between the & and the ; of text.
func isReference(text []byte) bool {
	name := bytes.TrimPrefix(text[1:len(text)-1], []byte("#"))
	return len(name) > 0 && !bytes.ContainsFunc(name, func(r rune) bool {
		return r >= utf8.RuneSelf || !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
}

// isWholeReference reports whether unescaping used up a reference, and not just its start, as in "&copy2;".
func isWholeReference(unescaped string) bool {
	return unescaped == ";" || unescaped[len(unescaped)-1] != ';'
}

func isPlain(c byte) bool { return ' ' <= c && c <= '~' && c != '<' && c != '&' && c != ']' }

func isXMLCharacter(r rune) bool {
	return r >= ' ' && r != '\uFFFE' && r != '\uFFFF' || r == '\t' || r == '\n' || r == '\r'
}

func opensTag(afterBracket []byte) bool {
	r, _ := utf8.DecodeRune(afterBracket)
	return r == '/' || r == '!' || r == '_' || unicode.IsLetter(r)
}
