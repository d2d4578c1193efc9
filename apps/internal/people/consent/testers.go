package consent

import (
	"context"
	"fmt"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// A test's link names a mailbox and no user.
const leftAsTesterSQL = `
	SELECT coalesce(bool_and(person IS NULL AND route = '` + RouteLink + `'), false) AND NOT EXISTS (SELECT FROM drumbeat.suppressions WHERE mailbox = $1)
	FROM drumbeat.choice_changes WHERE mailbox = $1 AND NOT wanted`

// LeftOnlyAsTester reports whether a mailbox has opted out, but only ever by links such as a test has.
func (s *Store) LeftOnlyAsTester(ctx context.Context, address message.Address) (only bool, err error) {
	pseudonyms, err := s.Pseudonyms(ctx)
	if err != nil || address == "" {
		return false, err
	}
	if err := s.Pool.QueryRow(ctx, leftAsTesterSQL, [16]byte(pseudonyms.OfMailbox(address))).Scan(&only); err != nil {
		return false, fmt.Errorf("read a tester's choices: %w", err)
	}
	return only, nil
}
