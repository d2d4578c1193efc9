package crawl

import (
	"errors"
	"net/url"

	"github.com/drumbeat-mail/drumbeat/apps/internal/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/web"
	"github.com/drumbeat-mail/drumbeat/apps/internal/web/page"
)

// A long <base> could otherwise make 100 MB of URLs out of a small page. A full sitemap of 300-byte URLs fits.
const mostLinkBytes = 16 << 20

// found is a document's link, with all that can be said of it without the frontier.
type found struct {
	url                   *url.URL
	fragment, shape, trap string
	isFile                bool
	entry                 *page.Entry
}

// parse reads a page's body. It does the slow work before any transaction begins.
func (v *visit) parse() {
	if v.body == nil || v.Role == frontier.RobotsFile {
		return
	}
	document, err := page.Parse(v.body.Reader(), v.contentType)
	switch {
	case errors.Is(err, page.ErrUnknown):
		v.ignore()
	case err != nil:
		v.end(frontier.Failed, err.Error())
	default:
		document.Obey(v.robotsTags)
		v.document, v.result.Hash, v.result.Title, v.result.Summary = document, new(v.body.Hash()), document.Title, document.Summary
		if v.resolveLinks(); document.Cut {
			v.result.Reason = "it has too many links, and only the first are followed"
		}
	}
}

func (v *visit) resolveLinks() {
	base, onCalendar, size := v.base(), web.CalendarShape(v.url) != "", 0
	v.links = make([]found, 0, len(v.document.Links))
	for _, link := range v.document.Links {
		to, err := web.Resolve(base, link.Ref)
		if err != nil {
			continue
		}
		if size += len(to.Path) + len(to.RawQuery); size > mostLinkBytes {
			v.document.Cut = true
			break
		}
		f := found{url: web.Tidy(to), fragment: to.Fragment, isFile: web.IsFile(to), entry: link.Entry}
		if web.Repeats(f.url) {
			f.trap = "its URL repeats itself, as from an endless relative link"
		} else if onCalendar {
			f.shape = web.CalendarShape(f.url)
		}
		v.links = append(v.links, f)
	}
	v.document.Links = nil
}

func (v *visit) base() *url.URL {
	if base, err := web.Resolve(v.url, v.document.Base); err == nil {
		return base
	}
	return v.url
}
