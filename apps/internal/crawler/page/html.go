package page

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/net/html/charset"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

var htmlStart = lazyregexp.New(`(?i)^\s*<(!doctype\s+html|html|head|body|title|meta|script|div|h1|p|a)[\s>]`)

func isHTML(mediaType, root, head string) bool {
	mayBeXHTML := mediaType == "application/xml" || mediaType == "text/xml" || mediaType == ""
	return strings.Contains(mediaType, "html") || mayBeXHTML && strings.EqualFold(root, "html") ||
		mediaType == "" && htmlStart.MatchString(head)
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
	builder
	charset                             string
	prose                               prose
	ogTitle, description, ogDescription string
}

func parseHTML(text io.Reader, charsetName string) (*Document, error) {
	p := htmlPage{builder: newBuilder(HTML), charset: charsetName, prose: prose{open: openElements{}, shown: sha256.New(), paragraphs: sha256.New()}}
	z := html.NewTokenizer(text)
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
	p.prose.describe(p.Document)
	p.Title, p.Summary = cmp.Or(p.ogTitle, p.Title), cmp.Or(p.description, p.ogDescription, p.Lead)
	return p.Document, nil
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

var nonASCII = lazyregexp.New(`[^\x00-\x7f]+`)

// ref escapes a link's query in the page's own encoding, as browsers do. An old server would not find the page by UTF-8.
func (p *htmlPage) ref(raw string) string {
	ref := cleanRef(raw)
	beforeFragment, _, _ := strings.Cut(ref, "#")
	path, query, found := strings.Cut(beforeFragment, "?")
	if !found || strings.HasPrefix(p.charset, "utf-") {
		return ref
	}
	query = nonASCII.ReplaceAllStringFunc(query, func(run string) string {
		encoding, _ := charset.Lookup(p.charset)
		encoded, _ := encoding.NewEncoder().String(run) // it takes any UTF-8
		return url.QueryEscape(encoded)
	})
	return cleanRef(path + "?" + query + ref[len(beforeFragment):])
}

func (p *htmlPage) meta(a attributes) {
	if strings.EqualFold(a["http-equiv"], "refresh") {
		if match := refreshForm.FindStringSubmatch(a["content"]); match != nil {
			p.add(p.ref(cmp.Or(match[1:]...)), nil)
		}
	}
	for _, name := range []string{a["name"], a["property"]} {
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "robots", botName:
			p.Obey(a["content"])
		case "og:title":
			p.ogTitle = cmp.Or(p.ogTitle, oneLine(a["content"], titleLength))
		case "description":
			p.description = cmp.Or(p.description, oneLine(a["content"], summaryLength))
		case "og:description":
			p.ogDescription = cmp.Or(p.ogDescription, oneLine(a["content"], summaryLength))
		}
	}
}

// refreshForm finds the URL in a value such as "5; url='/next'". One of its three groups holds it.
var refreshForm = lazyregexp.New(`(?is)^\s*[\d.]+[\s;,]+(?:url\s*=\s*)?(?:'([^']*)|"([^"]*)|(.*))`)
