package audience

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// People have indexes on the first expression of each of these, as docs/guides/console.md gives it. To change one is to lose its index.
const (
	sameMailboxSQL = mailboxSQL + ` = (SELECT ` + mailboxSQL + ` FROM ` + typedSQL + `)`
	sameNumberSQL  = `CASE WHEN ` + oddNumberSQL + ` THEN 0 ELSE ` + numberSQL + ` END = ANY (ARRAY[0, (SELECT ` + numberSQL + ` FROM ` + typedSQL + `)])`

	typedSQL = `(SELECT $1::text COLLATE "C" AS address) typed`
)

// usersAt returns the users whose address on a channel is now this mailbox, however it is spelled. Without the guide's index,
// it reads the whole view. If that fails, it returns those whom an ordinary index has found.
func (s *Source) usersAt(ctx context.Context, ch string, address message.Address) ([]string, error) {
	v, err := s.describe(ctx)
	if err != nil || v.check(Request{}) != nil || v.addressColumn(ch) == "NULL" {
		return nil, err
	}
	column, same := v.addressColumn(ch), sameMailboxSQL
	if ch == channel.SMS {
		same = sameNumberSQL
	}
	where := func(condition string) string {
		return fmt.Sprintf(`SELECT user_id::text, address FROM (SELECT user_id, %[1]s, %[1]s::text COLLATE "C" AS address FROM %s) c
			WHERE user_id IS NOT NULL AND %s ORDER BY c.user_id`, column, s.Contacts, condition)
	}
	var quick []string
	for _, ordinary := range []string{`lower(%s) = lower(%s)`, `%s = %s`} {
		// A column that is no text is refused, and has no such index.
		if indexed, _ := s.indexServes(ctx, "@", where(fmt.Sprintf(ordinary, column, `'@'`))); indexed {
			quick, _ = s.usersAmong(ctx, where(fmt.Sprintf(ordinary, column, "$1")), ch, address) // the next query meets the same error
			break
		}
	}
	all, err := s.usersAmong(ctx, where(same), ch, address)
	if err != nil {
		return quick, err
	}
	return all, nil
}

// usersAmong keeps those of a query's users who are really at the address, which is its $1.
func (s *Source) usersAmong(ctx context.Context, sql, ch string, address message.Address) (ids []string, _ error) {
	var id, stored string
	parse := s.AddressParser(ch)
	rows, _ := s.Pool.Query(ctx, sql, string(address))
	_, err := pgx.ForEachRow(rows, []any{&id, &stored}, func() error {
		if theirs, err := parse(stored); err == nil && theirs.Mailbox() == address.Mailbox() {
			ids = append(ids, id)
		}
		return nil
	})
	return slices.Compact(ids), blame(err, "cannot look the address up in "+s.Contacts)
}
