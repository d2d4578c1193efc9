package message

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

var (
	hiddenForm = lazyregexp.New(`(?i)display\s*:\s*none`)
	zeroForm   = lazyregexp.New(`^(0+\.?0*|\.0+)([a-z]*|%)$`)
)

// isHidden reports whether an element takes no part in the page.
func isHidden(n *html.Node) bool {
	return slices.Contains([]atom.Atom{atom.Head, atom.Script, atom.Style, atom.Template, atom.Title}, n.DataAtom) ||
		hiddenForm.MatchString(attribute(n, "style"))
}

// isOutOfSight reports whether an element's content is hidden in one of the other ways that a preheader is.
func isOutOfSight(n *html.Node) bool {
	var flat, noMaxHeight, unseen, tiny, clipped bool
	for _, d := range declarations(attribute(n, "style")) {
		switch d.property {
		case "max-height":
			noMaxHeight = zeroForm.MatchString(d.value)
		case "height", "width", "max-width":
			flat = flat || zeroForm.MatchString(d.value)
		case "overflow":
			clipped = d.value == "hidden"
		case "opacity":
			unseen = unseen || zeroForm.MatchString(d.value)
		case "visibility":
			unseen = unseen || d.value == "hidden"
		case "font-size":
			tiny = zeroForm.MatchString(d.value) || d.value == "1px"
		}
	}
	// A table grows to fit whatever its size says. Layouts set a tiny font around columns that have their own.
	grows := slices.Contains([]atom.Atom{atom.Table, atom.Tr, atom.Td, atom.Th}, n.DataAtom)
	return unseen || !grows && (noMaxHeight || flat && clipped) || tiny && hasOnlyText(n) ||
		slices.ContainsFunc(n.Attr, func(a html.Attribute) bool { return a.Key == "hidden" })
}

func hasOnlyText(n *html.Node) bool {
	for child := range n.ChildNodes() {
		if child.Type == html.ElementNode {
			return false
		}
	}
	return n.FirstChild != nil
}

const (
	// Authors pad a preheader with these, so that an inbox shows nothing after it.
	invisibles = "\u034f\u00ad\u200b\u200c\u200d\u2060\ufeff\u2007\u2800"
	spaces     = " \t\r\n\f\u00a0"
)

var blankRun = lazyregexp.New("[" + invisibles + spaces + "]{2,}")

func isBlank(text string) bool { return strings.Trim(text, invisibles+spaces) == "" }

// withoutPadding keeps an invisible character that is alone, since Persian and emoji need theirs.
func withoutPadding(text string) string {
	if !strings.ContainsAny(text, invisibles) {
		return text
	}
	return blankRun.ReplaceAllStringFunc(text, func(run string) string {
		kept := strings.Map(func(r rune) rune {
			if strings.ContainsRune(invisibles, r) {
				return -1
			}
			return r
		}, run)
		if len([]rune(run))-len([]rune(kept)) < 2 {
			return run
		}
		return kept
	})
}
