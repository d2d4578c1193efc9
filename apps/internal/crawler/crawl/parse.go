package crawl

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/url"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/page"
)

// A long <base> could otherwise make 100 MB of URLs out of a small page. A full sitemap of 300-byte URLs fits.
const mostLinkBytes = 16 << 20

// found is a document's link, with all that can be said of it without the frontier.
type found struct {
	// link is clean, but in a source's feed keeps its fragment. As text it takes a third of the memory of a URL.
	link, shape     string
	isFile, repeats bool
	entry           *page.Entry
}

func (f found) url() *url.URL {
	u, _ := url.Parse(f.link) // it was written from one
	return u
}

// parse reads a page's body. It does the slow work before any transaction begins.
func (v *visit) parse() {
	if v.response.Body == nil || v.Role == frontier.RobotsFile {
		return
	}
	document, err := page.Parse(v.response.Body.Reader(), v.response.ContentType)
	switch {
	case errors.Is(err, page.ErrUnknown):
		v.ignore()
	case err != nil:
		v.end(frontier.Failed, err.Error())
	default:
		for _, header := range v.response.RobotsTag {
			document.Obey(header)
		}
		v.document, v.result.Hash, v.result.Title, v.result.Summary = document, new(contentHash(document, v.response.Body)), document.Title, document.Summary
		v.resolveLinks()
		if document.Cut {
			v.result.Reason = "it has too many links, and only the first are followed"
		}
	}
}

// contentHash goes by what a web page says and links to, since its bytes often differ with every request.
func contentHash(d *page.Document, body *fetch.Body) [32]byte {
	hash := sha256.New()
	if d.Kind == page.HTML {
		_, _ = fmt.Fprintln(hash, d.Title, d.Summary, d.Text, d.Base, d.NoIndex, d.NoFollow) // a hash takes everything
		for _, link := range d.Links {
			_, _ = fmt.Fprintln(hash, fetch.WithoutTokens(link.Ref))
		}
	} else {
		_, _ = io.Copy(hash, body.Reader()) // the parser has just read all of it
	}
	return [32]byte(hash.Sum(nil))
}

func (v *visit) resolveLinks() {
	base, onCalendar, size := v.base(), fetch.CalendarShape(v.url) != "", 0
	v.links = make([]found, 0, len(v.document.Links))
	for _, link := range v.document.Links {
		to, err := fetch.Resolve(base, link.Ref)
		if err != nil {
			continue
		}
		clean := fetch.Clean(to)
		if link.Entry != nil && v.Purpose == frontier.ForSource && v.Role == frontier.Start {
			clean.Fragment, clean.RawFragment = to.Fragment, to.RawFragment
		}
		f := found{link: clean.String(), isFile: fetch.IsFile(clean), repeats: fetch.Repeats(clean), entry: link.Entry}
		size += len(f.link)
		if size > mostLinkBytes {
			v.document.Cut = true
			break
		}
		if onCalendar {
			f.shape = fetch.CalendarShape(clean)
		}
		v.links = append(v.links, f)
	}
	v.document.Links = nil
}

func (v *visit) base() *url.URL {
	base, _ := fetch.Resolve(v.url, v.document.Base) // browsers too ignore a malformed one
	return cmp.Or(base, v.url)
}
