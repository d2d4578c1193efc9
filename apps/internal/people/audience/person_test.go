package audience_test

import (
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestAnAddressFindsItsUsersInAnyCollation(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]string{
		"plain":       `locale = 'C'`,
		"Turkish":     `provider = icu, locale = 'tr'`,
		"in any case": `provider = icu, locale = 'und-u-ks-level2', deterministic = false`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := testsite.New(t, "CONTACTS=people")
			if _, err := site.Pool.Exec(t.Context(), `CREATE COLLATION theirs (`+options+`)`); err != nil {
				t.Skip("this server has no ICU: ", err)
			}
			site.Exec(`CREATE TABLE people (user_id int PRIMARY KEY, email text COLLATE theirs);
				INSERT INTO people VALUES (1, 'INFO@example.com'), (2, E' info@Example.com\t'), (3, 'more.info@example.com'), (4, NULL),
					(5, 'Émile@example.com'), (6, 'émile@example.com'), (7, 'Ida@bücher.example'), (8, 'ida@XN--bcher-kva.example')`)
			for typed, want := range map[string]string{"info@example.com": "1 2", "ÉMILE@example.com": "5 6", "ida@bücher.example": "7 8"} {
				person, err := site.App.Audience.Identify(t.Context(), typed)
				if got := strings.Join(person.UsersAtAddress, " "); err != nil || got != want {
					t.Errorf("%s has the users %q, want %q (error: %v)", typed, got, want, err)
				}
			}
		})
	}
}
