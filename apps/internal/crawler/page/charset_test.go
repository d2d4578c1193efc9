package page

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/unicode"
)

func TestABodyIsReadInItsCharset(t *testing.T) {
	const hangul, latin = "똠방 뉴스", "Café “x”" // 똠 is in CP949 and not in EUC-KR
	const page, rss = "<title>%</title>", "<rss><channel><title>%</title></channel></rss>"
	padding := func(n int) string { return "<!--" + strings.Repeat("x", n) + "-->" }
	for name, c := range map[string]struct {
		charset             encoding.Encoding
		header, body, title string
	}{
		"BOM over header":         {unicode.UTF8BOM, "euc-kr", page, hangul},
		"header over meta":        {korean.EUCKR, `"ks_c_5601-1987"`, "<meta charset=utf-8>" + page, hangul},
		"an unknown header":       {korean.EUCKR, "none", "<meta charset=euc-kr>" + page, hangul},
		"a later meta":            {korean.EUCKR, "", page + padding(500) + `<meta http-equiv=Content-Type content="text/html; charset=EUC-KR">`, hangul},
		"a meta in a comment":     {unicode.UTF8, "", "<!-- <meta charset=euc-kr> -->" + page, hangul},
		"a meta that lies":        {unicode.UTF8, "", "<meta charset=utf-16>" + page, hangul},
		"undeclared UTF-8":        {unicode.UTF8, "", page, hangul},
		"late Windows-1252":       {charmap.Windows1252, "", padding(3*headBytes) + page, latin},
		"a long declared feed":    {korean.EUCKR, "", `<?xml version="1.0" encoding="EUC-KR"?>` + strings.Replace(rss, "<title>", padding(3*headBytes)+"<title>", 1), hangul},
		"BOM over a declaration":  {unicode.UTF8BOM, "", `<?xml version="1.0" encoding="euc-kr"?>` + rss, hangul},
		"undeclared Windows-1252": {charmap.Windows1252, "", page, latin},
		"an undeclared feed":      {unicode.UTF8, "", padding(2000) + rss, hangul},
		"UTF-16 page":             {unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "", page, hangul},
		"UTF-16 feed":             {unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "utf-8", `<?xml version="1.0" encoding="UTF-16"?>` + rss, hangul},
		"a declaration":           {korean.EUCKR, "", "\n<?xml version='1.0' encoding='euc-kr'?>" + rss, hangul},
		"header over it":          {charmap.Windows1252, "iso-8859-1", `<?xml version="1.0" encoding="utf-8"?>` + rss, latin},
		"a meta within the feed":  {unicode.UTF8, "", `<?xml version="1.0" encoding="utf-8"?>` + strings.Replace(rss, "<title>", "<meta charset='euc-kr'/><title>", 1), hangul},
	} {
		body, err := c.charset.NewEncoder().String(strings.Replace(c.body, "%", c.title, 1))
		if err != nil {
			t.Fatal(name, err)
		}
		if got := mustParse(t, body, "text/html; charset="+c.header).Title; got != c.title {
			t.Errorf("%s: title = %q, want %q", name, got, c.title)
		}
	}
}

func TestAQueryIsEscapedInThePagesCharset(t *testing.T) {
	for _, c := range []struct{ charset, ref, want string }{
		{"euc-kr", "/\xB0\xA1?q=\xB0\xA1&r=%41#\xB0\xA1", "/가?q=%B0%A1&r=%41#가"},
		{"euc-kr", "/#?\xB0\xA1", "/#?가"},
		{"latin1", "?q=&eacute;&#44032;", "?q=%E9%26%2344032%3B"},
		{"", "?q=\xE9", "?q=%E9"},
		{"", "?q=가", "?q=가"},
		{"utf-8", "?q=가", "?q=가"},
	} {
		if got := linksOf(mustParse(t, `<a href="`+c.ref+`">`, "text/html; charset="+c.charset)); got != c.want {
			t.Errorf("%q in %s = %q, want %q", c.ref, c.charset, got, c.want)
		}
	}
}
