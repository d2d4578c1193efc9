package page

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf8"
)

const (
	samplePage    = `<!DOCTYPE html><title>T</title><p>Words &amp; more<a href="/a?é">a</a><meta name=robots content=none>`
	sampleRSS     = `<?xml version="1.0"?><!-- c --><rss><channel><item><title>A &eacute;</title><link>/a</link><description><![CDATA[<p>B]]></description></item><item><guid>http://x/b</guid></item></channel></rss>`
	sampleAtom    = `<feed xmlns="http://www.w3.org/2005/Atom" xml:base="n/"><entry><link href="a"/><content type="xhtml"><div>B</div></content></entry></feed>`
	sampleSitemap = `<urlset><url><loc>http://x/a</loc></url><url><loc>http://x/b</loc></url></urlset>`
	sampleList    = "http://x/a\nhttp://x/b\n"
)

var samples = []string{samplePage, sampleRSS, sampleAtom, sampleSitemap, sampleList}

func mustParse(t *testing.T, body, contentType string) *Document {
	t.Helper()
	document, err := Parse(strings.NewReader(body), contentType)
	if err != nil {
		t.Fatalf("%.300q as %q: %v", body, contentType, err)
	}
	return document
}

// linksOf gives "ref ref", or in a feed "ref|ID|title|summary ref|...".
func linksOf(document *Document) string {
	var links []string
	for _, link := range document.Links {
		if e := link.Entry; e != nil {
			link.Ref = strings.TrimRight(strings.Join([]string{link.Ref, e.ID, e.Title, e.Summary}, "|"), "|")
		}
		links = append(links, link.Ref)
	}
	return strings.Join(links, " ")
}

func TestLimitFollowsTheType(t *testing.T) {
	for mediaType, want := range map[string]int64{
		"text/html": 10 << 20, "Text/HTML; charset=x": 10 << 20, "application/xhtml+xml": 10 << 20,
		"application/rss+xml": 50 << 20, "text/plain": 50 << 20, "application/x-gzip": 50 << 20, "": 50 << 20,
		"image/svg+xml": 0, "application/pdf": 0, "text/css": 0,
	} {
		if got := Limit(mediaType); got != want {
			t.Errorf("Limit(%q) = %d, want %d", mediaType, got, want)
		}
	}
}

func TestTheFirstBytesOutweighACarelessLabel(t *testing.T) {
	const index = `<sitemapindex><sitemap><loc>/s</loc></sitemap></sitemapindex>`
	for _, label := range []string{"", "text/xml", "application/xml", "text/plain", "application/octet-stream",
		"application/gzip", "application/x-gzip", "text/html;;", "application/atom+xml"} {
		for body, want := range map[string]Kind{sampleRSS: Feed, sampleAtom: Feed, sampleSitemap: Sitemap, sampleList: Sitemap, index: SitemapIndex} {
			if got := mustParse(t, body, label); got.Kind != want || len(got.Links) == 0 {
				t.Errorf("%q as %q = %+v, want a %s", body, label, got, want)
			}
		}
	}
	for _, c := range [][2]string{{samplePage, ""}, {"", "text/html"}, {"See <rss>", "text/html"}, {"<html/>", "text/xml"}} {
		if got := mustParse(t, c[0], c[1]).Kind; got != HTML {
			t.Errorf("%q is a %s", c, got)
		}
	}
	for _, c := range [][2]string{{samplePage, "text/plain"}, {"<html>Oops", "application/rss+xml"}, {sampleRSS, "image/png"},
		{"", ""}, {"", "text/xml"}, {"\x89PNG\r\n", ""}, {"<svg/>", "text/xml"}, {"<rdf:RDF><Person/></rdf:RDF>", "text/xml"},
		{"http://x/ is our site", "text/plain"}} {
		if _, err := Parse(strings.NewReader(c[0]), c[1]); !errors.Is(err, ErrUnknown) {
			t.Errorf("%q: %v, want ErrUnknown", c, err)
		}
	}
}

