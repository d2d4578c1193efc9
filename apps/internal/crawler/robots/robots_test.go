package robots

import (
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func allows(t *testing.T, text, token, address string) bool {
	t.Helper()
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return Parse([]byte(text), token).Allows(u)
}

func TestRulesDecideWhatMayBeFetched(t *testing.T) {
	const anyone = "User-agent: *\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(anyone + "Disallow: /a")
	for _, c := range []struct{ name, text, allowed, refused string }{
		{"no rules", "<html>Not found</html>", "/ /a", ""},
		{"everything but robots.txt", anyone + "Disallow: /", "/robots.txt", "http://example.com / /?a /robots.txt2"},
		{"an empty rule", anyone + "Disallow:", "/", ""},
		{"our group replaces anyone's", anyone + "Disallow: /\nUser-agent: DrumBeat/1.0\nDisallow: /a", "/b", "/a"},
		{"even when it is empty", anyone + "Disallow: /\nUser-agent: drumbeat", "/", ""},
		{"our groups are merged", "User-agent: drumbeat\nDisallow: /a\nUser-agent: x\nDisallow: /b\nUser-agent: drumbeat\nUser-agent: y\nDisallow: /c", "/b", "/a /c"},
		{"other names", "User-agent: drum\nUser-agent: drumbeat2\nUser-agent: drumbeat-news\nUser-agent: *bot\nDisallow: /", "/", ""},
		{"rules before any group", "Disallow: /\n" + anyone, "/", ""},
		{"other records end no group", "User-agent: drumbeat\nCrawl-delay: 1\nSitemap: /s\n\nUser-agent: x\nDisallow: /a", "/", "/a"},
		{"the longest wins", anyone + "Disallow: /a/b/c\nAllow: /a/b\nDisallow: /a", "/a/b /A", "/a /a/b/c"},
		{"allow wins a tie", anyone + "Disallow: /a\nAllow: /a\nAllow: /é\nDisallow: /%c3%a9", "/a /é", ""},
		{"wildcards", anyone + "Disallow: /*.pdf$\nDisallow: /*?\nDisallow: /x$y", "/a.pdfs /a%3F /x", "/a.pdf /.pdf.pdf /a? /a?b /x$y"},
		{"escaped wildcards", anyone + "Disallow: /a%2A\nDisallow: /b%24", "/ax /b", "/a* /a%2a /b$c"},
		{"escapes", anyone + "Disallow: /~a\nDisallow: /%62\nDisallow: /뉴스\nDisallow: /c d\nDisallow: /e:f\nDisallow: /5%", "/5", "/%7Ea /b /%eb%89%b4%ec%8a%a4 /c%20d /e%3Af /5%25"},
		{"an escaped slash is no slash", anyone + "Disallow: /a/b\nDisallow: /c%2fd", "/a%2Fb /c/d", "/c%2Fd"},
		{"except in a query", anyone + "Disallow: /a?u=http://x\nDisallow: /b?u=%2F\nDisallow: /c*%2F", "/c?u=/", "/a?u=http%3A%2F%2Fx /b?u=/ /c?u=%2f"},
		{"slips", "user agent : *\rDISALLOW /a:b\r\n Dissallow:/c # no\ndisalow\t/d\nDisallow:\u00a0/e", "/a", "/a:b /c /d /e"},
		{"a BOM", "\uFEFF" + anyone + "Disallow: /a", "/", "/a"},
		{"UTF-16", utf16, "/", "/a"},
		{"many wildcards", anyone + "Disallow: /" + strings.Repeat("*a", 500) + "b", "/" + strings.Repeat("a", 4000), "/" + strings.Repeat("a", 4000) + "b"},
	} {
		for want, addresses := range map[bool]string{true: c.allowed, false: c.refused} {
			for address := range strings.FieldsSeq(addresses) {
				if allows(t, c.text, "drumbeat", address) != want {
					t.Errorf("%s: allowed %.40s = %v", c.name, address, !want)
				}
			}
		}
	}
	if !(Rules{}).Allows(&url.URL{Path: "/a"}) {
		t.Error("the zero Rules refuses a URL")
	}
}

func TestALineCutAtTheLimitIsIgnored(t *testing.T) {
	const start, end = "User-agent: *\n#", "\nDisallow: /\nAllow: /p"
	whole := start + strings.Repeat("x", MostBytes-len(start)-len(end)) + end
	for name, text := range map[string]string{"by the caller": whole, "by Parse": whole + "ublic\nAllow: /\n"} {
		if allows(t, text, "drumbeat", "/private") {
			t.Errorf("a rule that was cut %s allows too much", name)
		}
	}
	if !allows(t, strings.Replace(whole, "x", "", 1), "drumbeat", "/private") {
		t.Error("the last line of a text under the limit was ignored")
	}
}

func TestCrawlDelayIsThatOfOurGroups(t *testing.T) {
	const anyone = "User-agent: *\nCrawl-delay: "
	for text, want := range map[string]time.Duration{
		anyone + "2":          2 * time.Second,
		anyone + ".25 # ok":   250 * time.Millisecond,
		anyone + "9999999999": 24 * time.Hour,
		anyone + "-1":         0,
		anyone + "NaN":        0,
		anyone + "Inf":        0,
		anyone + "1.2.3":      0,
		anyone + "soon":       0,
		"Crawl-delay: 5":      0,

		anyone + "3\nCrawl-delay: soon\nCrawl-delay: 1":       3 * time.Second,
		anyone + "1\n\nUser-agent: slowbot\nCrawl-delay: 600": time.Second,
		anyone + "9\n\nUser-agent: drumbeat\nCrawl-delay: 2":  2 * time.Second,
		anyone + "9\nAllow: /\nUser-agent: drumbeat":          0,
	} {
		if got := Parse([]byte(text), "drumbeat").Delay; got != want {
			t.Errorf("%q: delay = %v, want %v", text, got, want)
		}
	}
}

func TestMatchingAgreesWithRegularExpressions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`/[ab*]{0,6}\$?`).Draw(t, "pattern")
		oracle := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*"))
		for _, path := range rapid.SliceOfN(rapid.StringMatching(`/[ab]{0,6}`), 20, 20).Draw(t, "paths") {
			if got := newRule(pattern, false).matches(path); got != oracle.MatchString(path) {
				t.Fatalf("%s matches %s = %v", pattern, path, got)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add("User-agent: *\nDisallow: /a*b$\nAllow: /%2f?é\nCrawl-delay: 1.5", "/a/b", "c=%2F")
	f.Add("\xFF\xFEu\x00", "/*$", "%")
	f.Fuzz(func(t *testing.T, text, path, query string) {
		u := &url.URL{Path: "/" + path, RawQuery: query}
		rules := Parse([]byte(text), "drumbeat")
		if rules.Delay < 0 || rules.Delay > longestDelay {
			t.Errorf("delay = %v", rules.Delay)
		}
		rules.Allows(u)

		own := strings.NewReplacer("*", "%2A", "$", "%24").Replace(u.EscapedPath())
		if u.Path != "/robots.txt" && len(own) < MostBytes/2 && Parse([]byte("User-agent: *\nDisallow: "+own), "drumbeat").Allows(u) {
			t.Errorf("Disallow: %s allows %s", own, u)
		}
	})
}
