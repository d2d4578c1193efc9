package fetch

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const pageURL = "http://a.test/b/c/d;p?q"

func mustResolve(t testing.TB, link string) *url.URL {
	t.Helper()
	u, err := Resolve(nil, link)
	if err != nil {
		t.Fatalf("Resolve(%q): %v", link, err)
	}
	return u
}

var resolved = map[string]string{
	// The cases of RFC 3986, 5.4.
	"g": "http://a.test/b/c/g", "./g/": "http://a.test/b/c/g/", "/g": "http://a.test/g", "//g": "http://g/",
	"?y": "http://a.test/b/c/d;p?y", "#s": pageURL + "#s", "": pageURL, ";x": "http://a.test/b/c/;x",
	"//2130706433": "http://127.0.0.1/", "//0x7F.1": "http://127.0.0.1/", "//0177.0x.0.01.": "http://127.0.0.1/",
	".": "http://a.test/b/c/", "..": "http://a.test/b/", "../../../g": "http://a.test/g", "/./g": "http://a.test/g",
	"g..": "http://a.test/b/c/g..", "g;x=1/../y": "http://a.test/b/c/y", "http:g": "http://a.test/b/c/g",
	"g?y/../x#s/../x": "http://a.test/b/c/g?y/../x#s/../x",

	// What browsers forgive.
	"\x00 \n/a\tb\r\nc d \n": "http://a.test/abc%20d",
	`\\h.test\a\b?c\d`:       "http://h.test/a/b?c%5Cd",
	"https:h.test":           "https://h.test/",
	"HTTP:////h.test?x":      "http://h.test/?x",
	"http://@h.test:/":       "http://h.test/",
	`//h.test\@other.test/`:  "http://h.test/@other.test/",
	"/100%?a=%zz&b=%4#5%":    "http://a.test/100%25?a=%25zz&b=%254#5%25",
	"/é\xff?é=한#é#":          "http://a.test/%C3%A9%FF?%C3%A9=%ED%95%9C#%C3%A9%23",
	`/"'<>?"'<>#"'<>`:        "http://a.test/%22%27%3C%3E?%22%27%3C%3E#%22%27%3C%3E",
	"1a:b":                   "http://a.test/b/c/1a:b",

	// One spelling, with no change of meaning.
	"/%7e%41%2f%c3%a9?%7e=%26+%2b": "http://a.test/~A%2F%C3%A9?~=%26+%2B",
	"/a/%2e%2E/b/..%2Fc//d":        "http://a.test/b/..%2Fc//d",
	"/%%34%31":                     "http://a.test/%2541",
	"/(a),b:c@[d]?z=1&a[]=2":       "http://a.test/(a),b:c@[d]?z=1&a[]=2",
	"/x?#":                         "http://a.test/x?",
	"HTTPS://WWW.H.Test.:0443":     "https://www.h.test/",
	"https://h.test:80":            "https://h.test:80/",
	"//Bücher.test":                "http://xn--bcher-kva.test/",
	"//b%C3%BCcher。test":           "http://xn--bcher-kva.test/",
	"//faß.test":                   "http://xn--fa-hia.test/",
	"//a_b.r3---x.bücher.test":     "http://a_b.r3---x.xn--bcher-kva.test/",
	"//[2001:DB8:0:0::1]:80":       "http://[2001:db8::1]/",
	"//[::1]:81":                   "http://[::1]:81/",
	"//127.0.0.1.":                 "http://127.0.0.1/",
}

func TestResolveReadsLinksAsABrowserDoes(t *testing.T) {
	t.Parallel()
	base := mustResolve(t, pageURL+"#top")
	for link, want := range resolved {
		if got, err := Resolve(base, link); err != nil || got.String() != want {
			t.Errorf("Resolve(%q) = %v, %v; want %s", link, got, err, want)
		}
	}
	got, err := Resolve(&url.URL{Scheme: "https", Host: "H.test:443"}, "x")
	if err != nil || got.String() != "https://h.test/x" {
		t.Errorf("on a base that is not normal: %v, %v", got, err)
	}
}

