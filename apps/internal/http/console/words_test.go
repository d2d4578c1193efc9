package console_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/console"
)

func TestEveryReasonInTheReferenceHasItsWords(t *testing.T) {
	t.Parallel()
	reference, err := os.ReadFile("../../../../docs/reference/results.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(reference), "| Outcome | Reasons |")
	table, _, _ = strings.Cut(table, "\n\n")
	names := regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(table, -1)
	if len(names) == 0 {
		t.Fatal("the reference has no table of reasons")
	}
	for _, name := range names {
		if name[1] != "on_unknown" && !slices.Contains(tally.Outcomes, name[1]) && console.Meaning(name[1]) == "" {
			t.Errorf("the console has no words for %s", name[1])
		}
	}
}
