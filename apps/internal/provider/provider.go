package provider

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// Call is one message for some recipients.
type Call struct {
	// ID is random, and is what Log finds the call by.
	ID         string
	Message    *message.Message
	Recipients []message.Recipient
	Origin     Origin
	// ExpiresAt is when the message is no longer worth delivering, or zero for never.
	ExpiresAt time.Time
}

// Origin is what a call is part of. With a user ID it names one message, and is the same on a retry.
type Origin struct {
	// A run has Campaign and RunID, and a single message Template and EventID. A test send has only Campaign.
	Campaign          string
	RunID             int64
	Template, EventID string
	Topic             string
}

// IsCallID reports whether text from a provider has the form of a Call's ID.
var IsCallID = lazyregexp.New(`^[a-z2-7]{26}$`).MatchString

// MessageID names one person's message in 32 hex digits, which are the same on every retry. Each test send has its own.
func (c Call) MessageID(userID string) string {
	source := fmt.Sprintf("run %q %d", c.Origin.Campaign, c.Origin.RunID)
	if c.Origin.EventID != "" {
		source = fmt.Sprintf("event %q %q", c.Origin.Template, c.Origin.EventID)
	} else if c.Origin.RunID == 0 {
		source = "test " + c.ID
	}
	sum := sha256.Sum256([]byte(source + " to " + userID))
	return hex.EncodeToString(sum[:16])
}

// Provider delivers messages. Its methods are called concurrently.
type Provider interface {
	// Account names the provider and the account, so that a call is never looked for in another's log.
	Account() string
	// CallLimit is the most recipients that one call takes.
	CallLimit() int
	// Send makes the call once, never again by itself, and returns a result for each recipient in order.
	Send(ctx context.Context, call Call) []Result
}

// Joiner is a provider that can share its channel with others, as APNs and FCM do.
type Joiner interface {
	// Join returns a provider that does the work of both, or nil if there can be none.
	Join(other Provider) Provider
}

// Router is a provider whose services can fail apart, so that each has a health of its own.
type Router interface {
	// Route names the one service that can reach a recipient. It is empty if several can, or none.
	Route(r *message.Recipient) string
}

// Log is a provider that can look a call up.
type Log interface {
	// Find reports whether the log shows the call, made at about this time, as accepted.
	Find(ctx context.Context, callID string, at time.Time) (bool, error)
	// Retention is how long the log is sure to keep a call.
	Retention() time.Duration
}

// ErrLogClosed marks an error of Find that will not pass by itself.
var ErrLogClosed = errors.New("the provider's log cannot be read")

// PartlyLogged is the error of Find for a call of which the log has only some people. The provider may have refused the others.
type PartlyLogged struct{ People []message.Pseudonym }

func (e PartlyLogged) Error() string {
	return fmt.Sprintf("the provider's log has only %d of the call's people", len(e.People))
}

// Checker is a provider that can test its own settings. A check mails nobody and
// costs nothing, and its error names the cause and the fix.
type Checker interface {
	// CheckSending returns nil if the provider can be reached, and would let the account send.
	CheckSending(ctx context.Context) error
}

// LogChecker is a Log that can test itself in the same way.
type LogChecker interface {
	// CheckLog returns nil if a call whose answer was lost could be looked up.
	CheckLog(ctx context.Context) error
}

// Verdict is what an answer means for a recipient.
type Verdict uint8

// The verdicts. Lost is the zero value because it is the safe one.
const (
	// Lost: it may have been accepted, and there is no telling.
	Lost Verdict = iota
	Accepted
	// Unavailable: it was certainly not accepted, and may be later.
	Unavailable
	// Doubtful: the provider reported its own error, and its log is to be checked before a retry.
	Doubtful
	Throttled
	TooLarge
	AccountFault
	CampaignFault
	// AddressRefused: the address of one or more of those with this verdict is refused.
	AddressRefused
	// Refused: this recipient is refused, and trying again cannot help.
	Refused
	// Later: this recipient was not accepted and may be later, for a reason that affects nobody else.
	Later
	// Untried: no request was made for them, because of another's result or the time-out.
	Untried
)

// Because returns a result with this verdict.
func (v Verdict) Because(reason string) Result { return Result{Verdict: v, Reason: reason} }

// MayBeAccepted is false when the recipient certainly got nothing.
func (v Verdict) MayBeAccepted() bool { return v == Accepted || v == Lost || v == Doubtful }

// Result is the answer for one recipient.
type Result struct {
	Verdict Verdict
	// Reason is the provider's own words, for any verdict but Accepted. Recipients with the same one share a
	// row of the ledger, so it must not quote an address, a token, an ID or the message.
	Reason string
	// Wait is the delay that the provider asked for, if any.
	Wait time.Duration
	// Limit is how many recipients a call may have, if a TooLarge answer said.
	Limit int
	// InBytes, with TooLarge, means that the request's size was refused, which is the message's doing and no limit on the account.
	InBytes bool
	// Path, with Accepted or Refused, tells apart the ways through a provider that can each be set up wrongly. Most have only one.
	// A refusal without one is on no way in particular, so any acceptance ends a run of them.
	Path string
	// Advice, with Refused, names the settings to check if many get this answer.
	Advice string
	// Suppress, with Refused, stops further messages to the recipient's Address.
	Suppress message.Suppression
	// DeadDevices has a bit for each of the recipient's Devices that is gone for good, whatever the verdict.
	DeadDevices uint64
	// DeadSince is when the last of those was known to be gone. A token that is registered after that is in use again.
	DeadSince time.Time
}

// ForAll is the results of a provider that answers for the call as a whole.
func ForAll(call Call, result Result) []Result {
	return slices.Repeat([]Result{result}, len(call.Recipients))
}

// ErrNoClearAnswer is for a test message that the provider may have taken.
var ErrNoClearAnswer = errors.New("the provider gave no clear answer, so the message may or may not arrive")
