package provider

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/message"
)

// Feedback is what one post to a provider's webhook says. A post with nothing to act on has only its signature.
type Feedback struct {
	// Signature has been verified, is at least 16 bytes, and differs for each post. SignedAt is covered by it.
	Signature []byte
	SignedAt  time.Time

	// CallID and Person are zero for a message that Drumbeat did not send, and Person if the provider dropped it.
	CallID  string
	Person  message.Pseudonym
	Address message.Address
	// Fate is zero when there is nothing to count.
	Fate message.Fate
	// Suppress is empty when the address stays in use. Detail is then the receiving server's words, if any.
	Suppress message.Suppression
	Detail   string
}

// ErrUnsigned marks a post that is not provably the provider's.
var ErrUnsigned = errors.New("the signature is missing or wrong")

// WebhookReader checks and reads a post. An error that does not wrap ErrUnsigned means that the body is malformed.
type WebhookReader func(header http.Header, body []byte) (Feedback, error)

// Suppressed is an entry of a provider's own list.
type Suppressed struct {
	// Address is as the provider wrote it, and may be malformed.
	Address string
	Reason  message.Suppression
	Detail  string
	// At is zero if the provider did not say.
	At time.Time
}

// Suppressor is a provider that keeps a list of addresses that it will not deliver to.
type Suppressor interface {
	// EachSuppressed calls do with one page at a time, and stops at its first error.
	EachSuppressed(ctx context.Context, do func([]Suppressed) error) error
}
