package page

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

const (
	headBytes     = 16 << 10
	mostPageBytes = 10 << 20
	mostListBytes = 50 << 20 // the most that sitemaps.org allows
)

// ErrUnknown means that no parser takes the body.
var ErrUnknown = errors.New("not an HTML page, a feed or a sitemap")

// Limit returns the most bytes worth reading of a body of that type, or 0 if no parser takes it.
func Limit(mediaType string) int64 {
	switch mediaTypeOf(mediaType) {
	case "text/html", "application/xhtml+xml":
		return mostPageBytes
	// Feeds and sitemaps are served under all of these, rightly or not.
	case "application/rss+xml", "application/atom+xml", "application/rdf+xml", "application/x-rss+xml",
		"application/x-atom+xml", "application/sitemap+xml", "application/rss", "text/rss", "text/rss+xml",
		"application/xml", "text/xml", "text/plain", "application/octet-stream", "binary/octet-stream",
		"application/gzip", "application/x-gzip", "":
		return mostListBytes
	}
	return 0
}

// Parse reads a body, given its whole Content-Type header. When it succeeds it has read the body to the end.
// An error from body is returned wrapped. The caller enforces Limit.
func Parse(body io.Reader, contentType string) (*Document, error) {
	document, err := parse(bufio.NewReaderSize(body, headBytes), contentType)
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(io.Discard, body); err != nil {
		return nil, fmt.Errorf("read the body: %w", err)
	}
	return document, nil
}

func parse(body *bufio.Reader, contentType string) (*Document, error) {
	first, err := body.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("read the body: %w", err)
	}
	// The encoding is certain if a byte-order mark or the header names it. Otherwise it holds only for HTML.
	found, name, certain := charset.DetermineEncoding(first, contentType)
	head, _, _ := transform.String(toUTF8(found), string(first)) // it takes any bytes
	text := bufio.NewReader(transform.NewReader(body, toUTF8(found)))
	list := body
	if certain {
		list = text
	}
	// HTML is last, because servers put its label on anything.
	switch root := rootName(head); {
	case Limit(contentType) == 0:
	case strings.EqualFold(root, "rss"), root == "RDF":
		return parseXML(list, certain, Feed, readRSS)
	case root == "feed":
		return parseXML(list, certain, Feed, readAtom)
	case root == "urlset":
		return parseXML(list, certain, Sitemap, readSitemap)
	case root == "sitemapindex":
		return parseXML(list, certain, SitemapIndex, readSitemap)
	case urlListStart.MatchString(head):
		return parseURLList(list)
	case isHTML(mediaTypeOf(contentType), root, head):
		return parseHTML(text, name)
	}
	return nil, ErrUnknown
}

// toUTF8 drops a byte-order mark, and gives U+FFFD for bytes that are not in the encoding.
func toUTF8(from encoding.Encoding) transform.Transformer {
	return transform.Chain(unicode.BOMOverride(from.NewDecoder()), runes.ReplaceIllFormed())
}

// mediaTypeOf does not use package mime, which refuses headers that browsers accept.
func mediaTypeOf(contentType string) string {
	if end := strings.IndexAny(contentType, ";,"); end >= 0 {
		contentType = contentType[:end]
	}
	return strings.ToLower(strings.TrimSpace(contentType))
}
