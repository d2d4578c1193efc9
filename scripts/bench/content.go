package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
)

const (
	pageBytes = 30_000
	pageLinks = 50
	// Of a page's links, up to newLinks are to pages that no other has led to, and farLinks are to other hosts.
	newLinks, farLinks = 4, 20

	sitemapPath = "/sitemap.xml"
	sitemaps    = 20
	// Each host has this many archive pages, and the first links to the rest.
	archives = 2
)

// content is what each host has: numbered pages, of which archives and sitemaps list the first so many.
type content struct{ pages, listed int }

const pagePrefix = "/articles/how-we-keep-time-part-"

func pagePath(n int) string { return pagePrefix + strconv.Itoa(n) }

func archivePath(n int) string { return "/archive/" + strconv.Itoa(n) }

func (w *web) url(host int, path string) string { return "http://" + w.hosts[host].name + path }

// find returns nil for a path that the host does not have.
func (w *web) find(host int, path string) (contentType string, write func(io.Writer)) {
	const html = "text/html; charset=utf-8"
	n, _ := strconv.Atoi(path[strings.LastIndexAny(path, "/-")+1:]) // the cases compare the whole path
	switch {
	case path == robotsPath:
		return "text/plain", func(out io.Writer) { put(out, "User-agent: *\nDisallow: /admin/\nDisallow: /*?share=") }
	case path == pagePath(n) && n < w.pages:
		return html, func(out io.Writer) { w.writePage(out, host, n) }
	case path == archivePath(n) && n < archives:
		return html, func(out io.Writer) { w.writeArchive(out, host, n) }
	case path == sitemapPath && host < sitemaps:
		return "application/xml", func(out io.Writer) { w.writeSitemap(out, host) }
	}
	return "", nil
}

// put leaves errors to the buffer that it writes to.
func put(out io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(out, format, args...) }

var (
	pageHead = `<link rel="stylesheet" href="/site.css"><style>` + strings.Repeat(".card>h3{margin:0 0 .5rem;font:600 1rem/1.4 serif}\n", 40) +
		`</style><script>` + strings.Repeat(`window.queue=window.queue||[];queue.push({event:"view"});`, 40) + `</script>`
	cardText = strings.Repeat(`A steady <em>beat</em> is easier to follow than a fast one, &amp; a <span class="term">rest</span> counts as much as a note. `, 3)
)

// writePage writes about pageBytes. Its links that are not new are to pages that are listed, or come before it.
func (w *web) writePage(out io.Writer, host, n int) {
	put(out, `<!doctype html><html lang="en"><head><meta charset="utf-8"><title>Part %d of site %d</title>`+
		`<meta name="description" content="How we keep time.">%s</head><body><main>`, n, host, pageHead)
	random := rand.New(rand.NewPCG(uint64(host), uint64(n)))
	for i := range pageLinks {
		link := pagePath(random.IntN(max(n+1, w.listed)))
		if child := w.listed + n*newLinks + i + 1; i < newLinks && child < w.pages {
			link = pagePath(child)
		} else if i >= pageLinks-farLinks {
			link = w.url(random.IntN(webHosts), link)
		}
		put(out, `<article class="card"><h3><a class="more" href="%s">Read on</a></h3><p>%s</p></article>`+"\n", link, cardText)
	}
	put(out, `</main></body></html>`)
}

func (w *web) writeArchive(out io.Writer, host, n int) {
	put(out, `<!doctype html><title>Archive %d of site %d</title><ul>`, n, host)
	for other := range archives {
		put(out, `<li><a href="%s">More</a></li>`, archivePath(other))
	}
	for page := n; page < w.listed; page += archives {
		put(out, `<li><a href="%s">Part %d</a></li>`+"\n", pagePath(page), page)
	}
	put(out, `</ul>`)
}

// writeSitemap lists the pages of a share of the hosts, so that the crawl goes on at all of them.
func (w *web) writeSitemap(out io.Writer, host int) {
	put(out, `<?xml version="1.0" encoding="UTF-8"?><urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">`)
	for ; host < webHosts; host += sitemaps {
		for n := range w.listed {
			put(out, "<url><loc>%s</loc><lastmod>2026-01-02</lastmod></url>\n", w.url(host, pagePath(n)))
		}
	}
	put(out, `</urlset>`)
}
