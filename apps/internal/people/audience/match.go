package audience

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// Matcher finds the users that the rows of one imported file stand for. It is for one goroutine.
type Matcher struct {
	// view is nil on a site that has only lists.
	view       *view
	pseudonyms *message.Pseudonyms
	// column is the view's column of the file's kind of address, or NULL if it has none.
	column string
	parse  func(string) (message.Address, error)
	// hashSQL is equal for any two texts of one address, and unhashedSQL is true where that cannot be relied on.
	hashSQL, unhashedSQL string
	// wanted is a Bloom filter of the mailboxes to look for in the view.
	wanted []byte
}

// Matcher checks the contacts view, if there is one. ch is email or SMS.
func (s *Source) Matcher(ctx context.Context, ch string) (*Matcher, error) {
	v, err := s.describe(ctx)
	if err != nil {
		return nil, err
	}
	if len(v.columns) == 0 {
		v = nil
	} else if err := v.check(Request{}); err != nil {
		return nil, err
	}
	m := &Matcher{view: v, column: v.addressColumn(ch), parse: s.AddressParser(ch), hashSQL: mailboxSQL, unhashedSQL: "false"}
	if ch == channel.SMS {
		m.hashSQL, m.unhashedSQL = numberSQL, oddNumberSQL
	}
	m.pseudonyms, err = s.pseudonyms(ctx)
	return m, err
}

// addressColumn is SQL for a user's address on a channel.
func (v *view) addressColumn(ch string) string {
	if column := channel.Of(ch).AddressColumn; v != nil && slices.Contains(v.columns, column) {
		return column
	}
	return "NULL"
}

// HasView reports whether there is a contacts view, and so any user to match.
func (m *Matcher) HasView() bool { return m.view != nil }

// ContactID returns the ID that an address has in a list if it matches no user.
func (m *Matcher) ContactID(address message.Address) string { return ContactID(m.pseudonyms, address) }

// User has an ID as the contacts view spells it, or is empty.
type User struct {
	ID string
	// Address is empty unless they have a well-formed one.
	Address message.Address
}

const findUsersSQL = `
	SELECT wanted.place, min(c.user_id::text), coalesce(min(nullif(%[3]s::text, '') COLLATE "C"), '')
	FROM unnest((SELECT $1::text[]::%[2]s[]), $2::int[]) wanted (id, place) JOIN %[1]s c ON c.user_id = wanted.id
	WHERE c.user_id = ANY ((SELECT $1::text[]::%[2]s[])::%[2]s[])
	GROUP BY wanted.place`

// FindUsers returns a User for each ID, in order.
func (m *Matcher) FindUsers(ctx context.Context, userIDs []string) ([]User, error) {
	users := make([]User, len(userIDs))
	if m.view == nil {
		return users, nil
	}
	var ids []string
	var places []int
	for i, typed := range userIDs {
		if id, ok := castable(typed, m.view.idType); ok {
			ids, places = append(ids, id), append(places, i)
		}
	}
	if len(ids) == 0 {
		return users, nil
	}
	var place int
	var id, address string
	rows, _ := m.view.Pool.Query(ctx, fmt.Sprintf(findUsersSQL, m.view.Contacts, m.view.idType, m.column), ids, places)
	_, err := pgx.ForEachRow(rows, []any{&place, &id, &address}, func() error {
		users[place].ID = id
		users[place].Address, _ = m.parse(address)
		return nil
	})
	return users, blame(err, "cannot look the user IDs up in "+m.view.Contacts)
}

var (
	// Tools that hold a column with gaps as floats write 42 as 42.0.
	wholeNumber = lazyregexp.New(`^(-?\d+)(?:\.0+)?$`)
	uuidDigits  = lazyregexp.New(`^[[:xdigit:]]{32}$`)
)

// castable returns id in a form that the server can cast, because one that it cannot would fail the whole query.
func castable(id, idType string) (string, bool) {
	if id == "" || len(id) > maxIDBytes {
		return "", false
	}
	switch idType {
	case "bigint", "numeric":
		number := wholeNumber.FindStringSubmatch(id)
		if number == nil {
			return "", false
		}
		_, err := strconv.ParseInt(number[1], 10, 64)
		return number[1], err == nil || idType == "numeric"
	case "uuid":
		id = strings.ReplaceAll(strings.Trim(id, "{}"), "-", "")
		return id, uuidDigits.MatchString(id)
	}
	return id, true
}

