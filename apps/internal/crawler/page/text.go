package page

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const titleLength, summaryLength = 200, 300

// A line gathers text as one line, and stops when it has more than any title or summary can hold.
type line struct {
	runes        []rune
	pendingSpace bool
}

func (l *line) full() bool { return len(l.runes) > summaryLength }

func (l *line) write(text string) {
	for _, r := range text {
		switch {
		case l.full():
			return
		case unicode.IsSpace(r):
			l.pendingSpace = len(l.runes) > 0
		case isUnsafe(r):
		default:
			if l.pendingSpace {
				l.runes, l.pendingSpace = append(l.runes, ' '), false
			}
			l.runes = append(l.runes, r)
		}
	}
}

// isUnsafe reports whether r could steer a terminal, reorder the text around it, or pad it unseen.
// The joiners and direction marks stay, since some scripts need them.
func isUnsafe(r rune) bool {
	return unicode.IsControl(r) || '\u202A' <= r && r <= '\u202E' || '\u2066' <= r && r <= '\u2069' ||
		r == '\u200B' || r == '\uFEFF' || r == '\uFFFE' || r == '\uFFFF'
}

// cut returns at most length characters. It ends at a word unless that would lose half, as in Chinese.
func (l *line) cut(length int) string {
	if len(l.runes) <= length {
		return string(l.runes)
	}
	for end := length - 1; end > length/2; end-- {
		if l.runes[end] == ' ' {
			return string(l.runes[:end]) + "…"
		}
	}
	return string(l.runes[:length-1]) + "…"
}

func oneLine(text string, length int) string {
	var l line
	l.write(text)
	return l.cut(length)
}

// invisible elements hold nothing that a reader sees as prose.
var invisible = []atom.Atom{atom.Script, atom.Style, atom.Template, atom.Svg, atom.Iframe, atom.Noscript,
	atom.Noembed, atom.Noframes, atom.Textarea, atom.Select, atom.Title}

// blocks are the elements that end a paragraph.
var blocks = []atom.Atom{atom.Address, atom.Article, atom.Aside, atom.Blockquote, atom.Body, atom.Dd, atom.Details, atom.Div,
	atom.Dl, atom.Dt, atom.Fieldset, atom.Figcaption, atom.Figure, atom.Footer, atom.Form, atom.H1, atom.H2,
	atom.H3, atom.H4, atom.H5, atom.H6, atom.Header, atom.Hr, atom.Li, atom.Main, atom.Nav, atom.Ol, atom.P,
	atom.Pre, atom.Section, atom.Summary, atom.Table, atom.Td, atom.Th, atom.Tr, atom.Ul}

// openElements counts the open elements of each name, which is all of the tree that is needed.
type openElements map[atom.Atom]int

func (o openElements) note(token html.TokenType, tag atom.Atom) {
	if token == html.StartTagToken {
		o[tag]++
	} else if token == html.EndTagToken && o[tag] > 0 {
		o[tag]--
	}
}

func (o openElements) any(tags []atom.Atom) bool {
	return slices.ContainsFunc(tags, func(tag atom.Atom) bool { return o[tag] > 0 })
}

// markupLine is oneLine for a fragment of HTML. A bare tag that HTML lacks, as in List<T>, is text.
func markupLine(markup string, length int) string {
	if !strings.Contains(markup, "<") {
		return oneLine(html.UnescapeString(markup), length)
	}
	var l line
	open := openElements{}
	for z := html.NewTokenizer(strings.NewReader(markup)); !l.full(); {
		switch token := z.Next(); token {
		case html.ErrorToken:
			return l.cut(length)
		case html.TextToken:
			if !open.any(invisible) {
				l.write(string(z.Text()))
			}
		case html.StartTagToken, html.EndTagToken, html.SelfClosingTagToken:
			raw := string(z.Raw())
			name, hasAttributes := z.TagName()
			tag := atom.Lookup(name)
			open.note(token, tag)
			switch {
			case token == html.SelfClosingTagToken && slices.Contains(invisible, tag):
				z.NextIsNotRawText()
			case tag == atom.Br || slices.Contains(blocks, tag):
				l.write(" ")
			case open.any(invisible) || open[atom.Math] > 0: // SVG and MathML have tags of their own
			case tag == 0 && token == html.StartTagToken && !hasAttributes && !bytes.ContainsAny(name, ":-"):
				l.write(raw)
			}
		}
	}
	return l.cut(length)
}
