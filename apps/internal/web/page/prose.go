package page

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// A shorter paragraph is likelier a date or a byline, and is the summary only if none is longer.
const realParagraphLength = 40

// Less than this may be a notice that every page has.
const leastProseBytes = 400

// furniture is what a site puts around each of its pages.
var furniture = []atom.Atom{atom.Nav, atom.Header, atom.Footer, atom.Aside, atom.Dialog}

// prose finds a title and a summary in the text of a page, for when its meta elements give none.
type prose struct {
	open                  openElements
	title, heading        line
	inTitle, inHeading    bool
	paragraph             line
	inParagraph, inLink   bool
	linked                int // how many characters of paragraph are in links
	firstReal, firstShort string
	inProse               bool // in any paragraph outside the furniture, and not only the first
	words                 hash.Hash
	wordBytes             int
}

func (p *prose) tag(token html.TokenType, tag atom.Atom) {
	starts := token == html.StartTagToken
	if tag == atom.A {
		p.inLink = false // links do not nest
	}
	p.open.note(token, tag)
	p.inTitle = starts && tag == atom.Title && len(p.title.runes) == 0 && p.open[atom.Svg]+p.open[atom.Template] == 0
	switch {
	case tag == atom.Br:
		p.write(" ")
	case isBlock(tag):
		p.open[atom.Svg] = 0 // a block ends an SVG that was left open
		p.write(" ")
		p.endParagraph()
		p.inProse = starts && tag == atom.P && !p.open.any(furniture)
		p.inParagraph = p.inProse && p.firstReal == ""
		if tag == atom.H1 || len(p.heading.runes) > 0 && tag != atom.Div {
			p.inHeading = starts && tag == atom.H1 && len(p.heading.runes) == 0
		}
	}
}

func (p *prose) text(z *html.Tokenizer) {
	if p.inTitle {
		p.title.write(string(z.Text()))
	} else if (p.inHeading || p.inProse) && !p.open.any(unread) {
		p.write(string(z.Text()))
	}
}

func (p *prose) write(text string) {
	if p.inHeading {
		p.heading.write(text)
	}
	if p.inProse {
		if p.words == nil {
			p.words = sha256.New()
		}
		for word := range strings.FieldsSeq(text) {
			n, _ := io.WriteString(p.words, word) // a hash takes everything
			p.wordBytes += n
		}
	}
	if p.inParagraph {
		before := len(p.paragraph.runes)
		p.paragraph.write(text)
		if p.inLink {
			p.linked += len(p.paragraph.runes) - before
		}
	}
}

func (p *prose) endParagraph() {
	// A paragraph that is nearly all links is a menu.
	if length := len(p.paragraph.runes); 4*p.linked < 3*length {
		if length >= realParagraphLength {
			p.firstReal = p.paragraph.cut(summaryLength)
		} else if p.firstShort == "" {
			p.firstShort = p.paragraph.cut(summaryLength)
		}
	}
	p.paragraph, p.linked = line{runes: p.paragraph.runes[:0]}, 0
}

func (p *prose) bestTitle() string {
	return cmp.Or(p.title.cut(titleLength), p.heading.cut(titleLength))
}

func (p *prose) bestParagraph() string {
	p.endParagraph()
	return cmp.Or(p.firstReal, p.firstShort)
}

func (p *prose) hash() string {
	if p.wordBytes < leastProseBytes {
		return ""
	}
	return hex.EncodeToString(p.words.Sum(nil))
}
