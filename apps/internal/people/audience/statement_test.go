package audience

import (
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"pgregory.net/rapid"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
)

// Each ends in something that is easy to take for the start of a comment, a quote or another statement.
var wholeStatements = []string{
	`SELECT 1`, `SELECT ';'`, `SELECT '--'`, `SELECT '/*'`, `SELECT 'it''s; --'`, `SELECT '\'`, `SELECT '"'`,
	`SELECT E'\'; --'`, `SELECT e'\\'`, `SELECT E'a''\'--'`, `SELECT name'\'`, `SELECT U&'\0061;'`, `SELECT x'1F'`,
	"SELECT E'a'\n'\\'; --'", "SELECT E'a' -- it's\n  '\\' --'", "SELECT 'a'\n'\\'", "SELECT E'a' ||\n'\\'",
	`SELECT 1 AS "a;--"`, `SELECT 1 AS "a""'"`, `SELECT 1 AS a$$`, `SELECT 1 AS é$b$`,
	`SELECT $$'; --$$`, `SELECT $a$ $$; -- $a$`, `SELECT $a1$;$A1$--$a1$`, `SELECT $é$--$é$`, `SELECT $😀$ -- $😀$`, `SELECT $€$'$€$`,
	"SELECT 1 -- it's\n+ 1", `SELECT /* ; /* ' */ -- */ 1`, `SELECT 2 - -1`, `SELECT 4/2*1`, `VALUES (1), (2)`,
}

var statementPadding = []string{";", " ", "\n", "\r\n", "\t", "\f", "-- it's; $$\n", "--\r", "/**/", "/* ' /* ; */ -- */", "/***/", "/*/ */"}

func TestOnlyPaddingIsTrimmedFromAStatement(t *testing.T) {
	t.Parallel()
	for _, statement := range wholeStatements {
		for _, padding := range append([]string{""}, statementPadding...) {
			if got := trimStatement("\uFEFF" + padding + statement + padding + "-- end"); got != statement {
				t.Errorf("%q between two of %q became %q", statement, padding, got)
			}
		}
	}
}

func TestWhatPostgreSQLMustRefuseIsNotTrimmedAway(t *testing.T) {
	t.Parallel()
	for _, sql := range []string{
		`SELECT 1; SELECT 2`, `SELECT id FROM users /* WHERE vip;`, `SELECT 1 /* /* */ ;`, `SELECT 1 /*/`,
		`SELECT 'open; `, `SELECT E'open\'; `, `SELECT E'\`, `SELECT "open; `, `SELECT $a$open$b$; `,
	} {
		if got := trimStatement(sql); got != sql {
			t.Errorf("%q became %q", sql, got)
		}
	}
	if got := trimStatement(strings.Join(statementPadding, "")); got != "" {
		t.Errorf("padding alone became %q", got)
	}
}

func TestTrimmedStatementMeansTheSameToPostgreSQL(t *testing.T) {
	t.Parallel()
	conn, err := pgconn.Connect(t.Context(), testenv.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(t.Context()) }()
	// compare reports whether the server takes sql as it was typed.
	compare := func(fatalf func(string, ...any), sql string) bool {
		typed := conn.ExecParams(t.Context(), sql, nil, nil, nil, nil).Read()
		if typed.Err != nil {
			if postgres.Code(typed.Err) == "" {
				fatalf("%v", typed.Err)
			}
			if conn.ExecParams(t.Context(), trimStatement(sql), nil, nil, nil, nil).Read().Err == nil {
				fatalf("%q is refused (%v), but not once trimmed", sql, typed.Err)
			}
			return false
		}
		// With no line break before the bracket, a comment that was left on would swallow it.
		trimmed := conn.ExecParams(t.Context(), "SELECT * FROM ("+trimStatement(sql)+") a", nil, nil, nil, nil).Read()
		if trimmed.Err != nil || !slices.EqualFunc(typed.Rows, trimmed.Rows, func(a, b [][]byte) bool { return slices.EqualFunc(a, b, slices.Equal) }) {
			fatalf("%q gives %q, but %q gives %q, %v", sql, typed.Rows, trimStatement(sql), trimmed.Rows, trimmed.Err)
		}
		return true
	}
	for _, statement := range wholeStatements {
		if !compare(t.Fatalf, strings.Join(statementPadding, "")+statement+strings.Join(statementPadding, "")) {
			t.Errorf("PostgreSQL refuses %q", statement)
		}
	}
	pieces := rapid.SliceOfN(rapid.SampledFrom(slices.Concat(statementPadding, []string{"'", "''", `\`, `\'`, `"`, "$$", "$a$", "--", "/*", "*/", "a", "'\n'"})), 0, 5)
	quotes := rapid.SampledFrom([][2]string{{"'", "'"}, {"E'", "'"}, {"$$", "$$"}, {"$a$", "$a$"}, {`1 AS "a`, `"`}, {"1 /*", "*/"}, {"1", ""}})
	rapid.Check(t, func(t *rapid.T) {
		quote := quotes.Draw(t, "quote")
		compare(t.Fatalf, "SELECT "+quote[0]+strings.Join(pieces.Draw(t, "inside"), "")+quote[1]+strings.Join(pieces.Draw(t, "after"), ""))
	})
}

func FuzzTrimStatement(f *testing.F) {
	for i, statement := range wholeStatements {
		f.Add(statement + statementPadding[i%len(statementPadding)])
	}
	f.Fuzz(func(t *testing.T, sql string) {
		trimmed := trimStatement(sql)
		if again := trimStatement("; " + trimmed); !strings.Contains(sql, trimmed) || again != trimmed {
			t.Errorf("%q became %q, and then %q", sql, trimmed, again)
		}
	})
}
