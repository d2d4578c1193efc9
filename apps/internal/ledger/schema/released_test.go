package schema_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

const migrationsDir = "migrations"

// releaseCommit is the last release. With each new one, change it and add that release's migrations below.
const releaseCommit = "9fcd78c4e75790e33701cd96f909d9d5f980f8bc"

// released has version i+1 at index i.
var released = []struct{ file, sha256 string }{
	{"0001_campaigns.sql", "07c50b976f7c09cd0501b887de4869ad1840ba1a6be6550a6d268fb4711ddd66"},
	{"0002_ledger.sql", "69fbd1d887a47ca6b64cd17441b3050bc8f5dd33611a2928d984424f8e3904bd"},
	{"0003_status.sql", "afa08d488c58fc521b59976c30ff0f82f548588b4c08ec54bdb7a0cf789ecf10"},
	{"0004_lists.sql", "6caa7acdec38fb757934134e05cda9cb8e1d6f895e8544d138211dcff5b0e2b1"},
	{"0005_consent.sql", "62b1a671558652b10b1c3ce18e892b8a6ba48816f0fac1349c726e5a4eb30659"},
	{"0006_reputation.sql", "ba26ded39e59e7edc21215a2679dcbca2c218e8bdd211ff0a6aa883736d0e5a2"},
	{"0007_channels.sql", "70d8b1c626434c82fa4a4dc7401d37b39fe2d6ffde83ff9985c183e52a415f93"},
	{"0008_notifications.sql", "8af68dd6227f8bdb0d1e54adfae346e4fb27c905085265979063746cf43767da"},
	{"0009_console.sql", "66997750a6e50afbdf5b8d179fa3620ae94dc81ea91996c9a76b0eac70c02b8b"},
	{"0010_crawl.sql", "c5b5755635ab0ee92e988f4fc668f79e7b563ebfbf4e9cfcad4aab70069a987f"},
}

func TestReleasedMigrationsAreUnchanged(t *testing.T) {
	t.Parallel()
	const advice = "Databases that have applied it will never run it again, so put it back and add a new migration instead"
	files := migrationFiles(t)
	for i, want := range released {
		// A migration's version is its place among the files.
		if i >= len(files) || filepath.Base(files[i]) != want.file {
			t.Fatalf("the released %s is no longer migration %d. %s", want.file, i+1, advice)
		}
		if got := fmt.Sprintf("%x", sha256.Sum256([]byte(readFile(t, files[i])))); got != want.sha256 {
			t.Errorf("the released %s has been edited. %s", want.file, advice)
		}
	}
}

func migrationFiles(t *testing.T) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(migrationsDir, "*.sql"))
	if err != nil || len(files) == 0 {
		t.Fatalf("found no migrations in %s: %v", migrationsDir, err)
	}
	return files
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
