package sheet

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// encoding/xml holds a whole token in memory.
const maxTokenBytes = 2 << 20

var errLongToken = fmt.Errorf("a cell is far over the limit of %d KiB; shorten it, or remove its column", MaxCellBytes>>10)

// part reads one XML file of a workbook, a tag at a time.
type part struct {
	io.ReadCloser
	decoder *xml.Decoder
	// sinceToken counts the bytes read for the next token.
	sinceToken int
	depth      int
	// text is what came before the latest tag, up to just past a cell's limit.
	text []byte
}

func (w *workbook) open(name string) (*part, error) {
	file := w.parts[name]
	if file == nil {
		return nil, damage{fmt.Errorf("the part %.100q is missing", name)}
	}
	content, err := file.Open()
	if err != nil {
		return nil, damage{err}
	}
	p := &part{ReadCloser: content}
	// A part is UTF-8, or else UTF-16 with a mark, whatever it declares.
	p.decoder = xml.NewDecoder(bufio.NewReaderSize(transform.NewReader(p, unicode.BOMOverride(transform.Nop)), 32<<10))
	p.decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	return p, nil
}

func (p *part) Read(buffer []byte) (int, error) {
	if p.sinceToken > maxTokenBytes {
		return 0, errLongToken
	}
	n, err := p.ReadCloser.Read(buffer)
	p.sinceToken += n
	return n, err
}

// tag is a start or end tag, without its namespace, which differs between the strict and the usual format.
type tag struct {
	name       string
	isEnd      bool
	attributes []xml.Attr
}

func (t tag) opens(name string) bool  { return !t.isEnd && t.name == name }
func (t tag) closes(name string) bool { return t.isEnd && t.name == name }

func (t tag) attribute(name string) string {
	for _, attribute := range t.attributes {
		if attribute.Name.Local == name {
			return attribute.Value
		}
	}
	return ""
}

func (t tag) isTrue(name string) bool {
	value := t.attribute(name)
	return value == "1" || value == "true"
}

// nextTag returns io.EOF only when every element has been closed.
func (p *part) nextTag() (tag, error) {
	p.text = p.text[:0]
	for {
		p.sinceToken = 0
		token, err := p.decoder.RawToken()
		switch {
		case errors.Is(err, io.EOF) && p.depth == 0, errors.Is(err, errLongToken):
			return tag{}, err
		case err != nil:
			return tag{}, damage{err}
		}
		switch token := token.(type) {
		case xml.StartElement:
			p.depth++
			return tag{name: token.Name.Local, attributes: token.Attr}, nil
		case xml.EndElement:
			p.depth--
			return tag{name: token.Name.Local, isEnd: true}, nil
		case xml.CharData:
			p.text = appendBounded(p.text, token)
		}
	}
}

// appendBounded keeps enough of a text to show that it is over a cell's limit, even when every character was escaped.
func appendBounded(text, more []byte) []byte {
	return append(text, more[:min(len(more), max(8*MaxCellBytes-len(text), 0))]...)
}

// textUntil reads to the end of an element, and joins its values and runs of text, without their phonetic guides.
func (p *part) textUntil(end string) (string, error) {
	var text []byte
	for inGuide := false; ; {
		t, err := p.nextTag()
		switch {
		case errors.Is(err, io.EOF):
			return "", damage{io.ErrUnexpectedEOF}
		case err != nil:
			return "", err
		case t.closes(end):
			return unescape(string(text)), nil
		case t.name == "rPh":
			inGuide = !t.isEnd
		case !inGuide && (t.closes("t") || t.closes("v")):
			text = appendBounded(text, p.text)
		}
	}
}

// Workbooks write a character that XML cannot hold as _x000D_.
var escapes = regexp.MustCompile(`_x[[:xdigit:]]{4}_`)

func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escapes.ReplaceAllStringFunc(text, func(escape string) string {
		code, _ := strconv.ParseUint(escape[2:6], 16, 16) // the pattern has checked it
		return string(rune(code))
	})
}
