package mailgun

import (
	"net/http"
	"strings"
	"testing"

	mailgungo "github.com/mailgun/mailgun-go/v4"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

var (
	newsletter = message.Content{
		From: "News <news@example.com>", Subject: "News",
		HTML: "<p>Hi {{ name }}</p>" + strings.Repeat(`<p style="width:100%">Some news.</p>`, 57),
	}
	discarding = answering(http.StatusOK, `{"id":"<1@mg.example.com>","message":"Queued. Thank you."}`)
)

func BenchmarkSend(b *testing.B) {
	p, call := newRig(discarding), newCall(b, newsletter, 1000)
	b.ReportAllocs()
	for b.Loop() {
		if result := p.Send(b.Context(), call)[0]; result.Verdict != provider.Accepted {
			b.Fatal(result.Reason)
		}
	}
}

// BenchmarkLibraryAlone is the same call with mailgun-go's own recipient
// variables, at their cheapest: beside one comma-separated `to`.
func BenchmarkLibraryAlone(b *testing.B) {
	p, call := newRig(discarding), newCall(b, newsletter, 1000)
	b.ReportAllocs()
	for b.Loop() {
		m := mailgungo.NewMessage(newsletter.From, newsletter.Subject, "")
		m.SetHTML(newsletter.HTML)
		if err := m.AddRecipientAndVariables("", map[string]any{}); err != nil {
			b.Fatal(err)
		}
		addresses := make([]string, len(call.Recipients))
		for i, r := range call.Recipients {
			addresses[i] = string(r.Address)
			m.RecipientVariables()[addresses[i]] = map[string]any{"name": r.Values[0]}
		}
		m.To()[0] = strings.Join(addresses, ",")
		if _, _, err := p.api(&http.Client{Transport: p.Transport}).Send(b.Context(), m); err != nil {
			b.Fatal(err)
		}
	}
}
