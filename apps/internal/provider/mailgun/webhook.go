package mailgun

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	// personMarker is a custom variable with the recipient's pseudonym.
	personMarker = "drumbeat_to"

	callIDLength = 26
	// The signature does not mark where the time ends, so a longer one could borrow the token's digits and stay fresh.
	longestTimestamp = 10
)

var errNotJSON = errors.New("the body is not JSON; Mailgun's legacy webhooks, which post forms, are not supported")

// WebhookReader reads posts that were signed with an account's webhook signing key. With no key it trusts none.
// Mailgun signs a time and a token but not the event, so the caller must accept each signature once.
func WebhookReader(signingKey string) provider.WebhookReader {
	read := eventReader(signingKey)
	return func(_ *http.Request, body []byte) ([]provider.Feedback, error) {
		feedback, err := read(body)
		return []provider.Feedback{feedback}, err
	}
}

func eventReader(signingKey string) func(body []byte) (provider.Feedback, error) {
	key := []byte(signingKey)
	return func(body []byte) (feedback provider.Feedback, err error) {
		if len(key) == 0 {
			return feedback, provider.ErrUnsigned
		}
		var post struct {
			Signature signature
			Event     event `json:"event-data"`
		}
		// A field of an unexpected type is left empty, and the others are still read.
		if _, broken := errors.AsType[*json.SyntaxError](json.Unmarshal(body, &post)); broken {
			return feedback, errNotJSON
		}
		mac, signedAt, valid := post.Signature.verify(key)
		if !valid {
			return feedback, provider.ErrUnsigned
		}
		feedback = post.Event.feedback()
		feedback.Signature, feedback.SignedAt = mac, signedAt
		return feedback, nil
	}
}

type signature struct {
	Timestamp        scalar
	Token, Signature string
}

func (s signature) verify(key []byte) (mac []byte, at time.Time, valid bool) {
	signer := hmac.New(sha256.New, key)
	signer.Write([]byte(string(s.Timestamp) + s.Token))
	mac, badHex := hex.DecodeString(s.Signature)
	seconds, badTime := strconv.ParseUint(string(s.Timestamp), 10, 63)
	wellFormed := badHex == nil && badTime == nil && len(s.Timestamp) <= longestTimestamp && s.Token != ""
	return mac, time.Unix(int64(seconds), 0).UTC(), wellFormed && hmac.Equal(mac, signer.Sum(nil))
}

type event struct {
	Event, Severity, Reason, Recipient string

	Status  deliveryStatus `json:"delivery-status"`
	Message struct {
		Headers struct {
			MessageID string `json:"message-id"`
		}
	}
	Markers markers `json:"user-variables"`
}

func (e *event) feedback() (f provider.Feedback) {
	if f.Fate, f.Suppress = e.classify(); f.Fate == 0 {
		return f
	}
	if f.Fate == message.Bounced || f.Fate == message.Undelivered {
		f.Detail = e.Status.words()
	}
	var err error
	if f.Address, err = message.ParseAddress(insideBrackets(e.Recipient)); err != nil {
		f.Suppress = "" // Drumbeat sends to no such address
	}
	localPart, _, _ := strings.Cut(insideBrackets(e.Message.Headers.MessageID), "@")
	f.CallID = cmp.Or(asCallID(e.Markers.Call), asCallID(localPart))
	if person, err := base64.RawURLEncoding.Strict().DecodeString(e.Markers.Person); err == nil && len(person) == len(f.Person) {
		f.Person = message.Pseudonym(person)
	}
	return f
}

// insideBrackets takes "x" out of "<x>" or "Name <x>", and leaves a bare "x" as it is.
func insideBrackets(text string) string {
	return strings.TrimSuffix(strings.TrimSpace(text[strings.LastIndexByte(text, '<')+1:]), ">")
}

// asCallID is empty for text that does not have the form of one.
func asCallID(text string) string {
	if len(text) != callIDLength || strings.Trim(text, "abcdefghijklmnopqrstuvwxyz234567") != "" {
		return ""
	}
	return text
}

// markers are our own among the user variables, which come as an object or as a string that holds one.
type markers struct {
	Call   string `json:"drumbeat_call"`
	Person string `json:"drumbeat_to"`
}

func (m *markers) UnmarshalJSON(raw []byte) error {
	type fields markers
	var inner string
	if raw[0] == '"' && json.Unmarshal(raw, &inner) == nil {
		raw = []byte(inner)
	}
	_ = json.Unmarshal(raw, (*fields)(m)) // any other shape holds no marker
	return nil
}

// scalar is a field that Mailgun writes now as a string and now as a number.
type scalar string

func (s *scalar) UnmarshalJSON(raw []byte) error {
	if raw[0] == '"' {
		return json.Unmarshal(raw, (*string)(s))
	}
	if '0' <= raw[0] && raw[0] <= '9' {
		*s = scalar(raw)
	}
	return nil
}
