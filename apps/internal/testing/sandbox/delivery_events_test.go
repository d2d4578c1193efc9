package sandbox_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

type webhookBody struct {
	Signature struct{ Timestamp, Token, Signature string }
	Data      struct {
		Event, Reason, Recipient string
		Message                  struct{ Headers map[string]string }
		Variables                map[string]string `json:"user-variables"`
	} `json:"event-data"`
}

func TestWebhookIsSignedAfreshAndCarriesTheRecipientsVariables(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	mail := r.adasCopy(url.Values{
		"recipient-variables": adasName("Ada"), "v:who": {"%recipient.name%"}, "h:X-Who": {"<%recipient.name%>"},
		"h:Message-Id": {"<c1@mg.example.com>"}, "o:suppress-headers": {"X-Mailgun-Variables"},
		"o:tracking-opens": {"yes"}, "o:tracking-clicks": {"htmlonly"},
	})
	equal(t, "header", mail.Headers["X-Who"], "<Ada>")
	r.advance(time.Minute)
	post := func() webhookBody {
		return decode[webhookBody](t, result{status: http.StatusOK, body: string(r.Webhook(mail, "bounced"))})
	}
	got := post()
	signer := hmac.New(sha256.New, []byte(sandbox.DefaultWebhookKey))
	signer.Write([]byte("1799139660" + got.Signature.Token))
	equal(t, "signature", got.Signature.Timestamp+" "+got.Signature.Signature, "1799139660 "+hex.EncodeToString(signer.Sum(nil)))
	equal(t, "the token repeats", post().Signature.Token == got.Signature.Token, false)
	equal(t, "event", []string{got.Data.Event, got.Data.Reason, got.Data.Recipient, got.Data.Message.Headers["message-id"]},
		[]string{"failed", "bounce", ada, "c1@mg.example.com"})
	equal(t, "variables", got.Data.Variables, map[string]string{"who": "Ada"})
}
