package provider

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowServerLeavesPeopleUntriedAndNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		got := Each(ctx, 100, 2, func(int) Result {
			select {
			case <-time.After(3 * time.Second):
				return Result{Verdict: Accepted}
			case <-ctx.Done():
				return Result{Verdict: Lost}
			}
		})
		if want := append(slices.Repeat([]Result{{Verdict: Accepted}}, 8), slices.Repeat([]Result{{Verdict: Untried}}, 92)...); !slices.Equal(got, want) {
			t.Errorf("got %v", got)
		}
	})
}
