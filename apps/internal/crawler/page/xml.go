package page

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"io"
	"strings"

	"golang.org/x/net/html/atom"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// A field is cut here, which leaves enough for a summary even after much markup.
const mostFieldBytes = 256 << 10

// An xmlReader walks a feed or a sitemap. It matches tags itself, because a lenient xml.Decoder answers
// a stray end tag by closing every element, and the document would seem to end there.
type xmlReader struct {
	decoder *xml.Decoder
	guard   *tokenGuard
}

func newXMLReader(text io.Reader) xmlReader {
	allowed := transform.Chain(runes.Map(breakToSpace), runes.Remove(runes.Predicate(isForbidden)))
	guard := &tokenGuard{in: bufio.NewReader(transform.NewReader(text, allowed))}
	decoder := xml.NewDecoder(guard)
	decoder.Strict, decoder.Entity = false, xml.HTMLEntity
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	return xmlReader{decoder, guard}
}

// isForbidden finds the characters that feeds often hold and that xml.Decoder refuses even when lenient.
func isForbidden(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == '\uFFFE' || r == '\uFFFF'
}

// breakToSpace keeps apart the words around a word processor's line or page break.
func breakToSpace(r rune) rune {
	if r == '\v' || r == '\f' {
		return ' '
	}
	return r
}

// rootName names the first element of a body, unless text comes before it.
func rootName(head string) string {
	root, err := newXMLReader(strings.NewReader(head)).root()
	if err != nil {
		return ""
	}
	return root.Name.Local
}

func (x xmlReader) root() (*element, error) {
	for {
		token, err := x.next()
		if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			return newElement(token, &element{}), nil
		case xml.CharData:
			if oneLine(string(token), titleLength) != "" {
				return nil, ErrUnknown
			}
		}
	}
}

// children calls visit with each child of parent, which must consume it: by children, text or skip.
func (x xmlReader) children(parent *element, visit func(child *element) error) error {
	for {
		token, err := x.next()
		if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if err := visit(newElement(token, parent)); err != nil {
				return err
			}
		case xml.EndElement:
			if !parent.endsAt(token) {
				return x.mismatch(parent, token)
			}
			return nil
		}
	}
}

// text returns what e holds. Elements in it are written as bare tags, and need not be closed.
func (x xmlReader) text(e *element) (string, error) {
	return x.gather(e, func(text string) string { return text })
}

// markup returns what e holds as HTML, for an element whose children are XHTML.
func (x xmlReader) markup(e *element) (string, error) { return x.gather(e, html.EscapeString) }

func (x xmlReader) skip(e *element) error { return x.contents(e, func(xml.Token) {}) }

func (x xmlReader) gather(e *element, escape func(string) string) (string, error) {
	var out strings.Builder
	err := x.contents(e, func(token xml.Token) {
		room := mostFieldBytes - out.Len()
		if room <= 0 {
			return
		}
		switch token := token.(type) {
		case xml.CharData:
			out.WriteString(escape(string(token[:min(len(token), room)])))
		case xml.StartElement:
			out.WriteString("<" + tagName(token.Name) + ">")
		case xml.EndElement:
			out.WriteString("</" + tagName(token.Name) + ">")
		}
	})
	return out.String(), err
}

// tagName drops the prefix of XHTML, and keeps any other, which marks a tag that is not for reading.
func tagName(name xml.Name) string {
	if name.Space == "" || atom.Lookup([]byte(name.Local)) != 0 {
		return name.Local
	}
	return name.Space + ":" + name.Local
}

// contents passes on each token up to the end of e.
func (x xmlReader) contents(e *element, use func(xml.Token)) error {
	// An element in e may share the name of e, or that of its parent.
	var sameName, parentName int
	for {
		token, err := x.next()
		if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if e.endsAt(token.End()) {
				sameName++
			} else if e.parent.endsAt(token.End()) {
				parentName++
			}
		case xml.EndElement:
			if e.endsAt(token) {
				sameName--
			} else if e.parent.endsAt(token) {
				parentName--
			}
			if sameName < 0 {
				return nil
			} else if parentName < 0 {
				return x.mismatch(e, token)
			}
		}
		use(token)
	}
}

func (x xmlReader) next() (xml.Token, error) {
	x.guard.nextToken()
	token, err := x.decoder.RawToken()
	if err == nil {
		return token, nil
	}
	line, _ := x.decoder.InputPos()
	var syntax *xml.SyntaxError
	switch isSyntax := errors.As(err, &syntax); {
	case errors.Is(err, io.EOF), isSyntax && strings.HasPrefix(syntax.Msg, "unexpected EOF"):
		return nil, fmt.Errorf("the XML is cut off at line %d", line)
	case isSyntax:
		return nil, fmt.Errorf("the XML is broken at line %d: %s", line, oneLine(syntax.Msg, 60))
	}
	return nil, err
}

func (x xmlReader) mismatch(open *element, end xml.EndElement) error {
	line, _ := x.decoder.InputPos()
	return fmt.Errorf("the XML is broken at line %d: </%s> comes where <%s> is still open",
		line, oneLine(end.Name.Local, 40), oneLine(open.Name.Local, 40))
}
