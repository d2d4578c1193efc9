package message

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// linkScanner reads tokens and builds no tree, which could take quadratic time.
type linkScanner struct {
	found []mention
	base  *string
	// visible is the text outside anchors, with a line for each block.
	visible strings.Builder
	// anchorTag names the open anchor, if there is one, and anchor is its place in found.
	anchorTag string
	anchor    int
	label     strings.Builder
	// rawTag is the element whose content comes next, if that is not shown.
	rawTag string
}

func linksInHTML(source string, t Template) []mention {
	var s linkScanner
	s.scan(source, false)
	s.endAnchor()
	visible := s.visible.String()
	var found []mention
	for _, use := range s.found {
		use.url = cleanURL(use.url)
		if pointsInside.MatchString(use.url) {
			continue
		}
		if s.base != nil && use.url != "#" {
			use.url = resolve(cleanURL(*s.base), use.url)
		}
		// Often it is the sentence around a link that says what it does.
		if after, isAnchor := strings.CutPrefix(visible[use.at:], anchorMark); isAnchor && !use.image {
			use.label = leadIn(visible[:use.at]) + " " + use.label + " " + leadOut(after)
		}
		found = append(found, use)
	}
	found = append(found, linksInText(visible, t)...)
	slices.SortStableFunc(found, func(a, b mention) int { return a.at - b.at })
	return found
}

var (
	pointsInside = lazyregexp.New(`^(?i:#.|data:|cid:)`)
	conditional  = lazyregexp.New(`(?i)^<!--\s*\[if\s[^\]]*\]>`)
)

func (s *linkScanner) scan(source string, inComment bool) {
	tokens := html.NewTokenizer(strings.NewReader(source))
	for {
		kind, rawTag := tokens.Next(), s.rawTag
		s.rawTag = ""
		switch kind {
		case html.ErrorToken:
			return
		case html.CommentToken:
			// Outlook reads what is in a conditional comment. Comments do not nest.
			if opening := conditional.Find(tokens.Raw()); opening != nil && !inComment {
				s.scan(string(tokens.Raw()[len(opening):]), true)
			}
		case html.TextToken:
			switch rawTag {
			case "style":
				s.css(string(tokens.Text()))
			case "":
				s.text(string(tokens.Text()))
			}
		case html.StartTagToken, html.SelfClosingTagToken:
			tag := tokens.Token()
			if tag.DataAtom == atom.Noscript { // no mail reader runs scripts
				tokens.NextIsNotRawText()
			}
			s.separate(tag)
			s.start(tag)
		case html.EndTagToken:
			tag := tokens.Token()
			s.separate(tag)
			if tag.Data == s.anchorTag {
				s.endAnchor()
			}
		}
	}
}

var lineEnds = strings.NewReplacer("\n", " ", "\r", " ")

func (s *linkScanner) text(text string) {
	if s.anchorTag != "" {
		s.label.WriteString(text)
	} else {
		s.visible.WriteString(lineEnds.Replace(text))
	}
}

// separate ends a bare URL at a tag, and a sentence at the edge of a block.
func (s *linkScanner) separate(tag html.Token) {
	switch {
	case s.anchorTag != "" || tag.DataAtom == atom.Wbr:
	case tag.DataAtom == atom.Br:
		s.visible.WriteByte('\n')
	case breaksAround(tag.DataAtom) > 0 || tag.DataAtom == atom.Td:
		s.visible.WriteString("\n\n")
	default:
		s.visible.WriteByte(' ')
	}
}

func (s *linkScanner) start(tag html.Token) {
	name, node := tag.Data, &html.Node{Attr: tag.Attr}
	isVML := strings.HasPrefix(name, "v:")
	switch name {
	case "a":
		s.endAnchor()
	case "style", "script", "title", "textarea", "iframe", "noembed", "noframes":
		s.rawTag = name
	}
	for _, a := range tag.Attr {
		switch {
		case a.Key == "href" && (name == "a" || name == "area" || isVML):
			s.endAnchor()
			s.anchorTag, s.anchor = name, len(s.found)
			s.add(a.Val, false)
			s.label.WriteString(attribute(node, "title") + " " + attribute(node, "aria-label") + " ")
		case a.Key == "href" && name == "base" && s.base == nil:
			s.base = &a.Val
		case a.Key == "href" && name == "link" && slices.Contains(strings.Fields(strings.ToLower(attribute(node, "rel"))), "stylesheet"),
			a.Key == "src" && (name == "source" || name == "video" || name == "audio"):
			s.add(a.Val, false)
		case a.Key == "src" && (name == "img" || name == "input" || isVML),
			(a.Key == "poster" || a.Key == "background") && a.Val != "":
			s.add(a.Val, true)
		case a.Key == "srcset" && (name == "img" || name == "source"):
			s.srcset(a.Val)
		case a.Key == "style":
			s.css(a.Val)
		}
	}
	if alt := attribute(node, "alt"); alt != "" && s.anchorTag != "" {
		s.label.WriteString(" " + alt + " ")
	}
	if name == s.anchorTag && (name == "area" || isVML && tag.Type == html.SelfClosingTagToken) {
		s.endAnchor()
	}
}

