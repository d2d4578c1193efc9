package page

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"hash"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// A shorter paragraph is likelier a date or a byline, and is the summary only if none is longer.
// It is in bytes, since a letter of Korean or Chinese says more.
const realParagraphBytes = 45

// Less than this may be a notice that every page has.
const leastProseBytes = 400

// boilerplate is what a site puts around each of its pages.
var boilerplate = []atom.Atom{atom.Nav, atom.Header, atom.Footer, atom.Aside, atom.Dialog}

// prose finds a title and a summary in the text of a page, for when its meta elements give none.
type prose struct {
	open                  openElements
	title, heading        line
	inTitle, inHeading    bool
	paragraph             line
	inParagraph, inLink   bool
	linked                int // how many characters of paragraph are in links
	firstReal, firstShort string
	inProse               bool // in any paragraph outside the boilerplate, and not only the first
	shown, paragraphs     textHash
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
		p.inProse = starts && tag == atom.P && !p.open.any(boilerplate)
		p.inParagraph = p.inProse && p.firstReal == ""
		if tag == atom.H1 || len(p.heading.runes) > 0 && tag != atom.Div {
			p.inHeading = starts && tag == atom.H1 && len(p.heading.runes) == 0
		}
	}
}

func (p *prose) text(z *html.Tokenizer) {
	if p.inTitle {
		p.title.write(string(z.Text()))
		return
	} else if p.open.any(invisible) {
		return
	}
	text := z.Text()
	p.shown.add(text)
	if p.inProse {
		p.paragraphs.add(text)
	}
	if p.inHeading || p.inParagraph {
		p.write(string(text))
	}
}

func (p *prose) write(text string) {
	if p.inHeading {
		p.heading.write(text)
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
		if len(string(p.paragraph.runes)) >= realParagraphBytes {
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

// textHash is a hash of text, whatever its white space.
type textHash struct {
	hash hash.Hash
	size int
}

func (w *textHash) add(text []byte) {
	if w.hash == nil {
		w.hash = sha256.New()
	}
	for word := range bytes.FieldsSeq(text) {
		w.hash.Write(word)
		w.size += len(word)
	}
}

func (w *textHash) sum() string {
	w.add(nil)
	return hex.EncodeToString(w.hash.Sum(nil))
}
