package page

import (
	"cmp"
	"strings"
)

// atomParser reads Atom (RFC 4287).
var atomParser = parser{
	limit:      listLimit,
	recognises: func(o preview) bool { return o.root == "feed" },
	parse:      func(s *source) (*Document, error) { return parseFeed(s, readAtom) },
}

func readAtom(f *feed, root *element) error {
	return f.children(root, func(e *element) error {
		switch e.ownName() {
		case "entry":
			return readEntry(f, e)
		case "title":
			return fillAtomText(f, &f.Title, e, titleLength)
		case "subtitle":
			return fillAtomText(f, &f.Summary, e, summaryLength)
		}
		return f.skip(e)
	})
}

func readEntry(f *feed, parent *element) error {
	var entry Entry
	var pageLink, otherLink, content, published, updated string
	err := f.children(parent, func(e *element) error {
		switch e.ownName() {
		case "id":
			return f.fill(&entry.ID, e, cleanRef)
		case "published":
			return f.fill(&published, e, cleanRef)
		case "updated":
			return f.fill(&updated, e, cleanRef)
		case "title":
			return fillAtomText(f, &entry.Title, e, titleLength)
		case "summary":
			return fillAtomText(f, &entry.Summary, e, summaryLength)
		case "content":
			return fillAtomText(f, &content, e, summaryLength)
		case "link":
			// Section 4.2.7.2: a link without rel is an alternate, and a name stands for its IANA address.
			rel := strings.TrimPrefix(strings.ToLower(e.attribute("rel")), "http://www.iana.org/assignments/relation/")
			if rel != "" && rel != "alternate" {
				break
			}
			if mediaType := mediaTypeOf(e.attribute("type")); mediaType == "" || strings.Contains(mediaType, "html") {
				pageLink = cmp.Or(pageLink, e.resolve(e.attribute("href")))
			} else {
				otherLink = cmp.Or(otherLink, e.resolve(e.attribute("href")))
			}
		}
		return f.skip(e)
	})
	entry.Summary, entry.Published = cmp.Or(entry.Summary, content), readDate(cmp.Or(published, updated))
	f.addEntry(cmp.Or(pageLink, otherLink), entry)
	return err
}

// fillAtomText reads an element by its type (sections 3.1.1 and 4.1.3.3).
func fillAtomText(f *feed, field *string, e *element, length int) error {
	switch mediaTypeOf(e.attribute("type")) {
	case "", "text", "text/plain":
		return f.fill(field, e, func(text string) string { return oneLine(text, length) })
	case "html", "text/html":
		return f.fill(field, e, func(text string) string { return markupLine(text, length) })
	case "xhtml", "application/xhtml+xml":
		markup, err := f.markup(e)
		*field = cmp.Or(*field, markupLine(markup, length))
		return err
	}
	return f.skip(e)
}
