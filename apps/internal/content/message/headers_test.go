package message_test

import (
	"fmt"
	"net/mail"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

func TestEveryLanguageHasTheTagsAndHeaders(t *testing.T) {
	t.Parallel()
	m, err := message.Compile(message.Content{
		Subject: "News", Text: "{% if a %}Hi{% endif %}", Translations: map[string]message.Content{"ko": {Subject: "소식"}},
		Tags: []string{"news", "spring 2027"}, Headers: map[string]string{"X-Share": " 50% ", "List-Id": "The 서울 소식 <news.example.com>"},
	})
	if err != nil {
		t.Fatal(err)
	}
	want := []message.Header{{Name: "List-Id", Value: "The =?utf-8?b?7ISc7Jq4IOyGjOyLnQ==?= <news.example.com>"}, {Name: "X-Share", Value: "50%"}}
	for _, language := range m.Languages() {
		if !slices.Equal(language.Headers, want) || !slices.Equal(language.Tags, []string{"news", "spring 2027"}) {
			t.Errorf("%q has %q and %q", language.Locale, language.Tags, language.Headers)
		}
	}
}

func TestBadTagsAndHeadersAreRefused(t *testing.T) {
	t.Parallel()
	header := func(name, value string) message.Content {
		return message.Content{Headers: map[string]string{name: value}}
	}
	tags := func(tags ...string) message.Content { return message.Content{Tags: tags} }
	many := header("X-0", "a")
	for i := range 11 {
		many.Headers[fmt.Sprint("X-", i)] = "a"
	}
	for _, c := range []struct {
		message.Content
		want string
	}{
		{header("X-A", "a\r\nBcc: eve@example.com"), "line break"},
		{header("X-A", "a\u2028b"), "line break"},
		{header("X-A: b\nBcc", "eve@example.com"), "not a header's name"},
		{header("Bcc ", "eve@example.com"), "not a header's name"},
		{header("", "a"), "not a header's name"},
		{header("X-A", " "), "no value"},
		{header("X-A", "{{ name }}"), "Liquid"},
		{header("X-A", "{% if a %}"), "Liquid"},
		{header("X-A", strings.Repeat("a", 871)), "limit is 870"},
		{header("X-A", strings.Repeat("가", 200)), "limit is 870"},
		{header("bCC", "eve@example.com"), "names recipients"},
		{header("Reply-To", "a@example.com"), "reply_to"},
		{header("Message-ID", "<a@example.com>"), "Drumbeat sets"},
		{header("List-Unsubscribe", "<https://example.com>"), "Drumbeat sets"},
		{header("DKIM-Signature", "v=1"), "mail servers"},
		{header("X-Mailgun-Drop-Message", "yes"), "instruction"},
		{header("X-SMTPAPI", "{}"), "instruction"},
		{message.Content{Headers: map[string]string{"X-A": "1", "x-a": "2"}}, "twice"},
		{many, "limit is 10"},
		{tags("a", "b", "c", "d"), "limit is 3"},
		{tags(""), "ASCII"},
		{tags("소식"), "ASCII"},
		{tags("a\nb"), "ASCII"},
		{tags("%recipient.v0%"), "ASCII"},
		{tags(strings.Repeat("a", 129)), "ASCII"},
		{tags("Drumbeat-37a8eec1-run-12"), "Drumbeat's own"},
		{tags("news", "News"), "twice"},
	} {
		if _, err := message.Compile(c.Content); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80q %q: got %v, want %q", c.Tags, c.Headers, err, c.want)
		}
	}
}

func FuzzAHeaderIsRefusedOrReadsBackAsTyped(f *testing.F) {
	for _, value := range []string{"a", "a\r\nBcc: b", "é a  서울 <b>", "\u00a0a", strings.Repeat("가", 100)} {
		f.Add("X-A", value)
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		m, err := message.Compile(message.Content{Headers: map[string]string{name: value}})
		if err != nil || strings.Contains(value, "=?") || !utf8.ValidString(value) { // an author may encode a word
			return
		}
		line := m.Headers[0].Name + ": " + m.Headers[0].Value
		read, err := mail.ReadMessage(strings.NewReader(line + "\r\n\r\n"))
		if err != nil || len(read.Header) != 1 || message.Decoded(read.Header.Get(name)) != strings.TrimSpace(value) ||
			len(line) > 998 || strings.ContainsFunc(line, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("%q: %q went as %q (%v)", name, value, line, err)
		}
	})
}
