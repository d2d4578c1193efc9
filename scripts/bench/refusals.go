package main

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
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
func (s *site) addRefusals(people int) []int {
	suppressed, optedOut := s.chosen(s.suppressed, people, 1), s.chosen(s.optOuts, people, 2)
	if s.suppressed > 0 {
		s.importSuppressions(suppressed)
	}
	if s.optOuts > 0 {
		s.addOptOuts(optedOut)
	}
	return append(suppressed, optedOut...)
}

// column returns a column of the users with these numbers, in order of their IDs.
func (s *site) column(name string, numbers []int) []string {
	return servers.Value[[]string](s.Site, `SELECT array_agg(`+name+`::text ORDER BY id) FROM users
		WHERE id IN (SELECT `+idKinds[s.ids].ofN+` FROM unnest($1::bigint[]) n)`, numbers)
}

func (s *site) importSuppressions(numbers []int) {
	// Not in memory, which would raise the peak of every child.
	file := servers.Must(os.Create(filepath.Join(servers.TempDir(s), "bounces.csv")))
	lines := bufio.NewWriter(file)
	put(lines, "email\n")
	for _, address := range s.column("email", numbers) {
		put(lines, "%s\n", address)
	}
	for i := len(numbers); i < s.suppressed; i++ {
		put(lines, "former.user%d@gone.example.com\n", i)
	}
	s.Check(errors.Join(lines.Flush(), file.Close()))
	s.Drumbeat.Run(s, "suppress", "import", file.Name(), "--reason", "bounce")
	if stored := servers.Value[int](s.Site, `SELECT count(*) FROM drumbeat.suppressions`); stored != s.suppressed {
		s.Fatalf("%d of %d addresses were stored", stored, s.suppressed)
	}
	// Or autovacuum would do it during the run.
	s.Exec(`VACUUM ANALYZE drumbeat.suppressions`)
}

// No command imports choices, so these are the rows that the preference page
// writes: one for the person and one for their mailbox. Strangers' pseudonyms are made up.
const optOutsSQL = `
	INSERT INTO drumbeat.choices (pseudonym, channel, topic, wanted, user_id, changed_at)
	SELECT coalesce(($1::uuid[])[n], md5(n::text)::uuid), 'email', $3, false,
		CASE WHEN n % 2 = 1 THEN coalesce(($2::text[])[(n + 1) / 2], 'former-' || n) END, now()
	FROM generate_series(1, 2 * $4::integer) n`

func (s *site) addOptOuts(numbers []int) {
	key := servers.Value[[]byte](s.Site, `SELECT key FROM drumbeat.contact_key`)
	ids := s.column("id", numbers)
	var pseudonyms [][16]byte
	for i, address := range s.column("email", numbers) {
		pseudonyms = append(pseudonyms, [16]byte(sign(key, "\x00"+ids[i])), [16]byte(sign(key, address)))
	}
	s.Exec(optOutsSQL, pseudonyms, ids, topic, s.optOuts)
	s.Exec(`VACUUM ANALYZE drumbeat.choices`)
}

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}
