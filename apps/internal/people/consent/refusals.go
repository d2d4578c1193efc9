package consent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Refusals returns why each recipient must not get a message, or "", with no query for each. It is nil when all may.
func (s *Store) Refusals(ctx context.Context, channel, topic string, recipients []message.Recipient) ([]string, error) {
	asked := make(postgres.UUIDs, len(recipients))
	for i := range recipients {
		asked[i] = recipients[i].Mailbox
	}
	if topic != message.ServiceTopic {
		asked = slices.Grow(asked, len(recipients))
		for i := range recipients {
			asked = append(asked, recipients[i].Person)
		}
	}
	asked = s.filter.narrow(ctx, s.Pool, s.Now(), asked)
	if len(asked) == 0 {
		return nil, nil
	}
	var suppressed, unsubscribed [][16]byte
	err := postgres.Prepared{Pool: s.Pool}.QueryRow(ctx, `SELECT * FROM drumbeat.refusals($1, $2, $3)`, asked, channel, topic).Scan(&suppressed, &unsubscribed)
	if err != nil {
		return nil, fmt.Errorf("cannot read the suppressions and opt-outs: %w", err)
	}
	if len(suppressed)+len(unsubscribed) == 0 {
		return nil, nil
	}
	why := map[[16]byte]string{}
	for _, who := range unsubscribed {
		why[who] = "unsubscribed"
	}
	for _, who := range suppressed {
		why[who] = "suppressed"
	}
	reasons := make([]string, len(recipients))
	for i := range recipients {
		reasons[i] = cmp.Or(why[recipients[i].Mailbox], why[recipients[i].Person])
	}
	return reasons, nil
}
