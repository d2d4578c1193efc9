package audience_test

import (
	"os"
	"regexp"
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

// withUnreadableContact has a user whom no look-up can read, so one that succeeds has used an index.
func withUnreadableContact(t *testing.T, columnType string, indexes ...string) *testsite.Site {
	t.Helper()
	site := testsite.New(t, "CONTACTS=people", "SMS_REGION=KR")
	site.Exec(`ALTER TABLE users ADD phone ` + columnType + `; DROP VIEW drumbeat_contacts; ALTER TABLE users ALTER email TYPE ` + columnType + `;
		INSERT INTO users (id, email, phone) SELECT n, 'user' || n || '@example.com', '+8210' || 10000000 + n FROM generate_series(10, 3000) n;
		INSERT INTO users (id, email, phone) VALUES (1, 'info@example.com', '+821012345678'), (2, ' INFO@example.com', '010-1234-5678'),
			(3, 'Ida@bücher.example', '０１０-１２３４-５６７８'), (4, 'ida@XN--bcher-kva.example', '+821112345678');
		CREATE FUNCTION readable(id bigint) RETURNS boolean LANGUAGE sql COST 0.001 SET work_mem = '1MB' STABLE AS 'SELECT 1 / (id - 3000) IS NOT NULL';
		CREATE VIEW people AS SELECT id AS user_id, email, phone FROM users WHERE readable(id)`)
	for _, index := range append(indexes, `ANALYZE users`) {
		site.Exec(index)
	}
	return site
}

func TestTheGuidesIndexesFindEverySpelling(t *testing.T) {
	t.Parallel()
	guide, err := os.ReadFile("../../../../docs/guides/console.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, columnType := range []string{"text", "varchar(200)"} {
		site := withUnreadableContact(t, columnType, regexp.MustCompile(`CREATE INDEX [^;]+`).FindAllString(string(guide), -1)...)
		for typed, want := range map[string]string{"Info@example.com": "1 2", "ida@bücher.example": "3 4", "+821012345678": "1 2 3", "bo@example.com": ""} {
			person, err := site.App.Audience.Identify(t.Context(), typed)
			if got := strings.Join(person.UsersAtAddress, " "); err != nil || got != want {
				t.Errorf("in %s, %s has the users %q, want %q (error: %v)", columnType, typed, got, want, err)
			}
		}
	}
}

func TestAnOrdinaryIndexAnswersWhenTheWholeViewCannotBeRead(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ index, typed, want string }{
		{"lower(email)", "INFO@example.com", "1"}, {"email", "info@example.com", "1"}, {"phone", "+821012345678", "1"}, {"name", "info@example.com", ""},
	} {
		site := withUnreadableContact(t, "text", `CREATE INDEX ON users (`+c.index+`)`)
		person, err := site.App.Audience.Identify(t.Context(), c.typed)
		if got := strings.Join(person.UsersAtAddress, " "); err == nil || got != c.want {
			t.Errorf("with an index on %s, the users are %q, want %q and an error (error: %v)", c.index, got, c.want, err)
		}
	}
}
