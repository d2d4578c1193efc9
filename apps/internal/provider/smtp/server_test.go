package smtp

import (
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox/smtpbox"
)

func TestEncryptionAndSigningIn(t *testing.T) {
	t.Parallel()
	certificate, file := newCertificate(t)
	_, otherFile := newCertificate(t)
	startTLS := smtpbox.Options{Certificate: certificate, Mechanism: "LOGIN"}
	for _, c := range []struct {
		url       string
		server    smtpbox.Options
		encrypted bool
		fault     string
	}{
		{"smtp://ME@HOST?ca=CA", startTLS, true, ""},
		{"smtps://ME@HOST?ca=CA", smtpbox.Options{Certificate: certificate, ImplicitTLS: true, Mechanism: "PLAIN"}, true, ""},
		{"smtp://HOST?starttls=required&ca=CA", smtpbox.Options{Certificate: certificate}, true, ""},
		{"smtp://ME@HOST?starttls=off", smtpbox.Options{Mechanism: "PLAIN"}, false, ""},
		{"smtp://ME@HOST", smtpbox.Options{Mechanism: "PLAIN"}, false, "does not offer STARTTLS"},
		{"smtp://ME@HOST?ca=" + otherFile, startTLS, false, "?ca=FILE"},
		{"smtps://ME@HOST?ca=CA", startTLS, false, "use smtp://"},
		{"smtp://ada:wrong@HOST?ca=CA", startTLS, false, "535"},
		{"smtp://ME@HOST?ca=CA", smtpbox.Options{Certificate: certificate}, false, "neither AUTH"},
	} {
		box := newBox(t, c.server)
		p := newProvider(t, strings.NewReplacer("ME@", account, "HOST", box.Address, "=CA", "="+file).Replace(c.url))
		err := p.CheckSending(t.Context())
		if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) || box.Count(smtpbox.Mail) != 0 {
			t.Errorf("%s: the check says %v, want %q", c.url, err, c.fault)
		}
		got, messages := sendOne(t, p), box.Messages()
		if c.fault == "" && (len(messages) != 1 || messages[0].Encrypted != c.encrypted || messages[0].Hello != "[127.0.0.1]") {
			t.Errorf("%s: got %+v and %+v", c.url, got, messages)
		} else if c.fault != "" && (got.Verdict != provider.AccountFault || len(messages) != 0) {
			t.Errorf("%s: got %+v", c.url, got)
		}
	}
}

func TestAURLIsReadOrRefusedWithoutShowingItsPassword(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]server{
		"smtp://mail.example.com":                               {address: "mail.example.com:587", startTLS: true, connections: 3},
		"smtp://mail.example.com:25/?starttls=off&hello=me.org": {address: "mail.example.com:25", connections: 3, hello: "me.org"},
		"smtp://a@b.org@localhost?idle=close":                   {address: "localhost:587", startTLS: true, connections: 3, user: "a@b.org", closeIdle: true},
		"smtp://[::1]:25?connections=8":                         {address: "[::1]:25", connections: 8},
		"smtp://127.0.0.1.example.com":                          {address: "127.0.0.1.example.com:587", startTLS: true, connections: 3},
		"SMTPS://a@b.org:p%2F+@localhost":                       {address: "localhost:465", implicitTLS: true, connections: 3, user: "a@b.org", password: "p/+"},
	} {
		got, err := parseURL(url)
		if got.tls = nil; err != nil || got != want {
			t.Errorf("%s: got %+v, %v", url, got, err)
		}
	}
	for _, url := range []string{
		"a:S3CRET@host", "smtp://a:S3CRET/x@host", "smtp://a:1/S3CRET@host", "smtp://a:1?S3CRET@host", "smtp://a:1#S3CRET@host", "smtp://a:S3CRET%@host",
		"smtp://:S3CRET@host", "smtp://host?idle=0", "smtp://host:99999", "smtp://host?starttls=no", "smtps://host?starttls=off",
		"smtp://host?connections=0", "smtp://host?hello=a%0D%0Ab", "smtp://host?ca=absent.pem", "smtp://host?ca=server.go",
	} {
		if _, err := parseURL(url); err == nil || strings.Contains(err.Error(), "S3CRET") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestAServerThatRefusesEHLOIsGreetedWithHELO(t *testing.T) {
	t.Parallel()
	box := newBox(t, smtpbox.Options{})
	answerAt(box, smtpbox.Ehlo, smtpbox.Answer{Code: 502, Text: "Unknown command"})
	if got := sendOne(t, newProvider(t, "smtp://"+box.Address)); got.Verdict != provider.Accepted || box.Count(smtpbox.Pipelined) > 0 {
		t.Errorf("got %+v, with %d commands pipelined", got, box.Count(smtpbox.Pipelined))
	}
}
