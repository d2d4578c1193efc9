package audience

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// StoredID returns a user ID as the ledger spells it: 007 is 7, and a UUID is in lower case.
func (s *Source) StoredID(ctx context.Context, typed string) (string, error) {
	v, err := s.describe(ctx)
	if err != nil || v.idType == "" {
		return typed, err
	}
	var stored string
	err = s.Pool.QueryRow(ctx, fmt.Sprintf(
		`SELECT coalesce((SELECT user_id::text FROM %s WHERE user_id = $1::text::%s LIMIT 1), $1::text::%[2]s::text)`, s.Contacts, v.idType), typed).Scan(&stored)
	if _, refused := postgres.Refusal(err); refused {
		return typed, nil // not of the view's type, as a list contact's ID is not
	} else if err != nil {
		return typed, err
	}
	return stored, nil
}

// UsersAt returns the users whose address is now this mailbox. It reads the whole view.
func (s *Source) UsersAt(ctx context.Context, address message.Address) ([]string, error) {
	v, err := s.describe(ctx)
	if err != nil || v.check(Request{}) != nil {
		return nil, err
	}
	rows, _ := s.Pool.Query(ctx, fmt.Sprintf(`
		SELECT user_id::text, email FROM (SELECT user_id, email::text FROM %s) c
		WHERE strpos(lower(email COLLATE "C"), $1) > 0 ORDER BY c.user_id`, s.Contacts), asciiStart(address.Mailbox()))
	var userIDs []string
	var id, email string
	_, err = pgx.ForEachRow(rows, []any{&id, &email}, func() error {
		if theirs, err := channel.ParseEmail(email); err == nil && theirs.Mailbox() == address.Mailbox() {
			userIDs = append(userIDs, id)
		}
		return nil
	})
	return slices.Compact(userIDs), blame(err, "cannot read "+s.Contacts)
}

// asciiStart is as much of a mailbox as the server can be trusted to compare: its local part, while that is ASCII.
func asciiStart(mailbox string) string {
	for i, r := range mailbox {
		if r == '@' {
			return mailbox[:i+1]
		} else if r > '~' {
			return mailbox[:i]
		}
	}
	return mailbox
}
