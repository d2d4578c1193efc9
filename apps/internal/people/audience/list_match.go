package audience

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// foundUser has an ID as the contacts view spells it, or none.
type foundUser struct{ id, email string }

const findUsersSQL = `
	SELECT wanted.place, min(c.user_id::text), coalesce(min(nullif(c.email::text, '') COLLATE "C"), '')
	FROM unnest((SELECT $1::text[]::%[2]s[]), $2::int[]) wanted (id, place) JOIN %[1]s c ON c.user_id = wanted.id
	WHERE c.user_id = ANY ((SELECT $1::text[]::%[2]s[])::%[2]s[])
	GROUP BY wanted.place`

// findUsers looks up each entry's user ID, through the view's index.
func (im *importer) findUsers(ctx context.Context, chunk []Entry) ([]foundUser, error) {
	users := make([]foundUser, len(chunk))
	if im.view == nil {
		return users, nil
	}
	var (
		ids    []string
		places []int
	)
	for i, entry := range chunk {
		if id, ok := castable(entry.UserID, im.view.idType); ok {
			ids, places = append(ids, id), append(places, i)
		}
	}
	if len(ids) == 0 {
		return users, nil
	}
	var (
		place int
		user  foundUser
	)
	rows, _ := im.view.Pool.Query(ctx, fmt.Sprintf(findUsersSQL, im.view.Contacts, im.view.idType), ids, places)
	_, err := pgx.ForEachRow(rows, []any{&place, &user.id, &user.email}, func() error {
		users[place] = user
		return nil
	})
	return users, blame(err, "cannot look the user IDs up in "+im.view.Contacts)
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

// No index can be counted on to find an address in any letter case, so the view
// is read through, once however long the list is. A Bloom filter of the list's
// mailboxes lets the server keep back nearly all other users: with a million
// addresses, 1 in 300 of them passes.
const filterBits = 1 << 25

// want adds addresses to the filter. The server that will hash the view's addresses hashes these too.
func (im *importer) want(ctx context.Context, addresses []string) error {
	if im.view == nil || len(addresses) == 0 {
		return nil
	}
	var hashes []int64
	err := im.view.Pool.QueryRow(ctx, `SELECT array_agg(`+mailboxSQL+`) FROM unnest($1::text[]) email`, addresses).Scan(&hashes)
	if err != nil {
		return blame(err, "cannot look the addresses up")
	}
	if im.wanted == nil {
		im.wanted = make([]byte, filterBits/8)
	}
	for _, hash := range hashes {
		for _, bit := range []int64{hash & (filterBits - 1), hash >> 32 & (filterBits - 1)} {
			im.wanted[bit/8] |= 1 << (bit % 8)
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

// matchAddresses records every user whose mailbox may be wanted. Contact IDs then decide exactly.
func (im *importer) matchAddresses(ctx context.Context) error {
	if im.wanted == nil {
		return nil
	}
	rows, _ := im.view.Pool.Query(ctx, fmt.Sprintf(matchAddressesSQL, im.view.Contacts, filterBits-1), im.wanted)
	defer rows.Close()
	place := 0
	_, err := im.tx.CopyFrom(ctx, pgx.Identifier{"pg_temp", "drumbeat_matches"}, []string{"contact_id", "user_id", "place"},
		pgx.CopyFromFunc(func() ([]any, error) {
			for rows.Next() {
				row := rows.RawValues()
				if address, err := message.ParseAddress(string(row[1])); err == nil && row[0] != nil {
					place++
					return []any{im.ids.of(address), string(row[0]), place}, nil
				}
			}
			return nil, nil
		}))
	if err != nil {
		return fmt.Errorf("store the matches: %w", err)
	}
	return blame(rows.Err(), "cannot look the addresses up in "+im.view.Contacts)
}

// mailboxSQL is equal for any two addresses with one mailbox, and rarely otherwise.
// The server cannot be trusted to fold case beyond ASCII or to decode Punycode,
// so for such addresses it uses the ASCII of the local part, and Go decides.
const mailboxSQL = `hashtextextended(CASE
	WHEN octet_length(email) = length(email) AND strpos(lower(email), 'xn--') = 0 THEN lower(btrim(email, E' \t'))
	ELSE regexp_replace(lower(split_part(email, '@', 1)), '[^!-~]', '', 'g') END, 0)`
