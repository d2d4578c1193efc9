package lazyregexp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

func TestAWrongPatternFailsATestThatNeverUsesIt(t *testing.T) {
	t.Parallel()
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "missing closing )") {
			t.Errorf("got %s, want the pattern's error", got)
		}
	}()
	lazyregexp.New(`(`)
}
