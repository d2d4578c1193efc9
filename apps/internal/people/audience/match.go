package audience

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// Matcher finds the users that the rows of one imported file stand for. It is for one goroutine.
type Matcher struct {
	// view is nil on a site that has only lists.
	view       *view
	pseudonyms *message.Pseudonyms
	// wanted is a Bloom filter of the mailboxes to look for in the view.
	wanted []byte
}

// Matcher checks the contacts view, if there is one.
func (s *Source) Matcher(ctx context.Context) (*Matcher, error) {
	v, err := s.describe(ctx)
	if err != nil {
		return nil, err
	}
	if len(v.columns) == 0 {
		v = nil
	} else if err := v.check(Request{}); err != nil {
		return nil, err
	}
	pseudonyms, err := s.pseudonyms(ctx)
	return &Matcher{view: v, pseudonyms: pseudonyms}, err
}

// HasView reports whether there is a contacts view, and so any user to match.
func (m *Matcher) HasView() bool { return m.view != nil }

// ContactID returns the ID that an address has in a list if it matches no user.
func (m *Matcher) ContactID(address message.Address) string { return contactID(m.pseudonyms, address) }

// User has an ID as the contacts view spells it, or is empty.
type User struct{ ID, Email string }

const findUsersSQL = `
	SELECT wanted.place, min(c.user_id::text), coalesce(min(nullif(c.email::text, '') COLLATE "C"), '')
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
	var user User
	rows, _ := m.view.Pool.Query(ctx, fmt.Sprintf(findUsersSQL, m.view.Contacts, m.view.idType), ids, places)
	_, err := pgx.ForEachRow(rows, []any{&place, &user.ID, &user.Email}, func() error {
		users[place] = user
		return nil
	})
	return users, blame(err, "cannot look the user IDs up in "+m.view.Contacts)
}

var (
	// Tools that hold a column with gaps as floats write 42 as 42.0.
	wholeNumber = regexp.MustCompile(`^(-?\d+)(?:\.0+)?$`)
	uuidDigits  = regexp.MustCompile(`^[[:xdigit:]]{32}$`)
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
	if m.view == nil || len(addresses) == 0 {
		return nil
	}
	var hashes []int64
	err := m.view.Pool.QueryRow(ctx, `SELECT array_agg(`+mailboxSQL+`) FROM unnest($1::text[]) email`, addresses).Scan(&hashes)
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
	SELECT user_id::text, email FROM (
		SELECT *, ` + mailboxSQL + ` AS hash FROM (SELECT user_id, email::text FROM %[1]s) people) c
	WHERE get_bit($1::bytea, (hash & %[2]d)::int) = 1 AND get_bit($1::bytea, ((hash >> 32) & %[2]d)::int) = 1
	ORDER BY c.user_id`

// CopyMatches fills a table (contact_id, user_id, place) with every user at a wanted mailbox, and a few others.
// Of users who share a mailbox, the one with the lowest place stands for it.
func (m *Matcher) CopyMatches(ctx context.Context, tx pgx.Tx, table pgx.Identifier) error {
	if m.wanted == nil {
		return nil
	}
	rows, _ := m.view.Pool.Query(ctx, fmt.Sprintf(matchAddressesSQL, m.view.Contacts, filterBits-1), m.wanted)
	defer rows.Close()
	place := 0
	_, err := tx.CopyFrom(ctx, table, []string{"contact_id", "user_id", "place"},
		pgx.CopyFromFunc(func() ([]any, error) {
			for rows.Next() {
				row := rows.RawValues()
				if address, err := channel.ParseEmail(string(row[1])); err == nil && row[0] != nil {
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
	WHEN octet_length(email) = length(email) AND strpos(lower(email), 'xn--') = 0 THEN lower(btrim(email, E' \t'))
	ELSE regexp_replace(lower(split_part(email, '@', 1)), '[^!-~]', '', 'g') END, 0)`
