package postgres_test

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
)

func TestArraysOfTextComeBackAsTheyWent(t *testing.T) {
	t.Parallel()
	pool, err := postgres.Open(t.Context(), testenv.Database(t), 1, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	texts := rapid.OneOf(rapid.Just([]string(nil)), rapid.SliceOf(rapid.Map(rapid.String(), postgres.Storable)))
	rapid.Check(t, func(r *rapid.T) {
		want := texts.Draw(r, "texts")
		var direct, byJSON []string
		err := pool.QueryRow(t.Context(), `SELECT $1::text[], to_json($1)`, want).Scan(&direct, &byJSON)
		if err != nil || !reflect.DeepEqual(direct, want) || !reflect.DeepEqual(byJSON, want) {
			r.Fatalf("got %q and %q: %v", direct, byJSON, err)
		}
	})
	if err := pool.QueryRow(t.Context(), `SELECT '{a,NULL}'::text[]`).Scan(new([]string)); err == nil {
		t.Error("a NULL was read as text")
	}
}

func TestStatementsArePreparedOnlyWhereThatIsAllowed(t *testing.T) {
	t.Parallel()
	url := testenv.Database(t)
	for setting, want := range map[string]int{"": 1, "&default_query_exec_mode=cache_describe": 0} {
		pool, err := postgres.Open(t.Context(), url+setting, 1, nil)
		if err != nil {
			t.Fatal(err)
		}
		var prepared int
		err = postgres.Prepared{Pool: pool}.QueryRow(t.Context(), `SELECT count(*) FROM pg_prepared_statements`).Scan(&prepared)
		if pool.Close(); err != nil || prepared != want {
			t.Errorf("with %q, %d are prepared: %v", strings.TrimPrefix(setting, "&"), prepared, err)
		}
	}
}
