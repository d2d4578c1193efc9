package sandbox_test

import (
	"net/url"
	"testing"

	"pgregory.net/rapid"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

func TestPlaceholders(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	for text, want := range map[string]string{
		"%recipient.name%":                    "Bo's <Tea> & Co",
		"%recipient.n%, [%recipient.none%]":   "7, []",
		"%recipient.missing%":                 "%recipient.missing%",
		"%recipient.sly%":                     "%recipient.n% %recipient%",
		"50% off, %recipient.n%% more":        "50% off, 7% more",
		"%recipient%":                         "Ada Lee <ada@example.com>",
		"%recipient_name% %recipient_email%":  "Ada Lee ada@example.com",
		"%recipient_lname%/%recipient_fname%": "Lee/Ada",
		"%unsubscribe_url%":                   "https://email.mg.example.com/unsubscribe/ada@example.com",
		"%tag_unsubscribe_url%":               "https://email.mg.example.com/tag_unsubscribe/ada@example.com",
		"%mailing_list_unsubscribe_url%":      "https://email.mg.example.com/mailing_list_unsubscribe/ada@example.com",
	} {
		m := r.adasCopy(url.Values{
			"to": {"Ada Lee <ada@example.com>"}, "subject": {text}, "text": {text}, "html": {text}, "h:x-note": {text},
			"recipient-variables": {`{"ada@example.com":{"name":"Bo's <Tea> & Co","n":7,"none":null,"sly":"%recipient.n% %recipient%"}}`},
		})
		equal(t, text, []string{m.Subject, m.Text, m.HTML, m.Headers["X-Note"]}, []string{want, want, want, want})
	}
}

func TestAnyValueReachesTheBodyUnchanged(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	r.AddTemplate("raw", sandbox.Template{HTML: "[{{{recipient.name}}}]"})
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`(%recipient\.name%|%recipient%|\{\{recipient\.name\}\}|[%<&\r\n]|.)*`).Draw(t, "name")
		m := r.adasCopy(url.Values{"text": {"[%recipient.name%]"}, "template": {"raw"}, "recipient-variables": adasName(name)})
		if want := "[" + name + "]"; m.Text != want || m.HTML != want {
			t.Fatalf("got text %q and HTML %q, want %q", m.Text, m.HTML, want)
		}
	})
}

func TestEveryoneSeesTheListWithoutRecipientVariables(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	equal(t, "without", r.adasCopy(url.Values{"to": {ada, bo}}).VisibleTo, []string{ada, bo})
	equal(t, "with", r.adasCopy(url.Values{"to": {ada, bo}, "recipient-variables": adasName("")}).VisibleTo, []string{ada})
}

func TestSenderIsShownDecoded(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	for from, want := range map[string]string{
		`"Café Noël, Ltd (서울)" <news@example.com>`: "Café Noël, Ltd (서울)",
		"=?utf-8?q?Caf=C3=A9?= <news@example.com>": "Café",
	} {
		m := r.adasCopy(url.Values{"from": {from}, "h:Reply-To": {bo}})
		equal(t, from, []string{m.FromName, m.FromAddress, m.ReplyTo}, []string{want, "news@example.com", bo})
	}
}

func TestLineBreakInAHeaderDoesItsDamage(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	for name, want := range map[string][]string{
		"Ada\r\nBcc: eve@example.com": {"Hi Ada", "eve@example.com", "Hello"},
		"Ada\n\nBuy now":              {"Hi Ada", "", "Buy now\nHello"},
		"Ada\rLee":                    {"Hi Ada", "", "Lee\nHello"},
		"Ada\r\n Lee":                 {"Hi Ada Lee", "", "Hello"},
	} {
		m := r.adasCopy(url.Values{"subject": {"Hi %recipient.name%"}, "recipient-variables": adasName(name)})
		equal(t, "subject, Bcc and text", []string{m.Subject, m.Headers["Bcc"], m.Text}, want)
	}
}

func TestUserVariablesShowUnlessSuppressed(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	form := url.Values{"v:who": {"%recipient.name%"}, "recipient-variables": adasName("Ada")}
	equal(t, "shown", r.adasCopy(form).Headers["X-Mailgun-Variables"], `{"who":"Ada"}`)
	form.Set("o:suppress-headers", "X-Mailgun-Tag, x-mailgun-variables")
	equal(t, "suppressed", r.adasCopy(form).Headers["X-Mailgun-Variables"], "")
}

func TestStoredTemplate(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	r.AddTemplate("terms", sandbox.Template{
		Subject: "For {{{recipient.name}}}",
		HTML:    "<p>{{ recipient.name }} {{year}} {{who}} {{recipient.missing}}</p>",
	})
	r.send(url.Values{
		"template": {"terms"}, "subject": {""}, "text": {""}, "recipient-variables": adasName("A&B"),
		"t:variables": {`{"year":2027}`}, "v:year": {"overridden"}, "v:who": {"%recipient_email%"},
	})
	r.AddTemplate("terms", sandbox.Template{HTML: "changed after the call"})

	m := r.Messages()[0]
	equal(t, "subject", m.Subject, "For A&B")
	equal(t, "HTML", m.HTML, "<p>A&amp;B 2027 ada@example.com {{recipient.missing}}</p>")
}
