package page

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// readSitemap reads the two XML forms of sitemaps.org.
func readSitemap(x *xmlReader, root *element) {
	memberName := "url"
	if x.Kind == SitemapIndex {
		memberName = "sitemap"
	}
	for member := range x.children(root) {
		if member.Name.Local != memberName {
			continue
		}
		for e := range x.children(member) {
			if e.ownName() == "loc" {
				x.add(e.resolve(x.text(e)), nil)
			}
		}
	}
}

var urlListStart = lazyregexp.New(`(?i)^(?:[\s\pZ]|#[^\r\n]*[\r\n])*https?://[^\s<>]+[ \t]*(?:[\r\n]|$)`)

// parseURLList reads a sitemap in plain text: a URL on each line.
func parseURLList(body *bufio.Reader) (*Document, error) {
	b := newBuilder(Sitemap)
	for number := 1; ; number++ {
		text, err := readLine(body)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if ref := strings.TrimSpace(text); isWebURL(ref) {
			b.add(ref, nil)
		} else if oneLine(ref, titleLength) != "" && ref[0] != '#' {
			return nil, fmt.Errorf("the list of URLs is broken at line %d, which does not start with http:// or https://", number)
		}
		if err != nil {
			return b.Document, nil //nolint:nilerr // the end of the body
		}
	}
}

// readLine reads up to LF, CRLF or CR. Of a very long line it keeps enough to show that it is too long.
func readLine(in *bufio.Reader) (string, error) {
	var text []byte
	for {
		c, err := in.ReadByte()
		if c == '\r' {
			if next, _ := in.Peek(1); string(next) == "\n" {
				continue
			}
		}
		if err != nil || c == '\n' || c == '\r' {
			return string(text), err
		}
		if len(text) < 2*mostRefBytes && (len(text) > 0 || c != ' ') {
			text = append(text, c)
		}
	}
}