func TestAFailedReadIsNeverADocument(t *testing.T) {
	for _, sample := range samples {
		for _, body := range []string{"", sample[:len(sample)/2], sample, sample + strings.Repeat("\n", 3*headBytes)} {
			document, err := Parse(io.MultiReader(strings.NewReader(body), iotest.ErrReader(io.ErrUnexpectedEOF)), "")
			if document != nil || !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%d bytes of %.20q: %+v, %v", len(body), sample, document, err)
			}
		}
	}
}

func TestLinksAreBounded(t *testing.T) {
	var list strings.Builder
	for i := range mostLinks {
		fmt.Fprintf(&list, "http://x/%d\n", i)
	}
	for extra, want := range map[string]bool{"http://x/7": false, "http://x/new": true} {
		if got := mustParse(t, list.String()+extra, ""); len(got.Links) != 50_000 || got.Cut != want {
			t.Errorf("with %s: %d links, cut = %v", extra, len(got.Links), got.Cut)
		}
	}
	longest := "http://x/" + strings.Repeat("a", 4096-len("http://x/"))
	if got := mustParse(t, longest+"b\n"+longest+longest+longest+"\n"+longest, ""); linksOf(got) != longest {
		t.Errorf("kept %d links, want only the one of 4 KiB", len(got.Links))
	}
}

func TestTextIsOneSafeLine(t *testing.T) {
	for text, want := range map[string]string{
		" a \r\n\t b\u00a0\u2028c ":    "a b c",
		"a\x00\x1b\u009b\u202E\u2066b": "ab",
		"a\xffb 👩\u200d💻":              "a\uFFFDb 👩\u200d💻",
		"one two 10":                   "one two 10",
		"one two three":                "one two…",
		"one three four":               "one three…",
		"a 일이삼사오육칠팔구십":                 "a 일이삼사오육칠…",
	} {
		if got := oneLine(text, 10); got != want {
			t.Errorf("%q = %q, want %q", text, got, want)
		}
	}
	long := strings.Repeat("말씀하다 ", 100)
	got := mustParse(t, "<title>"+long+"</title><p>"+long, "text/html")
	if got.Title != strings.Repeat("말씀하다 ", 39)+"말씀하다…" || got.Summary != strings.Repeat("말씀하다 ", 59)+"말씀하다…" {
		t.Errorf("title %q, summary %q", got.Title, got.Summary)
	}
}

func FuzzParse(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample, "")
		f.Add(sample, "text/html; charset=euc-kr")
	}
	f.Fuzz(func(t *testing.T, body, contentType string) {
		document, err := Parse(strings.NewReader(body), contentType)
		dripped, _ := Parse(iotest.OneByteReader(strings.NewReader(body)), contentType)
		if !reflect.DeepEqual(document, dripped) {
			t.Fatalf("%+v, but a byte at a time %+v", document, dripped)
		}
		checkLine := func(text string, length int) {
			if !utf8.ValidString(text) || utf8.RuneCountInString(text) > length || strings.ContainsFunc(text, unicode.IsControl) ||
				text != strings.Join(strings.Fields(text), " ") {
				t.Errorf("%q is not a clean line", text)
			}
		}
		if err != nil {
			checkLine(err.Error(), 200)
			return
		}
		checkLine(document.Title, titleLength)
		checkLine(document.Summary, summaryLength)
		seen := map[string]bool{"": true}
		for _, link := range document.Links {
			if seen[link.Ref] || len(link.Ref) > mostRefBytes || !utf8.ValidString(link.Ref) || (link.Entry != nil) != (document.Kind == Feed) {
				t.Errorf("link %+v in a %s", link, document.Kind)
			}
			seen[link.Ref] = true
			if link.Entry != nil {
				checkLine(link.Entry.Title, titleLength)
				checkLine(link.Entry.Summary, summaryLength)
			}
		}
	})
}

func BenchmarkFullSitemap(b *testing.B) {
	var body strings.Builder
	body.WriteString(`<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">`)
	for i := range mostLinks {
		fmt.Fprintf(&body, "<url><loc>https://example.com/news/2026/story-%d</loc><lastmod>2026-01-01</lastmod></url>\n", i)
	}
	body.WriteString("</urlset>")
	b.SetBytes(int64(body.Len()))
	for b.Loop() {
		if document, err := Parse(strings.NewReader(body.String()), "text/xml"); err != nil || len(document.Links) != mostLinks {
			b.Fatal(err)
		}
	}
}
