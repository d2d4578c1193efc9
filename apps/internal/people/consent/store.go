package consent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/cache"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Store reads and changes suppressions and choices. Its methods may be called concurrently.
type Store struct {
	Pool *pgxpool.Pool
	Now  func() time.Time

	key    cache.Cache[struct{}, []byte]
	filter bloomFilter
}

// installationKey never changes, so it is read once.
func (s *Store) installationKey(ctx context.Context) ([]byte, error) {
	return s.key.Keep(struct{}{}, 1, func() (key []byte, err error) {
		if err := s.Pool.QueryRow(ctx, `SELECT key FROM drumbeat.contact_key`).Scan(&key); err != nil {
			return nil, fmt.Errorf("read drumbeat.contact_key: %w", err)
		}
		return key, nil
	})
}

// Pseudonyms returns a maker of this installation's pseudonyms, for one goroutine.
func (s *Store) Pseudonyms(ctx context.Context) (*message.Pseudonyms, error) {
	key, err := s.installationKey(ctx)
	if err != nil {
		return nil, err
	}
	return message.NewPseudonyms(key), nil
}

func uuids(pseudonyms []message.Pseudonym) postgres.UUIDs {
	all := make(postgres.UUIDs, len(pseudonyms))
	for i, p := range pseudonyms {
		all[i] = p
	}
	return all
}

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
