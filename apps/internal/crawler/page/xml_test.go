package page

import (
	"strings"
	"testing"
)

func rssOf(items ...string) string {
	return `<rss xmlns:atom="http://www.w3.org/2005/Atom"><channel><link>/</link><item>` + strings.Join(items, "</item><item>") + "</item></channel></rss>"
}

func atomOf(entries ...string) string {
	return `<feed xmlns="http://www.w3.org/2005/Atom"><link href="/"/><entry>` + strings.Join(entries, "</entry><entry>") + "</entry></feed>"
}

func TestFeedsAndSitemapsGiveTheirLinks(t *testing.T) {
	const link, href = "<link>a</link>", `<link href="a"/>`
	for _, c := range []struct{ name, body, want string }{
		{"extensions", rssOf(`<media:title>M</media:title><atom:link href="x">x</atom:link><link xmlns="urn:x">y</link><link> a </link><title>T</title><guid>1</guid>`), "a|1|T"},
		{"permalinks", rssOf(`<guid>http://x/1</guid>`, `<guid isPermaLink="false">http://x/2</guid>`, `<guid>3</guid>`), "http://x/1|http://x/1"},
		{"shared IDs", rssOf(link+"<guid>1</guid>", "<link>b</link><guid>1</guid>", "<link>c</link><guid>2</guid>", "<link>c</link><guid>2</guid>", "<link>d</link><guid>1</guid>"), "a b c|2 d"},
		{"a title in CDATA", rssOf(link + "<title><![CDATA[a < b & <T> in <div> &#8217; R&copy]]></title>"), "a||a < b & <T> in <div> ’ R&copy"},
		{"an unescaped title", rssOf(link + "<title>a & b <T></title>"), "a||a & b <T>"},
		{"a title in HTML", rssOf(link + "<title>&lt;em>Vec&lt;T>&lt;/em> &amp;amp; co</title>"), "a||Vec<T> & co"},
		{"description first", rssOf(link + "<content:encoded>C</content:encoded><description>&lt;p>A&lt;p>B&lt;script>x&lt;/script></description>"), "a|||A B"},
		{"else content", rssOf(link + "<description>&lt;img src=x></description><content:encoded><![CDATA[<b>C</b>d<o:p>]]></content:encoded>"), "a|||Cd"},
		{"unescaped HTML", rssOf(link+"<description>A<br>B</p><link rel=x></description>", "<link>b</link>"), "a|||A B b"},
		{"slips", "\uFEFF\n\n<?xml version=\"1.0\"?><?xml-stylesheet href='s'?><!-- a - b -->" +
			rssOf("<link>a?b=1&copy=2&c;</link><title>A&nbsp;&check;\x00\x0bB&#8;&#x1F;&#146;&rsquo;&#0;&unknown;\xff</title>") + "<script>junk<", "a?b=1&copy=2&c;||A ✓ B’’\uFFFD&unknown;\uFFFD"},
		{"a DTD", `<!DOCTYPE rss [<!ENTITY e "big"><!ENTITY f SYSTEM "f.txt">]>` + rssOf(link+"<title>&e;&f;</title>"), "a||&e;&f;"},
		{"RSS 1.0", `<rdf:RDF xmlns:rdf="urn:r" xmlns="http://purl.org/rss/1.0/"><channel><items><rdf:Seq/></items></channel><image><link>i</link></image>` +
			`<item rdf:about="1"><dc:title>D</dc:title><title>T</title>` + link + `</item></rdf:RDF>`, "a|1|T"},
		{"no entries", "<rss><channel/></rss>", ""},

		{"alternates", atomOf(`<source><id>s</id><link href="s"/></source><id>1</id><link rel="edit" href="e"/><link type="application/pdf" href="p"/><link rel="alternate" href="a"/>`,
			`<link rel="enclosure" href="e"/>`), "a|1 e"},
		{"text", atomOf(href + "<title>&lt;b>A&lt;/b> &amp;amp;</title><content>C</content><summary>S</summary>"), "a||<b>A</b> &amp;|S"},
		{"html", atomOf(href + `<title type="html">&lt;b>A&lt;/b> &amp;lt;</title><content type="image/png">AAAA</content>`), "a||A <"},
		{"xhtml", atomOf(href + `<content type="xhtml"><h:div xmlns:h="urn:h"><h:p>&lt;b> &amp;lt;</h:p><h:style>x</h:style>B<h:br/>C<x-y>D</x-y></h:div></content>`), "a|||<b> &lt; B CD"},
		{"MathML", atomOf(href + `<title type="xhtml"><div><math><mrow><mi>x</mi></mrow></math></div></title>`), "a||x"},
		{"prefixed Atom", `<a:feed xmlns:a="urn:a"><a:entry><a:link href="a"/><a:title>T</a:title></a:entry></a:feed>`, "a||T"},
		{"xml:base", `<feed xml:base="http://x/n/"><entry xml:base="2026/"><link href="../a"/></entry><entry><link xml:base="/o/" href="b"/></entry><entry><link href="http://y/é"/></entry></feed>`, "http://x/n/a http://x/o/b http://y/é"},
		{"a relative xml:base", `<feed xml:base="../n/i"><entry><link href="a"/></entry><entry><link href="/b"/></entry><entry><link href="?c"/></entry></feed>`, "../n/a /b ../n/i?c"},

		{"a sitemap", `<urlset xmlns="urn:s" xmlns:image="urn:i"><url><image:image><image:loc>i</image:loc></image:image><image:loc>j</image:loc><loc>
			a?b&amp;c </loc></url><loc>x</loc><url><loc><![CDATA[b]]></loc></url><url><loc>b</loc></url></urlset>`, "a?b&c b"},
		{"an index", `<sitemapindex><sitemap><loc>a</loc></sitemap></sitemapindex>`, "a"},
		{"a list that is not UTF-8", "http://x/\xE9\nhttp://x/é", "http://x/é"},
		{"a list", "\uFEFF\r\n# ours\nhttp://x/a \r\n\r\n\tHTTPS://x/b\rhttp://x/a", "http://x/a HTTPS://x/b"},
	} {
		if got := linksOf(mustParse(t, c.body, "text/xml")); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
	for _, body := range []string{
		"<rss><channel><image><title>I</title></image><title>T</title><description>S</description></channel></rss>",
		"<feed><entry><title>E</title></entry><title>T</title><subtitle>S</subtitle></feed>",
	} {
		if got := mustParse(t, body, ""); got.Title != "T" || got.Summary != "S" {
			t.Errorf("%s: %+v", body, got)
		}
	}
}

func TestReferencesDoNotDependOnWhereABufferEnds(t *testing.T) {
	const item = "<link>a</link><!-- - --><title>&CounterClockwiseContourIntegral;&#x0001;가<![CDATA[&]]></title>"
	for padding := 3900; padding < 4050; padding++ {
		if got := linksOf(mustParse(t, rssOf(strings.Repeat(" ", padding)+item), "")); got != "a||∳가&" {
			t.Fatalf("after %d spaces: %q", padding, got)
		}
	}
}

func TestABrokenListIsAnErrorAndNotAPartOfIt(t *testing.T) {
	for _, whole := range []string{sampleRSS, sampleAtom, sampleSitemap} {
		for end := range len(whole) {
			if got, err := Parse(strings.NewReader(whole[:end]), "text/xml"); err == nil {
				t.Errorf("%q gives %+v", whole[:end], got)
			}
		}
	}
	for body, want := range map[string]string{
		"<?xml version='1.0'\n?><!--\n--><rss>\n<channel>": "the XML is cut off at line 4",
		rssOf("<link>a</link>", "\n</p>"):                  "the XML is broken at line 2: </p> comes where <item> is still open",
		rssOf("\n\n<title>A", "<title>B</title>"):          "the XML is broken at line 3: </item> comes where <title> is still open",
		rssOf("<title>a < b</title>"):                      "the XML is broken at line 1: expected element name after <",
		"<?xml version='1.0' encoding='klingon'?><rss/>":   `the XML is broken at line 1: unsupported charset: "klingon"`,
		"<?xml version='1.1'?><rss/>":                      `xml: unsupported version "1.1"; only version 1.0 is supported`,
		"<!-- a -- b --><rss/>":                            `the XML is broken at line 1: invalid sequence "--" not allowed in comments`,
		rssOf("<title>]]></title>"):                        "the XML is broken at line 1: unescaped ]]> not in CDATA section",
		rssOf("<item>"):                                    "the XML is broken at line 1: </channel> comes where <item> is still open",
		atomOf(`<link href="a/>`, `<link href="b"/>`):      "the XML is broken at line 1: unescaped < inside quoted string",
		rssOf("x<a" + strings.Repeat(" b", 40_000) + "/>"): "the XML is broken at line 1: a tag is over 64 KiB long",
		rssOf(strings.Repeat("x", 8<<20+1)):                "the XML is broken at line 1: a text is over 8 MiB long",
		"http://x/a\r\n\r\n<b>Fatal error</b>":             "the list of URLs is broken at line 3, which does not start with http:// or https://",
	} {
		if got, err := Parse(strings.NewReader(body), ""); got != nil || err == nil || err.Error() != want {
			t.Errorf("%.200q: %v, want %q", body, err, want)
		}
	}
	big := strings.Repeat("x", 2*mostTagBytes)
	mustParse(t, rssOf(`<a b="`+big+`"/>`+big+"<![CDATA[<a "+big+"]]>"), "")
}
