package page

import (
	"cmp"
	"html"
	"net/mail"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// readRSS reads RSS 2.0 and its forerunners, and RSS 1.0, whose root is RDF. In every format, the first
// of a repeated field wins unless it is empty.
func readRSS(x *xmlReader, root *element) {
	isFeed := root.Name.Local != "RDF" // RDF has other uses
	for e := range x.children(root) {
		switch strings.ToLower(e.Name.Local) {
		case "channel":
			isFeed = true
			readChannel(x, e)
		case "item":
			readItem(x, e)
		}
	}
	if !isFeed {
		x.err = cmp.Or(x.err, ErrUnknown)
	}
	dropSharedIDs(x.Links)
}

func readChannel(x *xmlReader, channel *element) {
	for e := range x.children(channel) {
		switch e.ownName() {
		case "item":
			readItem(x, e)
		case "link":
			x.site = cmp.Or(x.site, e.resolve(x.text(e)))
		case "title":
			x.Title = cmp.Or(x.Title, rssTitle(x.text(e)))
		case "description":
			x.Summary = cmp.Or(x.Summary, markupLine(x.text(e), summaryLength))
		}
	}
}

func readItem(x *xmlReader, item *element) {
	var id, link, permalink, enclosure, title, summary, content, date string
	for e := range x.children(item) {
		switch own, name, text := e.ownName(), strings.ToLower(e.Name.Local), x.text(e); {
		case own == "link":
			link = cmp.Or(link, e.resolve(text))
		case own == "enclosure":
			enclosure = cmp.Or(enclosure, e.resolve(e.attribute("url")))
		case own == "title":
			title = cmp.Or(title, rssTitle(text))
		case own == "description":
			summary = cmp.Or(summary, markupLine(text, summaryLength))
		case own == "guid":
			id = cmp.Or(id, cleanRef(text))
			// A guid is a permalink by default, but many that are mere numbers do not say otherwise.
			claim := strings.ToLower(e.attribute("isPermaLink"))
			if claim != "false" && isWebURL(id) || claim == "true" && strings.HasPrefix(id, "/") {
				permalink = e.resolve(id)
			}
		case name == "pubdate", name == "date": // dc:date
			date = cmp.Or(date, cleanRef(text))
		case name == "encoded" && summary == "": // content:encoded
			content = cmp.Or(content, markupLine(text, summaryLength))
		}
	}
	id = cmp.Or(id, cleanRef(item.attribute("about")))
	x.addEntry(cmp.Or(link, permalink), enclosure, &Entry{ID: id, Title: title, Summary: cmp.Or(summary, content), Published: readDate(date)})
}

// addEntry finds somewhere to lead for an entry without a link, such as a podcast's episode.
func (x *xmlReader) addEntry(link, enclosure string, entry *Entry) {
	if entry.Unlinked = link == ""; entry.Unlinked && entry.Title != "" {
		link = cmp.Or(enclosure, x.site)
	}
	x.add(cmp.Or(link, enclosure), entry)
}

var (
	titleMarkup = lazyregexp.New(`(?i)</(a|b|i|u|em|strong|span|font|code|cite|small|sub|sup|mark|p|div)>|<br\s*/?>`)
	reference   = lazyregexp.New(`&#?\w+;`)
)

// rssTitle has to guess, since RSS never said whether a title is text or HTML. It is text unless it closes a tag,
// though its entities are read either way.
func rssTitle(text string) string {
	if titleMarkup.MatchString(text) {
		return markupLine(text, titleLength)
	}
	return oneLine(reference.ReplaceAllStringFunc(text, html.UnescapeString), titleLength)
}

// readAtom reads Atom (RFC 4287).
func readAtom(x *xmlReader, root *element) {
	for e := range x.children(root) {
		switch e.ownName() {
		case "entry":
			readEntry(x, e)
		case "title":
			x.Title = cmp.Or(x.Title, atomText(x, e, titleLength))
		case "link":
			if relOf(e) == "alternate" {
				x.site = cmp.Or(x.site, e.resolve(e.attribute("href")))
			}
		case "subtitle":
			x.Summary = cmp.Or(x.Summary, atomText(x, e, summaryLength))
		}
	}
	dropSharedIDs(x.Links)
}

func readEntry(x *xmlReader, entry *element) {
	var id, pageLink, otherLink, enclosure, title, summary, content, published, updated string
	for e := range x.children(entry) {
		switch e.ownName() {
		case "id":
			id = cmp.Or(id, cleanRef(x.text(e)))
		case "published":
			published = cmp.Or(published, cleanRef(x.text(e)))
		case "updated":
			updated = cmp.Or(updated, cleanRef(x.text(e)))
		case "title":
			title = cmp.Or(title, atomText(x, e, titleLength))
		case "summary":
			summary = cmp.Or(summary, atomText(x, e, summaryLength))
		case "content":
			content = cmp.Or(content, atomText(x, e, summaryLength))
		case "link":
			switch rel := relOf(e); {
			case rel == "enclosure":
				enclosure = cmp.Or(enclosure, e.resolve(e.attribute("href")))
			case rel != "alternate":
			case e.mediaType() == "" || strings.Contains(e.mediaType(), "html"):
				pageLink = cmp.Or(pageLink, e.resolve(e.attribute("href")))
			default:
				otherLink = cmp.Or(otherLink, e.resolve(e.attribute("href")))
			}
		}
	}
	date := readDate(cmp.Or(published, updated))
	x.addEntry(cmp.Or(pageLink, otherLink), enclosure, &Entry{ID: id, Title: title, Summary: cmp.Or(summary, content), Published: date})
}

// relOf follows section 4.2.7.2: a link without rel is an alternate, and a name stands for its IANA address.
func relOf(link *element) string {
	return cmp.Or(strings.TrimPrefix(strings.ToLower(link.attribute("rel")), "http://www.iana.org/assignments/relation/"), "alternate")
}

// atomText reads an element by its type (sections 3.1.1 and 4.1.3.3).
func atomText(x *xmlReader, e *element, length int) string {
	switch e.mediaType() {
	case "", "text", "text/plain":
		return oneLine(x.text(e), length)
	case "html", "text/html":
		return markupLine(x.text(e), length)
	case "xhtml", "application/xhtml+xml":
		return markupLine(x.contents(e, html.EscapeString), length)
	}
	return ""
}

// dropSharedIDs forgets an ID that a feed gives to several links.
func dropSharedIDs(links []Link) {
	uses := map[string]int{}
	for _, link := range links {
		uses[link.Entry.ID]++
	}
	for _, link := range links {
		if uses[link.Entry.ID] > 1 {
			link.Entry.ID = ""
		}
	}
}

// readDate reads an entry's date as RSS or Atom writes it, and gives the zero time for anything else.
func readDate(text string) time.Time {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at
		}
	}
	at, _ := mail.ParseDate(text)
	return at
}
