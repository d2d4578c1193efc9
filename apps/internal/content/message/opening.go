package message

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mazznoer/csscolorparser"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// opening is what an HTML body says of the whole page, before its content begins.
type opening struct {
	html, body html.Node
	// sheet is the text of the style elements.
	sheet string
}

func openingOf(t Template) opening {
	o := opening{html: html.Node{Data: "html"}, body: html.Node{Data: "body"}}
	var sheet strings.Builder
	tokens := html.NewTokenizer(strings.NewReader(t.Fixed()))
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		if kind != html.StartTagToken {
			continue
		}
		token := tokens.Token()
		if token.DataAtom == atom.Body {
			o.body.Attr = token.Attr
			break
		}
		if token.DataAtom == atom.Html {
			o.html.Attr = token.Attr
		} else if token.DataAtom == atom.Style && tokens.Next() == html.TextToken {
			sheet.Write(tokens.Text())
		}
	}
	o.sheet = sheet.String()
	return o
}

func (o opening) lang() string {
	return cmp.Or(attribute(&o.body, "lang"), attribute(&o.html, "lang"), attribute(&o.html, "xml:lang"))
}

// background returns the colour that is behind the footer, if the author set one.
func (o opening) background() (csscolorparser.Color, bool) {
	for _, element := range []*html.Node{&o.body, &o.html} {
		// They are in the order in which each overrides the last.
		all := slices.Concat([]declaration{{"background", attribute(element, "bgcolor")}}, o.rulesFor(element), declarations(attribute(element, "style")))
		for _, d := range slices.Backward(all) {
			if d.property != "background" && d.property != "background-color" {
				continue
			}
			for _, value := range cssValue.FindAllString(d.value, mostCSSValues) {
				if colour, err := csscolorparser.Parse(value); err == nil && colour.A >= 0.5 && !shortNumber.MatchString(value) {
					return colour.Clamp(), true
				}
			}
		}
	}
	return csscolorparser.Color{}, false
}

const mostCSSValues = 12

var (
	cssValue   = lazyregexp.New(`[\w-]+\([^)]*\)|[^\s,]+`)
	cssComment = lazyregexp.New(`(?s)/\*.*?\*/|<!--|-->`)
	// This is a position, though the parser would take it for a colour without its #.
	shortNumber = lazyregexp.New(`^\d{3,4}$`)
)

// rulesFor leaves out what is inside @media, which holds only on some screens.
func (o opening) rulesFor(element *html.Node) (all []declaration) {
	names := []string{element.Data, "#" + attribute(element, "id"), element.Data + "#" + attribute(element, "id")}
	for class := range strings.FieldsSeq(attribute(element, "class")) {
		names = append(names, "."+class, element.Data+"."+class)
	}
	isElement := func(selector string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(selector)) })
	}
	depth := 0
	for rule := range strings.SplitSeq(cssComment.ReplaceAllString(o.sheet, ""), "}") {
		selectors, style, _ := strings.Cut(rule, "{")
		selectors = selectors[strings.LastIndexByte(selectors, ';')+1:] // after any @import
		if depth == 0 && slices.ContainsFunc(strings.Split(selectors, ","), isElement) {
			all = append(all, declarations(style)...)
		}
		depth = max(0, depth+strings.Count(rule, "{")-1)
	}
	return all
}

// declaration is one property of a style, in lower case and without its !important.
type declaration struct{ property, value string }

func declarations(style string) (all []declaration) {
	for text := range strings.SplitSeq(strings.ToLower(style), ";") {
		if property, value, found := strings.Cut(text, ":"); found {
			value, _, _ = strings.Cut(value, "!")
			all = append(all, declaration{strings.TrimSpace(property), strings.TrimSpace(value)})
		}
	}
	return all
}
