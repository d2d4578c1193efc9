package message

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachBodyShowsTheLinkOnce(t *testing.T) {
	const link = "https://mail.example.com/u/abc"
	for name, c := range map[string]struct {
		content         Content
		inHTML          int
		label, htmlEnds string
	}{
		"text alone":        {Content{Text: "Hi"}, 0, "Unsubscribe", ""},
		"ends in a tag":     {Content{HTML: "Hi {{ name }}"}, 1, "Unsubscribe", "</a></p>\n"},
		"a whole document":  {Content{HTML: "<BODY>Hi</BODY >\r\n</html>\n<!-- end -->\n"}, 1, "Unsubscribe", "</a></p>\n</BODY >\r\n</html>\n<!-- end -->\n"},
		"placed in HTML":    {Content{HTML: `<a href="{{ unsubscribe_url }}">Leave</a>`}, 1, "Leave", "Leave</a>"},
		"placed in text":    {Content{Text: "Leave {{ unsubscribe_url }}", HTML: "Hi"}, 1, "Leave", "</a></p>\n"},
		"only in a comment": {Content{HTML: "Hi<!-- {{ unsubscribe_url }} -->"}, 2, "Unsubscribe", "</a></p>\n"},
		"hidden":            {Content{HTML: `Hi<a style="display:none" href="{{ unsubscribe_url }}">x</a>`}, 2, "Unsubscribe", "</a></p>\n"},
		"Korean":            {Content{Subject: "Acme 새 소식", Text: "안녕하세요 https://example.com"}, 0, "수신 거부", ""},
		"one Korean word":   {Content{Subject: "Our new shop in 서울", Text: "Hi"}, 0, "Unsubscribe", ""},
	} {
		m, err := Compile(c.content)
		if err != nil {
			t.Fatal(err)
		}
		m.OfferUnsubscribe()
		r := Recipient{Values: make([]string, len(m.Columns)), UnsubscribeURL: link}
		text, html := m.Text.Render(r), m.HTML.Render(r)
		if strings.Count(text, link) != 1 || strings.Count(html, link) != c.inHTML || !strings.Contains(text, c.label) || !strings.HasSuffix(html, c.htmlEnds) {
			t.Errorf("%s: the text is %q, and the HTML %q", name, text, html)
		}
	}
}

func TestPseudonymsAreStableAndKeepUsersAndMailboxesApart(t *testing.T) {
	p := NewPseudonyms([]byte("key"))
	// From openssl dgst -sha256 -hmac key.
	if got := fmt.Sprintf("%x %x", p.OfMailbox("Ada@Example.com"), p.OfUser("ada@example.com")); got != "20caa94149b865c2f3a23002c8ca0b02 4bf1c8f2076082f59e643b0c1ebfcab4" {
		t.Errorf("they are %s", got)
	}
}
