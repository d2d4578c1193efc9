package main

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"
)

// One in so many of the suppressed, and of those who opted out, is in throughput's audience.
// The other scenarios time full calls, so theirs are all strangers.
const inAudienceOneIn = 100

// chosen spreads a share of so many refusals evenly over the audience, from the person numbered first.
func (s *site) chosen(refusals, people, first int) (numbers []int) {
	if s.scenario != "throughput" {
		return nil
	}
	count := min(refusals, people) / inAudienceOneIn
	for i := range count {
		numbers = append(numbers, first+i*(people/count))
	}
	return numbers
}

// addRefusals fills the tables that each batch is checked against, and returns the numbers of those who must get nothing.
func (s *site) addRefusals(ctx context.Context, people int) ([]int, error) {
	suppressed, optedOut := s.chosen(s.suppressed, people, 1), s.chosen(s.optOuts, people, 2)
	if err := s.importSuppressions(ctx, suppressed); err != nil {
		return nil, fmt.Errorf("seed the suppressions: %w", err)
	}
	if err := s.addOptOuts(ctx, optedOut); err != nil {
		return nil, fmt.Errorf("seed the opt-outs: %w", err)
	}
	return append(suppressed, optedOut...), nil
}

type user struct{ ID, Email string }

func (s *site) usersNumbered(ctx context.Context, numbers []int) ([]user, error) {
	rows, _ := s.DB.Query(ctx, `SELECT id::text, email FROM users WHERE id IN (SELECT `+idKinds[s.ids].ofN+` FROM unnest($1::bigint[]) n)`, numbers)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[user])
}

func (s *site) importSuppressions(ctx context.Context, numbers []int) error {
	users, err := s.usersNumbered(ctx, numbers)
	if err != nil || s.suppressed == 0 {
		return err
	}
	// Not in memory, which would raise the peak of every child.
	file, err := os.Create(filepath.Join(s.dir, "bounces.csv"))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, "email")
	for i := 0; err == nil && i < s.suppressed; i++ {
		address := fmt.Sprintf("former.user%d@gone.example.com", i)
		if i < len(users) {
			address = users[i].Email
		}
		_, err = fmt.Fprintln(file, address)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if _, err := s.Drumbeat(ctx, "suppress", "import", file.Name(), "--reason", "bounce"); err != nil {
		return err
	}
	var stored int
	if err := s.DB.QueryRow(ctx, `SELECT count(*) FROM drumbeat.suppressions`).Scan(&stored); err != nil {
		return err
	} else if stored != s.suppressed {
		return fmt.Errorf("%d of %d addresses were stored", stored, s.suppressed)
	}
	// Or autovacuum would do it during the run.
	return s.exec(ctx, `VACUUM ANALYZE drumbeat.suppressions`)
}

// No command imports choices, so these are the rows that the preference page
// writes: one for the person and one for their mailbox. Strangers' pseudonyms are made up.
const optOutsSQL = `
	INSERT INTO drumbeat.choices (pseudonym, channel, topic, wanted, user_id, changed_at)
	SELECT coalesce(($1::uuid[])[n], md5(n::text)::uuid), 'email', $3, false,
		CASE WHEN n % 2 = 1 THEN coalesce(($2::text[])[(n + 1) / 2], 'former-' || n) END, now()
	FROM generate_series(1, 2 * $4::integer) n`

func (s *site) addOptOuts(ctx context.Context, numbers []int) error {
	users, err := s.usersNumbered(ctx, numbers)
	if err != nil || s.optOuts == 0 {
		return err
	}
	var key []byte
	if err := s.DB.QueryRow(ctx, `SELECT key FROM drumbeat.contact_key`).Scan(&key); err != nil {
		return err
	}
	var pseudonyms [][16]byte
	var ids []string
	for _, u := range users {
		pseudonyms = append(pseudonyms, [16]byte(sign(key, "\x00"+u.ID)), [16]byte(sign(key, u.Email)))
		ids = append(ids, u.ID)
	}
	if _, err := s.DB.Exec(ctx, optOutsSQL, pseudonyms, ids, topic, s.optOuts); err != nil {
		return err
	}
	return s.exec(ctx, `VACUUM ANALYZE drumbeat.choices`)
}

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}
