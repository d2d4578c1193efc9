package page

import (
	"cmp"
	"html"
	"regexp"
	"strings"
)

// rssParser reads RSS 2.0 and its forerunners, and RSS 1.0, whose root is RDF.
var rssParser = parser{
	limit:      listLimit,
	recognises: func(o preview) bool { return strings.EqualFold(o.root, "rss") || o.root == "RDF" },
	parse:      func(s *source) (*Document, error) { return parseFeed(s, readRSS) },
}

func readRSS(f *feed, root *element) error {
	isFeed := root.Name.Local != "RDF" // RDF has other uses
	err := f.children(root, func(e *element) error {
		switch strings.ToLower(e.Name.Local) {
		case "channel":
			isFeed = true
			return readChannel(f, e)
		case "item":
			return readItem(f, e)
		}
		return f.skip(e)
	})
	if err == nil && !isFeed {
		return ErrUnknown
	}
	return err
}

func readChannel(f *feed, channel *element) error {
	return f.children(channel, func(e *element) error {
		switch e.ownName() {
		case "item":
			return readItem(f, e)
		case "title":
			return f.fill(&f.Title, e, rssTitle)
		case "description":
			return f.fill(&f.Summary, e, rssSummary)
		}
		return f.skip(e)
	})
}

func readItem(f *feed, item *element) error {
	var entry Entry
	var link, permalink, content, date string
	err := f.children(item, func(e *element) error {
		switch e.ownName() {
		case "link":
			return f.fill(&link, e, e.resolve)
		case "title":
			return f.fill(&entry.Title, e, rssTitle)
		case "description":
			return f.fill(&entry.Summary, e, rssSummary)
		case "guid":
			err := f.fill(&entry.ID, e, cleanRef)
			// A guid is a permalink by default, but many that are mere numbers do not say otherwise.
			claim := strings.ToLower(e.attribute("isPermaLink"))
			if claim != "false" && isWebURL(entry.ID) || claim == "true" && strings.HasPrefix(entry.ID, "/") {
				permalink = e.resolve(entry.ID)
			}
			return err
		}
		if name := strings.ToLower(e.Name.Local); name == "pubdate" || name == "date" { // the latter is dc:date
			return f.fill(&date, e, cleanRef)
		}
		if e.Name.Local == "encoded" && entry.Summary == "" { // content:encoded
			return f.fill(&content, e, rssSummary)
		}
		return f.skip(e)
	})
	entry.ID, entry.Summary = cmp.Or(entry.ID, item.attribute("about")), cmp.Or(entry.Summary, content)
	entry.Published = readDate(date)
	f.addEntry(cmp.Or(link, permalink), entry)
	return err
}

var (
	titleMarkup = regexp.MustCompile(`(?i)</(a|b|i|u|em|strong|span|font|code|cite|small|sub|sup|mark|p|div)>|<br\s*/?>`)
	reference   = regexp.MustCompile(`&#?\w+;`)
)

// rssTitle has to guess, since RSS never said whether a title is text or HTML. It is text unless it closes a tag,
// though its entities are read either way.
func rssTitle(text string) string {
	if titleMarkup.MatchString(text) {
		return markupLine(text, titleLength)
	}
	return oneLine(reference.ReplaceAllStringFunc(text, html.UnescapeString), titleLength)
}

func rssSummary(text string) string { return markupLine(text, summaryLength) }
