package queue

import (
	"strconv"
	"testing"
	"time"
)

func TestDeduplicatorHoldsOneWindowOfIDs(t *testing.T) {
	t.Parallel()
	var d deduplicator
	start := time.Now()
	for second := range 3600 {
		d.admit(strconv.Itoa(second), start.Add(time.Duration(second)*time.Second))
	}
	if len(d.firstUse) != 300 || len(d.oldestFirst) != 300 {
		t.Errorf("after an ID a second for an hour it holds %d and %d, want 300", len(d.firstUse), len(d.oldestFirst))
	}
}
