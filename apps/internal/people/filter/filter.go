package filter

import (
	"context"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// Batch is the people about to be sent to, and what they are to be sent.
type Batch struct {
	// One of these is set, or for a plan or a test send, neither.
	RunID, SingleID int64
	Channel, Topic  string
	Rules           campaign.TopicRules
	// QuietHours has the campaign's and the topic's.
	QuietHours campaign.QuietHours
	LocalTime  campaign.LocalTime
	Recipients []message.Recipient
}

// Decision is what a filter decides for one recipient. The zero value lets them through.
type Decision struct {
	// Skip is the reason that they get nothing from this run.
	Skip string
	// NotBefore has them wait, for the reason in Wait, and be judged again then.
	NotBefore time.Time
	Wait      string
}

// Filter judges a whole batch at once.
type Filter interface {
	// Apply returns a decision for each recipient in order, or nil to let all
	// through. After an error nobody is sent to. It may see a person again, on a
	// retry or in another process, and is called concurrently.
	Apply(ctx context.Context, batch Batch) ([]Decision, error)
}

// Quota is a filter that each message counts against. Apply only looks.
type Quota interface {
	Filter
	// Take counts a call that is about to be made, and returns nil. If anyone in it has no
	// room, it counts nobody and returns the decisions. One run counts once for a person.
	Take(ctx context.Context, batch Batch, callID string) ([]Decision, error)
	// GiveBack undoes Take for these recipients.
	GiveBack(ctx context.Context, batch Batch, callID string) error
	// Confirm says that the call has reached all who still count for it. Until then, the quota finds out for itself.
	Confirm(ctx context.Context, batch Batch, callID string) error
}

// skipWhere skips the recipients that match.
func skipWhere(recipients []message.Recipient, reason string, matches func(message.Recipient) bool) []Decision {
	var decisions []Decision
	for i, r := range recipients {
		if matches(r) {
			if decisions == nil {
				decisions = make([]Decision, len(recipients))
			}
			decisions[i].Skip = reason
		}
	}
	return decisions
}
