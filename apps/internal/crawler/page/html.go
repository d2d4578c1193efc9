package page

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

var htmlParser = parser{limit: htmlLimit, recognises: isHTML, parse: parseHTML}

func htmlLimit(mediaType string) int64 {
	switch mediaType {
	case "text/html", "application/xhtml+xml", "application/xml", "text/xml", "":
		return mostPageBytes
	}
	return 0
}

var htmlStart = regexp.MustCompile(`(?i)^\s*<(!doctype\s+html|html|head|body|title|meta|script|div|h1|p|a)[\s>]`)

func isHTML(o preview) bool {
	return strings.Contains(o.mediaType, "html") || strings.EqualFold(o.root, "html") ||
		o.mediaType == "" && htmlStart.MatchString(o.head)
}

// attributes holds the first value of each name that is not empty.
type attributes map[string]string

func attributesOf(z *html.Tokenizer) attributes {
	a := attributes{}
	for more := true; more; {
		var key, value []byte
		key, value, more = z.TagAttr()
		if a[string(key)] == "" {
			a[atom.String(key)] = string(value)
		}
	}
	return a
}

func (a attributes) hasRel(wanted ...string) bool {
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(a["rel"], ",", " ")))
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
}

// htmlPage is a page that is being read.
type htmlPage struct {
	*builder
	source                              *source
	prose                               prose
	ogTitle, description, ogDescription string
}

func parseHTML(s *source) (*Document, error) {
	p := htmlPage{builder: newBuilder(HTML), source: s, prose: prose{open: openElements{}}}
	z := html.NewTokenizer(s)
	for token := z.Next(); token != html.ErrorToken; token = z.Next() {
		switch token {
		case html.TextToken:
			p.prose.text(z)
		case html.StartTagToken, html.SelfClosingTagToken, html.EndTagToken:
			name, _ := z.TagName()
			tag := atom.Lookup(name)
			// We run no scripts and show no frames, so their fallback content is read as markup.
			if token == html.SelfClosingTagToken || tag == atom.Noscript || tag == atom.Noframes {
				z.NextIsNotRawText()
			}
			p.prose.tag(token, tag)
			if token != html.EndTagToken && p.prose.open[atom.Template] == 0 {
				p.element(tag, z)
			}
		}
	}
	if err := z.Err(); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("read the page: %w", err)
	}
	p.Title = cmp.Or(p.ogTitle, p.prose.bestTitle())
	p.Lead, p.Text = p.prose.bestParagraph(), p.prose.shown.sum()
	if p.prose.paragraphs.size >= leastProseBytes {
		p.Prose = p.prose.paragraphs.sum()
	}
	p.Summary = cmp.Or(p.description, p.ogDescription, p.Lead)
	return p.finish(), nil
}

func (p *htmlPage) element(tag atom.Atom, z *html.Tokenizer) {
	switch tag {
	case atom.A, atom.Area:
		a := attributesOf(z)
		p.prose.inLink = tag == atom.A && a["href"] != ""
		if !a.hasRel("nofollow") {
			p.add(p.ref(a["href"]), nil)
		}
	case atom.Frame, atom.Iframe:
		p.add(p.ref(attributesOf(z)["src"]), nil)
	case atom.Base:
		p.Base = cmp.Or(p.Base, p.ref(attributesOf(z)["href"]))
	case atom.Link:
		a := attributesOf(z)
		if a.hasRel("canonical") {
			p.Canonical = cmp.Or(p.Canonical, p.ref(a["href"]))
		}
		if a.hasRel("next", "prev", "previous") && !a.hasRel("nofollow") {
			p.add(p.ref(a["href"]), nil)
		}
	case atom.Meta:
		p.meta(attributesOf(z))
	}
}

func (p *htmlPage) ref(raw string) string { return cleanRef(p.source.encodeQuery(cleanRef(raw))) }

func (p *htmlPage) meta(a attributes) {
	if strings.EqualFold(a["http-equiv"], "refresh") {
		p.add(p.ref(refreshTarget(a["content"])), nil)
	}
	for _, name := range []string{a["name"], a["property"]} {
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "robots", botName:
			p.obey(a["content"])
		case "og:title":
			p.ogTitle = cmp.Or(p.ogTitle, oneLine(a["content"], titleLength))
		case "description":
			p.description = cmp.Or(p.description, oneLine(a["content"], summaryLength))
		case "og:description":
			p.ogDescription = cmp.Or(p.ogDescription, oneLine(a["content"], summaryLength))
		}
	}
}

var refreshForm = regexp.MustCompile(`(?is)^\s*[\d.]+[\s;,]+(?:url\s*=\s*)?(.*)`)

// refreshTarget finds the URL in a value such as "5; url='/next'".
func refreshTarget(content string) string {
	match := refreshForm.FindStringSubmatch(content)
	if match == nil {
		return ""
	}
	target := match[1]
	if target != "" && (target[0] == '\'' || target[0] == '"') {
		target, _, _ = strings.Cut(target[1:], target[:1])
	}
	return target
}