func TestResolveSaysWhyNot(t *testing.T) {
	t.Parallel()
	longest := "http://h.test/" + strings.Repeat("a", LongestURL-len("http://h.test/"))
	mustResolve(t, longest)
	for want, links := range map[error][]string{
		ErrNotWeb: {"mailto:ada@h.test", "tel:5550100", " Java\nScript:go()", "ftp://h.test/", "com.example.app://open",
			"data:image/png;base64," + strings.Repeat("A", 1<<16)},
		ErrRelative:    {"", "/x", "#top", "//h.test/x", "www.example.com/x", "example.com:8080/x", "localhost:3000"},
		ErrCredentials: {"http://secret@h.test", "http://:secret@h.test", "http://ada:se@cret@bad host/"},
		ErrTooLong:     {longest + "a", "http://h.test/" + strings.Repeat("é", 400), longest + strings.Repeat("/.", 1<<16)},
		errNoHost:      {"http://", "https:", "http://:80/", "http://?x"},
		errBadPort:     {"http://h.test:0", "http://h.test:65536", "http://h.test:+1", "http://ada:secret/@h.test"},
		errBadHost: {"http://a b/", "http://a..b/", "http://./", "http://h\xff.test", "http://h%2F.test", "http://a／b.test",
			"http://[::1", "http://[1.2.3.4]", "http://[fe80::1%25eth0]", "http://1.2.3.256", "http://1.2.3.4.5", "http://1_0.1",
			"http://08.1", "http://4294967296", "http://" + strings.Repeat("a.", 127) + "a"},
	} {
		for _, link := range links {
			if got, err := Resolve(nil, link); got != nil || !errors.Is(err, want) {
				t.Errorf("Resolve(%.60q) = %v, %v; want %v", link, got, err, want)
			}
		}
	}
}

// checkNormal holds a resolved URL to Resolve's promises.
func checkNormal(u *url.URL) error {
	text := u.String()
	if len(text) > LongestURL || strings.ContainsFunc(text, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune("\"'`<>\\", r)
	}) {
		return fmt.Errorf("%q is not safe to print", text)
	}
	if again, err := Resolve(nil, text); err != nil || again.String() != text {
		return fmt.Errorf("%q resolves to %v, %w", text, again, err)
	}
	if parsed, err := url.Parse(text); err != nil || parsed.Host != u.Host || parsed.String() != text {
		return fmt.Errorf("net/url reads %q as %v, %w", text, parsed, err)
	}
	return nil
}

func FuzzResolve(f *testing.F) {
	for link := range resolved {
		f.Add(link)
	}
	f.Add("/calendar/2027/01/a/a/..;jsessionid=1/x.pdf?utm_a=1&month=3")
	base := mustResolve(f, pageURL)
	f.Fuzz(func(t *testing.T, link string) {
		u, err := Resolve(base, link)
		if err != nil {
			return
		}
		before := *u
		if err := errors.Join(checkNormal(u), checkNormal(Clean(u))); err != nil {
			t.Fatal(err)
		}
		if key := Key(u); Key(mustResolve(t, key)) != key {
			t.Fatalf("the key %q is not its own key", key)
		}
		_, _, _, _ = Identity(u), IsFile(u), Repeats(u), CalendarShape(u)
		if *u != before {
			t.Fatalf("%v was changed to %v", &before, u)
		}
	})
}

func TestEverySpellingOfAPageHasOneKey(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(rt, "spelling") }
		respell := func(text string) (spelt string) {
			for i := range len(text) {
				spelt += pick(text[i:i+1], fmt.Sprintf("%%%02x", text[i]), fmt.Sprintf("\n%%%02X", text[i]))
			}
			return spelt
		}
		word := rapid.StringMatching(`[a-cA-C0-2~_é한 "<]{0,4}x`)
		plain := "https://bücher.test"
		odd := pick("", " ") + pick("https://", `HTTPS:\\`) + pick("BÜCHER.test", "xn--bcher-kva.test.") + pick("", ":443", ":")
		for _, segment := range rapid.SliceOfN(word, 1, 4).Draw(rt, "path") {
			plain += "/" + segment
			odd += pick("/", `\`, "/./", "/up/../", "/up/%2e%2e/") + respell(segment)
		}
		a, b := word.Draw(rt, "a"), word.Draw(rt, "b")
		plain += "?a=" + a + "&b=" + b
		odd += "?b=" + respell(b) + pick("&", "&utm_source=x&", "&&") + "a=" + respell(a) + pick("", "#top", "&PHPSESSID=1")

		u := mustResolve(t, odd)
		if err := checkNormal(u); err != nil {
			rt.Fatal(err)
		}
		want := Key(mustResolve(t, plain))
		if got := Key(Clean(u)); got != want {
			rt.Fatalf("%q has the key %s, want %s", odd, got, want)
		}
		if Key(mustResolve(t, plain+"y")) == want {
			rt.Fatalf("another page has the key of %q", plain)
		}
	})
}