func (s *linkScanner) add(url string, image bool) {
	s.found = append(s.found, mention{url: url, image: image, at: s.visible.Len()})
}

func (s *linkScanner) endAnchor() {
	if s.anchorTag != "" {
		s.found[s.anchor].label, s.anchorTag = s.label.String(), ""
		s.label.Reset()
		s.visible.WriteString(anchorMark)
	}
}

// srcset follows the HTML standard: a URL runs to white space, and so may have commas in it.
func (s *linkScanner) srcset(list string) {
	const space = " \t\r\n\f"
	for list = strings.TrimLeft(list, space+","); list != ""; list = strings.TrimLeft(list, space+",") {
		url := list
		if end := strings.IndexAny(list, space); end >= 0 {
			url = list[:end]
		}
		list = list[len(url):]
		if !strings.HasSuffix(url, ",") {
			_, list, _ = strings.Cut(list, ",")
		}
		s.add(strings.TrimRight(url, ","), true)
	}
}

// Whatever is opened matches even if it is never closed, so that no text is searched twice.
const cssString = `"((?:[^"\\]|\\.)*)"?|'((?:[^'\\]|\\.)*)'?`

var (
	cssURL = lazyregexp.New(`(?is)/\*.*?(?:\*/|$)|@namespace[^;]*|@import\s*(?:` + cssString + `)|` +
		`(?:@import\s*)?url\(\s*(?:` + cssString + `|((?:[^)\\]|\\.)*))`)
	cssEscape = lazyregexp.New(`\\([[:punct:] ])`)
	fontFile  = lazyregexp.New(`(?i)\.(woff2?|[ot]tf|eot)\s*([?#]|$)`)
)

func (s *linkScanner) css(text string) {
	if !strings.ContainsAny(text, "(@") {
		return // spares most style attributes the regular expression
	}
	for _, match := range cssURL.FindAllStringSubmatch(text, -1) {
		if url := strings.TrimSpace(strings.Join(match[1:], "")); url != "" {
			s.add(cssEscape.ReplaceAllString(url, "$1"), match[0][0] != '@' && !fontFile.MatchString(url))
		}
	}
}

var (
	ignoredInURL = strings.NewReplacer("\t", "", "\n", "", "\r", "")
	// A variable at the start may well bring its own scheme.
	standsAlone = lazyregexp.New(`^([a-zA-Z][a-zA-Z\d+.-]*:|` + slotOpen + `|\{\{|\*\||%[\w.]{3,}%)`)
)

// cleanURL reads an attribute as the WHATWG URL standard does.
func cleanURL(text string) string {
	return ignoredInURL.Replace(strings.TrimFunc(text, func(r rune) bool { return r <= ' ' }))
}

// resolve applies a <base href>. What it cannot resolve stays relative.
func resolve(base, reference string) string {
	const longestBase = 2048 // it is copied into every link
	if standsAlone.MatchString(reference) || !standsAlone.MatchString(base) || len(base) > longestBase {
		return reference
	}
	// With each % escaped first and everything unescaped last, net/url changes neither escapes nor placeholders.
	from, baseErr := url.Parse(strings.ReplaceAll(base, "%", "%25"))
	to, err := url.Parse(strings.ReplaceAll(reference, "%", "%25"))
	if baseErr != nil || !from.IsAbs() {
		if strings.Contains(base, slotOpen) || hasPlaceholder(base) {
			return strings.TrimSuffix(base, "/") + "/" + strings.TrimPrefix(reference, "/")
		}
		return reference
	}
	if err != nil {
		return reference
	}
	resolved, _ := url.PathUnescape(from.ResolveReference(to).String()) // it has only the escapes that were made here
	return resolved
}
