package smtp

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox/smtpbox"
)

// The server refuses a long line, a bare line break and 8-bit text.
func TestAnyTextArrivesAsTyped(t *testing.T) {
	t.Parallel()
	pieces := []string{" ", "\t", ".", "\n", "\r", "\r\n.\r\n", "=", "=\n", "=?utf-8?q?a?=", "--", "\x00", "서울😀", "a word ", strings.Repeat("x", 75), strings.Repeat("y", 990)}
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 10), func(s []string) string { return strings.Join(s, "") })
	p, box := newPlainRig(t)
	rapid.Check(t, func(rt *rapid.T) {
		content := message.Content{Subject: "{{ a }}", Text: "{{ b }}", HTML: rapid.SampledFrom([]string{"", "{{ b }}"}).Draw(rt, "html")}
		call := newCall(t, content, 0, 1)
		call.Recipients[0].Values = []string{text.Draw(rt, "subject"), text.Draw(rt, "body")}
		if result := p.Send(t.Context(), call)[0]; result.Verdict != provider.Accepted {
			rt.Fatal(result.Reason)
		}
		m, r, got := call.Message, call.Recipients[0], box.Messages()[len(box.Messages())-1]
		if got.Subject != m.Subject.Render(r) || got.Text != lineBreaks.Replace(m.Text.Render(r)) || got.HTML != lineBreaks.Replace(m.HTML.Render(r)) {
			rt.Fatalf("got %q, %q and %q", got.Subject, got.Text, got.HTML)
		}
	})
}

func TestHeaders(t *testing.T) {
	t.Parallel()
	box, name := newBox(t, smtpbox.Options{}), strings.Repeat("서울😀, ", 80)+"Ltd"
	content := greeting
	content.From, content.ReplyTo = name+" <news@Example.com>", "Lee, Ada <help@example.com>"
	call := newCall(t, content, 0, 2)
	call.Message.OfferUnsubscribe()
	call.Recipients[1].UnsubscribeURL = "https://example.com/u/" + strings.Repeat("k", 100)
	newProvider(t, "smtp://"+box.Address+"?connections=1").Send(t.Context(), call)
	if len(box.Messages()) != 2 {
		t.Fatalf("%d messages", len(box.Messages()))
	}
	m := box.Messages()[1]
	if from, err := m.Header.AddressList("From"); err != nil || from[0].Name != name || m.From != "news@Example.com" {
		t.Errorf("from %q, as %v, %v", m.From, from, err)
	}
	for header, want := range map[string]string{
		"To": "user0001@example.com", "Reply-To": `"Lee, Ada" <help@example.com>`, "Subject": "News", "Date": "Tue, 05 Jan 2027 09:00:00 +0000",
		"Message-Id": "<" + call.ID + ".1@example.com>", "Mime-Version": "1.0",
		"List-Unsubscribe": "<" + call.Recipients[1].UnsubscribeURL + ">", "List-Unsubscribe-Post": "List-Unsubscribe=One-Click",
	} {
		if got := m.Header.Get(header); got != want {
			t.Errorf("%s is %q, want %q", header, got, want)
		}
	}
}
