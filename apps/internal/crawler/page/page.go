package page

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// parsers are asked in order. HTML is last, because servers put its label on anything.
var parsers = []parser{
	rssParser,
	atomParser,
	sitemapParser,
	urlListParser,
	htmlParser,
}

// A parser reads one format.
type parser struct {
	// limit is the most bytes worth reading of a body with that label, or 0 if it cannot be this format.
	limit func(mediaType string) int64
	// recognises reports whether a body that starts so is in this format.
	recognises func(preview) bool
	parse      func(*source) (*Document, error)
}

// A preview is what is known of a body before a parser is chosen.
type preview struct {
	mediaType string
	head      string // the start of the text
	root      string // the name of the first element without its prefix, if the body starts as markup
}

const (
	headBytes     = 16 << 10
	mostPageBytes = 10 << 20
	mostListBytes = 50 << 20 // the most that sitemaps.org allows
)

// ErrUnknown means that no parser takes the body.
var ErrUnknown = errors.New("not an HTML page, a feed or a sitemap")

// Limit returns the most bytes worth reading of a body of that type, or 0 if no parser takes it.
func Limit(mediaType string) int64 {
	mediaType = mediaTypeOf(mediaType)
	var most int64
	for _, p := range parsers {
		most = max(most, p.limit(mediaType))
	}
	return most
}

// Parse reads a body, given its whole Content-Type header. When it succeeds it has read the body to the end.
// An error from body is returned wrapped. The caller enforces Limit.
func Parse(body io.Reader, contentType string) (*Document, error) {
	sticky := &stickyReader{reader: body}
	document, err := parse(newSource(bufio.NewReader(sticky), contentType), mediaTypeOf(contentType))
	if err == nil {
		_, err = io.Copy(io.Discard, sticky)
	}
	if sticky.err != nil && !errors.Is(sticky.err, io.EOF) {
		return nil, fmt.Errorf("read the body: %w", sticky.err)
	}
	return document, err
}

func parse(s *source, mediaType string) (*Document, error) {
	head, _ := s.Peek(headBytes) // Parse reports a failed read
	o := preview{mediaType: mediaType, head: string(head), root: rootName(string(head))}
	for _, p := range parsers {
		if p.limit(mediaType) > 0 && p.recognises(o) {
			return p.parse(s)
		}
	}
	return nil, ErrUnknown
}

// stickyReader keeps the first error, so that no parser can take a failed read for the end or for bad markup.
type stickyReader struct {
	reader io.Reader
	err    error
}

func (w *stickyReader) Read(p []byte) (n int, err error) {
	if w.err == nil {
		n, w.err = w.reader.Read(p)
	}
	return n, w.err
}

// mediaTypeOf does not use package mime, which refuses headers that browsers accept.
func mediaTypeOf(contentType string) string {
	if end := strings.IndexAny(contentType, ";,"); end >= 0 {
		contentType = contentType[:end]
	}
	return strings.ToLower(strings.TrimSpace(contentType))
}

// listTypes are the labels under which feeds and sitemaps are served, rightly or not.
var listTypes = []string{
	"application/rss+xml", "application/atom+xml", "application/rdf+xml", "application/x-rss+xml",
	"application/x-atom+xml", "application/sitemap+xml", "application/rss", "text/rss", "text/rss+xml",
	"application/xml", "text/xml", "text/plain", "application/octet-stream", "binary/octet-stream",
	"application/gzip", "application/x-gzip", "",
}

// listLimit is the limit of every feed and sitemap.
func listLimit(mediaType string) int64 {
	if slices.Contains(listTypes, mediaType) {
		return mostListBytes
	}
	return htmlLimit(mediaType)
}
