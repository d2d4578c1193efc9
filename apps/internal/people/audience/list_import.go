package audience

import (
	"context"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

const maxListName = 200

// Entry is a row of a file. Unless it is refused, it has a user ID, an address or both.
type Entry struct {
	Line    int
	UserID  string
	Address message.Address
	// Values has the variables that are not empty.
	Values map[string]string
	// Refusal is why the row cannot be taken.
	Refusal string
	// AddressFault is why Address is empty, which matters only if UserID is unknown.
	AddressFault string
}

// Import is a list's new content.
type Import struct {
	List      string
	Variables []string
	// Next returns entries in order of line, and then io.EOF.
	Next func() (Entry, error)
	// Refused is told of each row that is not taken, in order of line.
	Refused func(line int, reason string)
}

// Tally counts rows of one kind.
type Tally struct {
	Rows      int64
	FirstLine int
}

// Add counts a row. Rows come in order of line.
func (t *Tally) Add(line int) {
	if t.Rows++; t.Rows == 1 {
		t.FirstLine = line
	}
}

// Imported counts what became of a file's rows.
type Imported struct {
	Users, Contacts, Refused int64
	// Replaced is how many members the list had before.
	Replaced int64
	// UnknownIDs counts rows that went by their address because no user has their ID.
	UnknownIDs Tally
	// OtherAddresses counts rows whose user, found by ID, has another address than the row.
	OtherAddresses Tally
	// NoView means that there is no contacts view, and so no user to match.
	NoView bool
}

// Rows wait in temporary tables, so that the database finds the repeats and memory does not grow with the file.
const beginImportSQL = `
	BEGIN ISOLATION LEVEL READ COMMITTED;
	SET LOCAL idle_in_transaction_session_timeout = '1h';
	SET LOCAL work_mem = '64MB';
	CREATE TEMPORARY TABLE drumbeat_entries (
		line bigint, user_id text COLLATE "C", contact_id text COLLATE "C", email text, variables jsonb, refusal text) ON COMMIT DROP;
	CREATE TEMPORARY TABLE drumbeat_matches (contact_id text COLLATE "C", user_id text COLLATE "C", place bigint) ON COMMIT DROP`

// ImportList makes a list or replaces its members, wholly or not at all.
func (s *Source) ImportList(ctx context.Context, in Import) (Imported, error) {
	if strings.TrimSpace(in.List) == "" || !utf8.ValidString(in.List) ||
		utf8.RuneCountInString(in.List) > maxListName || strings.ContainsFunc(in.List, unicode.IsControl) {
		return Imported{}, faultf("a list's name must be one line of 1 to %d characters", maxListName)
	}
	users, err := s.viewIfAny(ctx)
	if err != nil {
		return Imported{}, err
	}
	tx, err := s.Lists.BeginTx(ctx, pgx.TxOptions{BeginQuery: beginImportSQL})
	if err != nil {
		return Imported{}, fmt.Errorf("begin the import: %w", err)
	}
	defer func() { _ = tx.Rollback(ctx) }()
	im := &importer{tx: tx, view: users, Imported: Imported{NoView: users == nil}}
	if im.ids, err = loadContactIDs(ctx, tx); err != nil {
		return Imported{}, err
	}
	if err := im.stageAll(ctx, in.Next); err != nil {
		return Imported{}, err
	}
	if err := im.replace(ctx, in); err != nil {
		return Imported{}, err
	}
	if im.Users+im.Contacts == 0 {
		return Imported{}, Fault("no row can be used; each needs a well-formed address, or the ID of a user in the contacts view")
	}
	return im.Imported, tx.Commit(ctx)
}

// viewIfAny returns nil on a site that has only lists.
func (s *Source) viewIfAny(ctx context.Context) (*view, error) {
	v, err := s.describe(ctx)
	if err != nil || len(v.columns) == 0 {
		return nil, err
	}
	return v, v.check(Request{})
}

type importer struct {
	Imported
	tx   pgx.Tx
	view *view
	ids  contactIDs
	// wanted is a Bloom filter of the mailboxes to look for in the view.
	wanted []byte
}

// The first row for each person is stored. The statement returns the rest.
const storeMembersSQL = `
	WITH people AS MATERIALIZED (
		SELECT *, min(line) OVER (PARTITION BY user_id) AS first_line FROM (
			SELECT e.line, coalesce(e.user_id, m.user_id, e.contact_id) AS user_id,
				CASE WHEN m.user_id IS NULL THEN e.email END AS email, e.variables
			FROM pg_temp.drumbeat_entries e LEFT JOIN (
				SELECT DISTINCT ON (contact_id) * FROM pg_temp.drumbeat_matches ORDER BY contact_id, place) m USING (contact_id)
			WHERE e.refusal IS NULL) matched
	), stored AS (
		INSERT INTO drumbeat.list_members (list_id, user_id, email, variables)
		SELECT $1, user_id, email, coalesce(variables, '{}') FROM people WHERE line = first_line)
	SELECT line, 'repeat of line ' || first_line FROM people WHERE line > first_line
	UNION ALL SELECT line, refusal FROM pg_temp.drumbeat_entries WHERE refusal IS NOT NULL
	ORDER BY line`

func (im *importer) replace(ctx context.Context, in Import) error {
	var listID int64
	// The row's lock makes two imports of one list take turns.
	err := im.tx.QueryRow(ctx, `
		INSERT INTO drumbeat.lists (name, variables) VALUES ($1, coalesce($2::text[], '{}'))
		ON CONFLICT (name) DO UPDATE SET variables = excluded.variables, imported_at = excluded.imported_at
		RETURNING id`, in.List, in.Variables).Scan(&listID)
	if err != nil {
		return fmt.Errorf("store the list: %w", err)
	}
	old, err := im.tx.Exec(ctx, `DELETE FROM drumbeat.list_members WHERE list_id = $1`, listID)
	if err == nil {
		_, err = im.tx.Exec(ctx, `ANALYZE pg_temp.drumbeat_entries (contact_id, refusal), pg_temp.drumbeat_matches (contact_id)`)
	}
	if err != nil {
		return fmt.Errorf("replace the members: %w", err)
	}
	im.Replaced = old.RowsAffected()
	var (
		line   int
		reason string
	)
	rows, _ := im.tx.Query(ctx, storeMembersSQL, listID)
	_, err = pgx.ForEachRow(rows, []any{&line, &reason}, func() error {
		im.Refused++
		in.Refused(line, reason)
		return nil
	})
	if err != nil {
		return fmt.Errorf("store the members: %w", err)
	}
	return im.tx.QueryRow(ctx, `SELECT count(*) - count(email), count(email) FROM drumbeat.list_members WHERE list_id = $1`, listID).
		Scan(&im.Users, &im.Contacts)
}
