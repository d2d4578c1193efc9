package filter

import (
	"context"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// Consent skips the suppressed and the unsubscribed. It is a look-up that returns a reason for each recipient, or nil.
type Consent func(ctx context.Context, channel, topic string, recipients []message.Recipient) ([]string, error)

// Apply implements Filter.
func (refusals Consent) Apply(ctx context.Context, batch Batch) ([]Decision, error) {
	reasons, err := refusals(ctx, batch.Channel, batch.Topic, batch.Recipients)
	if reasons == nil {
		return nil, err
	}
	decisions := make([]Decision, len(reasons))
	for i, reason := range reasons {
		decisions[i].Skip = reason
	}
	return decisions, err
}
