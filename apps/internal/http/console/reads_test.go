package console

import (
	"fmt"
	"strings"
	"testing"
)

func TestAReadThatPanicsFailsOnlyItsPage(t *testing.T) {
	t.Parallel()
	err := readTogether(func() error { return nil }, func() error { panic("no such row") })
	if !strings.Contains(fmt.Sprint(err), "no such row") {
		t.Errorf("got %v, want the panic as an error", err)
	}
}
