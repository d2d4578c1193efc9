package page

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"golang.org/x/net/html/atom"
	"golang.org/x/net/html/charset"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// A field is cut here, which leaves enough for a summary even after much markup.
const mostFieldBytes = 256 << 10

// An xmlReader streams a feed or a sitemap into a Document. After its first error it reads nothing more.
//
// It matches tags itself and does not use DecodeElement, because a lenient xml.Decoder answers a stray end tag,
// such as </p> in a description, by closing every element.
type xmlReader struct {
	builder
	decoder *xml.Decoder
	guard   *tokenGuard
	err     error
	// site is a feed's own link.
	site string
}

// newXMLReader takes the encoding from the XML declaration, unless the body is decoded already.
func newXMLReader(body *bufio.Reader, decoded bool) *xmlReader {
	guard := &tokenGuard{Reader: body}
	decoder := xml.NewDecoder(guard)
	decoder.Strict, decoder.Entity = false, xml.HTMLEntity
	decoder.CharsetReader = func(label string, _ io.Reader) (io.Reader, error) {
		if decoded {
			return guard, nil
		}
		text, err := charset.NewReaderLabel(label, body)
		if err != nil {
			return nil, &xml.SyntaxError{Msg: err.Error()}
		}
		guard.Reader, decoded = bufio.NewReader(text), true
		return guard, nil
	}
	return &xmlReader{decoder: decoder, guard: guard}
}

func parseXML(body *bufio.Reader, decoded bool, kind Kind, read func(x *xmlReader, root *element)) (*Document, error) {
	x := newXMLReader(body, decoded)
	x.builder = newBuilder(kind)
	read(x, x.root())
	return x.Document, x.err
}

var prolog = lazyregexp.New(`(?s)^(\s|<\?.*?>|<!--.*?-->)*`)

// rootName names the first element of a body, unless text comes before it.
func rootName(head string) string {
	head = head[len(prolog.FindString(head)):] // a fault in it is for the parser to report
	return newXMLReader(bufio.NewReader(strings.NewReader(head)), true).root().Name.Local
}

func (x *xmlReader) root() *element {
	for x.err == nil {
		switch token := x.next().(type) {
		case xml.StartElement:
			return newElement(token, &element{})
		case xml.CharData:
			if oneLine(string(token), titleLength) != "" {
				x.err = ErrUnknown
			}
		}
	}
	return &element{}
}

// children yields each child of parent, and skips it if the caller has not read it.
func (x *xmlReader) children(parent *element) iter.Seq[*element] {
	return func(yield func(*element) bool) {
		for !parent.closed && x.err == nil {
			switch token := x.next().(type) {
			case xml.StartElement:
				child := newElement(token, parent)
				if !yield(child) {
					return
				}
				x.text(child)
			case xml.EndElement:
				x.close(parent, token)
			}
		}
	}
}

func (x *xmlReader) text(e *element) string {
	return x.contents(e, func(text string) string { return text })
}

// contents reads to the end of e, and returns what it holds. Elements in it are written as bare tags, and need not be closed.
func (x *xmlReader) contents(e *element, escape func(string) string) string {
	var out strings.Builder
	write := func(text string) { out.WriteString(text[:min(len(text), mostFieldBytes-out.Len())]) }
	// An element in e may share the name of e, or that of its parent.
	inner := map[*element]int{}
	for !e.closed && x.err == nil {
		switch token := x.next().(type) {
		case xml.CharData:
			write(escape(string(token)))
		case xml.StartElement:
			inner[e.endedBy(token.End())]++
			write("<" + tagName(token.Name) + ">")
		case xml.EndElement:
			if ended := e.endedBy(token); ended != nil && inner[ended] == 0 {
				x.close(e, token)
			} else {
				inner[ended]--
				write("</" + tagName(token.Name) + ">")
			}
		}
	}
	return out.String()
}

// tagName drops the prefix of XHTML, and keeps any other, which marks a tag that is not for reading.
func tagName(name xml.Name) string {
	if name.Space == "" || atom.Lookup([]byte(name.Local)) != 0 {
		return name.Local
	}
	return name.Space + ":" + name.Local
}

func (x *xmlReader) close(e *element, end xml.EndElement) {
	e.closed = true
	if e.endedBy(end) != e {
		line, _ := x.decoder.InputPos()
		x.err = fmt.Errorf("the XML is broken at line %d: </%s> comes where <%s> is still open",
			line, oneLine(end.Name.Local, 40), oneLine(e.Name.Local, 40))
	}
}

func (x *xmlReader) next() xml.Token {
	x.guard.nextToken()
	token, err := x.decoder.RawToken()
	line, _ := x.decoder.InputPos()
	switch syntax, isSyntax := errors.AsType[*xml.SyntaxError](err); {
	case errors.Is(err, io.EOF), isSyntax && strings.HasPrefix(syntax.Msg, "unexpected EOF"):
		err = fmt.Errorf("the XML is cut off at line %d", line)
	case isSyntax:
		err = fmt.Errorf("the XML is broken at line %d: %s", line, oneLine(syntax.Msg, 60))
	}
	x.err = err
	return token
}
