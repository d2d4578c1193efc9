// Package consent keeps who must not be sent what: the addresses that are
// suppressed, and the choices that people make through the links in their mail.
package consent

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Store reads and changes that. Its methods may be called concurrently.
type Store struct {
	Pool *pgxpool.Pool
	Now  func() time.Time

	key    atomic.Pointer[[]byte]
	filter bloomFilter
}

// installationKey never changes, so it is read once.
func (s *Store) installationKey(ctx context.Context) ([]byte, error) {
	if key := s.key.Load(); key != nil {
		return *key, nil
	}
	var key []byte
	if err := s.Pool.QueryRow(ctx, `SELECT key FROM drumbeat.contact_key`).Scan(&key); err != nil {
		return nil, fmt.Errorf("read drumbeat.contact_key: %w", err)
	}
	s.key.Store(&key)
	return key, nil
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