// An index cannot be relied on to find an address in any letter case, so the whole view is read, once.
// A Bloom filter of the list's mailboxes lets the server drop nearly all other users: with a million
// addresses, 1 in 300 of them passes.
const filterBits = 1 << 25

// Want adds addresses for CopyMatches to look for. The view's server hashes them, as it will hash its own.
func (m *Matcher) Want(ctx context.Context, addresses []string) error {
	if m.column == "NULL" || len(addresses) == 0 {
		return nil
	}
	var hashes []int64
	err := m.view.Pool.QueryRow(ctx, `SELECT array_agg(`+m.hashSQL+`) FROM unnest($1::text[] COLLATE "C") address`, addresses).Scan(&hashes)
	if err != nil {
		return blame(err, "cannot look the addresses up")
	}
	if m.wanted == nil {
		m.wanted = make([]byte, filterBits/8)
	}
	for _, hash := range hashes {
		for _, bit := range []int64{hash & (filterBits - 1), hash >> 32 & (filterBits - 1)} {
			m.wanted[bit/8] |= 1 << (bit % 8)
		}
	}
	return nil
}

// The order gives a mailbox that users share to the one who would get its copy of a run.
const matchAddressesSQL = `
	SELECT user_id::text, address FROM (
		SELECT *, %[4]s AS hash FROM (SELECT user_id, %[3]s::text COLLATE "C" AS address FROM %[1]s) people) c
	WHERE get_bit($1::bytea, (hash & %[2]d)::int) = 1 AND get_bit($1::bytea, ((hash >> 32) & %[2]d)::int) = 1 OR %[5]s
	ORDER BY c.user_id`

// candidates has the ID and the address of every user at a wanted address, and of a few others.
func (m *Matcher) candidates(ctx context.Context) pgx.Rows {
	rows, _ := m.view.Pool.Query(ctx, fmt.Sprintf(matchAddressesSQL, m.view.Contacts, filterBits-1, m.column, m.hashSQL, m.unhashedSQL), m.wanted)
	return rows
}

// CopyMatches fills a table (contact_id, user_id, place) with every user at a wanted mailbox, and a few others.
// Of users who share a mailbox, the one with the lowest place stands for it.
func (m *Matcher) CopyMatches(ctx context.Context, tx pgx.Tx, table pgx.Identifier) error {
	if m.wanted == nil {
		return nil
	}
	rows := m.candidates(ctx)
	defer rows.Close()
	place := 0
	_, err := tx.CopyFrom(ctx, table, []string{"contact_id", "user_id", "place"},
		pgx.CopyFromFunc(func() ([]any, error) {
			for rows.Next() {
				row := rows.RawValues()
				if address, err := m.parse(string(row[1])); err == nil && row[0] != nil {
					place++
					return []any{m.ContactID(address), string(row[0]), place}, nil
				}
			}
			return nil, nil
		}))
	if err != nil {
		return fmt.Errorf("store the matches: %w", err)
	}
	return blame(rows.Err(), "cannot look the addresses up in "+m.view.Contacts)
}

// mailboxSQL is equal for any two addresses with one mailbox, and rarely otherwise.
// The server cannot be trusted to fold case beyond ASCII or to decode Punycode,
// so for such addresses it uses the ASCII of the local part, and Go decides.
const mailboxSQL = `hashtextextended(CASE
	WHEN octet_length(address) = length(address) AND strpos(lower(address), 'xn--') = 0 THEN lower(btrim(address, E' \t'))
	ELSE regexp_replace(lower(split_part(address, '@', 1)), '[^!-~]', '', 'g') END, 0)`

// However a number is written, it ends in the same seven digits, unless it is shorter or they are not in ASCII.
const (
	digitsSQL    = `regexp_replace(address, '[^0-9]', '', 'g')`
	numberSQL    = `hashtextextended(right(` + digitsSQL + `, 7), 0)`
	oddNumberSQL = `address <> '' AND length(` + digitsSQL + `) < 7`
)
