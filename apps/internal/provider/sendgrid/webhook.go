package sendgrid

import (
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// SendGrid posts once it has gathered 768 KB.
const largestPost = 1 << 20

// The signature does not mark where the time ends, so with anything else in it the body could be a part of the one that was signed.
var isTimestamp = lazyregexp.New(`^\d+$`).MatchString

// parseKey returns nil for text that is no key.
func parseKey(text string) *ecdsa.PublicKey {
	der, _ := base64.StdEncoding.DecodeString(text)
	parsed, _ := x509.ParsePKIXPublicKey(der)
	key, _ := parsed.(*ecdsa.PublicKey)
	return key
}

// webhookReader reads posts that the key verifies. With no key it trusts none. The signature covers the body, so a repeat does no harm.
func webhookReader(key *ecdsa.PublicKey) provider.WebhookReader {
	return func(request *http.Request, body []byte) ([]provider.Feedback, error) {
		timestamp := request.Header.Get("X-Twilio-Email-Event-Webhook-Timestamp")
		signature, err := base64.StdEncoding.DecodeString(request.Header.Get("X-Twilio-Email-Event-Webhook-Signature"))
		digest := sha256.Sum256(append([]byte(timestamp), body...))
		if key == nil || err != nil || !isTimestamp(timestamp) || !ecdsa.VerifyASN1(key, digest[:], signature) {
			return nil, provider.ErrUnsigned
		}
		return readEvents(body)
	}
}

func readEvents(body []byte) (all []provider.Feedback, _ error) {
	var events []event
	_ = json.Unmarshal(body, &events) // a field of an unexpected type is left empty, and the others are still read
	if events == nil {
		return nil, errors.New("the body is not a JSON array of events")
	}
	for _, e := range events {
		kind, suppress := e.classify()
		f := email.Feedback(kind, suppress, e.Email, email.Reply("", e.Status, e.Reason))
		f.CallID, f.Person = e.Read()
		// Even one that counts for nothing shows that the call was accepted.
		if f.WholeCall = f.CallID != ""; f.WholeCall || kind != 0 {
			all = append(all, f)
		}
	}
	return all, nil
}

type event struct {
	email.Markers

	Event, Email string
	// Type tells a bounce from a block. Reason is the receiving server's reply, or why SendGrid dropped the message.
	Type, Status, Reason string
	MachineOpen          bool `json:"sg_machine_open"`
}

// droppedFor has the reasons that come from SendGrid's own lists.
var droppedFor = map[string]message.Suppression{
	"Bounced Address": message.ForBounce, "Spam Reporting Address": message.ForComplaint, "Unsubscribed Address": message.ForUnsubscribe,
}

func (e *event) classify() (message.EventKind, message.Suppression) {
	switch e.Event {
	case "delivered":
		return message.Delivered, ""
	case "bounce":
		if e.Type == "blocked" || e.Type == "expired" {
			return message.Undelivered, ""
		}
		return message.Bounced, message.ForBounce
	case "dropped":
		return message.Undelivered, droppedFor[e.Reason]
	case "spamreport":
		return message.Complained, message.ForComplaint
	case "unsubscribe": // group_unsubscribe is from one of SendGrid's groups, to which Drumbeat sends nothing
		return message.Unsubscribed, message.ForUnsubscribe
	case "open":
		if !e.MachineOpen {
			return message.Opened, ""
		}
	case "click":
		return message.Clicked, ""
	}
	return 0, ""
}
