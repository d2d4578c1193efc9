package page

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"hash"
	"slices"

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
	inProse               bool      // in any paragraph outside the boilerplate, and not only the first
	shown, paragraphs     hash.Hash // of the text without its white space
	paragraphBytes        int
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
	case slices.Contains(blocks, tag):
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
	for word := range bytes.FieldsSeq(text) {
		p.shown.Write(word)
		if p.inProse {
			p.paragraphs.Write(word)
			p.paragraphBytes += len(word)
		}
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

// describe fills in what the text says, once the page has ended.
func (p *prose) describe(d *Document) {
	p.endParagraph()
	d.Title = cmp.Or(p.title.cut(titleLength), p.heading.cut(titleLength))
	d.Lead = cmp.Or(p.firstReal, p.firstShort)
	d.Text = hex.EncodeToString(p.shown.Sum(nil))
	if p.paragraphBytes >= leastProseBytes {
		d.Prose = hex.EncodeToString(p.paragraphs.Sum(nil))
	}
}
