package message

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// While the HTML is parsed, a variable is its number between two noncharacters, which Unicode keeps for such use.
const slotOpen, slotClose = "\uFDD0", "\uFDD1"

var slot = lazyregexp.New(slotOpen + `(\d+)` + slotClose)

// withSlots returns t as one text, which a parser can read.
func (t Template) withSlots() string {
	var source strings.Builder
	for i, part := range t {
		switch {
		case part.Variable == nil:
			source.WriteString(strings.ReplaceAll(part.Text, slotOpen, ""))
		case part.Variable.isDigest() && part.Variable.Column == digestList:
			fmt.Fprintf(&source, "<p>%s%d%s</p>", slotOpen, i, slotClose) // a list starts on a line of its own
		default:
			fmt.Fprintf(&source, "%s%d%s", slotOpen, i, slotClose)
		}
	}
	return source.String()
}

// fromSlots puts t's variables back into what a parser made of withSlots.
func (t Template) fromSlots(text string) (result Template) {
	from := 0
	for _, at := range slot.FindAllStringSubmatchIndex(text, -1) {
		i, err := strconv.Atoi(text[at[2]:at[3]])
		if err != nil || i >= len(t) || t[i].Variable == nil {
			continue // spelt with entities by the author
		}
		result, from = append(result, Part{Text: text[from:at[0]]}, t[i]), at[1]
	}
	return join(result, Template{{Text: text[from:]}})
}

// textFromHTML makes the text part of a message that has only HTML. Its variables stay variables.
func textFromHTML(body Template) Template {
	text := body.fromSlots(plainText(body.withSlots()))
	for i, part := range text {
		if part.Variable != nil {
			variable := *part.Variable
			variable.Context, variable.Default, variable.fromHTML = InText, plainText(variable.Default), variable.output > 0
			text[i].Variable = &variable
		}
	}
	return text
}

func plainText(source string) string {
	document, err := html.Parse(strings.NewReader(source))
	if err != nil {
		return "" // nested too deeply; the HTML part still goes
	}
	var w textWriter
	w.node(document, false)
	return w.out.String()
}

var (
	wholeEntity = lazyregexp.New(`&#?\w+;`)
	tablePart   = lazyregexp.New(`(?i)^\s*<t[rdh]\b`)
)

// textOfMarkup is plainText for a value, which may be a link's target, and whose edges meet other text.
func textOfMarkup(value string) string {
	switch {
	case !strings.Contains(value, "<"):
		return wholeEntity.ReplaceAllStringFunc(value, html.UnescapeString) // the parser would read ?a=1&region=eu as ?a=1®ion=eu
	case tablePart.MatchString(value):
		return plainText("<table>" + value + "</table>")
	}
	return strings.Trim(plainText(slotOpen+value+slotOpen), slotOpen)
}

// textWriter holds back white space until there is text to put after it.
type textWriter struct {
	out    strings.Builder
	breaks int
	space  bool
	// afterMarker keeps the start of an item on the line of its dash or number.
	afterMarker bool
	list        *list
}

func (w *textWriter) write(text string) {
	switch {
	case w.out.Len() == 0:
	case w.afterMarker:
		w.out.WriteByte(' ')
	case w.breaks > 0:
		w.out.WriteString(strings.Repeat("\n", min(w.breaks, 2)))
	case w.space:
		w.out.WriteByte(' ')
	}
	w.breaks, w.space, w.afterMarker = 0, false, false
	w.out.WriteString(text)
}

func (w *textWriter) words(text string) {
	if isBlank(text) && (w.out.Len() == 0 || w.breaks > 0 || w.space) {
		return // a spacer, which joins nothing
	}
	for _, r := range withoutPadding(text) {
		if strings.ContainsRune(spaces, r) {
			w.space = true
		} else {
			w.write(string(r))
		}
	}
}

func (w *textWriter) node(n *html.Node, preformatted bool) {
	switch {
	case n.Type == html.TextNode && preformatted:
		w.write(n.Data)
	case n.Type == html.TextNode:
		w.words(n.Data)
	case isHidden(n):
	case isOutOfSight(n):
		// It still parts what is around it, as the spacers of a layout do.
		w.breaks, w.space = max(w.breaks, breaksAround(n.DataAtom)), w.space || n.FirstChild != nil || n.DataAtom == atom.Td
	default:
		w.element(n, preformatted || n.DataAtom == atom.Pre)
	}
}

func (w *textWriter) element(n *html.Node, preformatted bool) {
	w.breaks = max(w.breaks, breaksAround(n.DataAtom))
	switch n.DataAtom {
	case atom.Br:
		w.breaks++
	case atom.Img:
		w.words(attribute(n, "alt"))
	case atom.Li:
		w.item(n)
		defer func() { w.afterMarker = false }()
	case atom.Ol, atom.Ul:
		defer func(outer *list) { w.list = outer }(w.list)
		w.list = listOf(n, w.list)
	case atom.Td, atom.Th:
		w.space = true
	}
	start := w.out.Len()
	for child := range n.ChildNodes() {
		w.node(child, preformatted)
	}
	if n.DataAtom == atom.A {
		w.link(strings.TrimSpace(attribute(n, "href")), strings.TrimSpace(w.out.String()[start:]))
	}
	w.breaks = max(w.breaks, breaksAround(n.DataAtom))
}

// item writes the dash or number of an li.
func (w *textWriter) item(n *html.Node) {
	marker := "-"
	if w.list != nil {
		if w.list.inNumbered && w.list.items+w.list.depth > 0 {
			w.breaks = 1
		}
		marker = w.list.marker(n)
	}
	w.afterMarker = false
	w.write(marker)
	w.space, w.afterMarker = true, true
}

// link puts the target after its label, clear of punctuation that a mail reader would take for part of it.
func (w *textWriter) link(target, label string) {
	if target == "" || target[0] == '#' || strings.TrimPrefix(target, "mailto:") == label {
		return
	}
	w.space = true
	w.write("<" + target + ">")
}

func breaksAround(element atom.Atom) int {
	switch element {
	case atom.P, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6, atom.Ul, atom.Ol, atom.Table, atom.Blockquote, atom.Pre, atom.Hr:
		return 2
	case atom.Div, atom.Li, atom.Tr, atom.Dt, atom.Dd, atom.Section, atom.Article, atom.Header, atom.Footer, atom.Center, atom.Address:
		return 1
	}
	return 0
}

func attribute(n *html.Node, name string) string {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}
