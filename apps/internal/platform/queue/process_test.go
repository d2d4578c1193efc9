package queue_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

var errHandler = errors.New("the handler failed")

func TestProcessSettlesTheMessageEvenDuringShutdown(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		result    error
		backAfter time.Duration // zero for never
	}{
		"success":       {nil, 0},
		"error":         {errHandler, fifo.visibility},
		"retry":         {queue.RetryAfter(time.Minute, errHandler), time.Minute},
		"wrapped retry": {fmt.Errorf("batch 7: %w", queue.RetryAfter(time.Minute, errHandler)), time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := openMemory(t, fifo)
			q.publish("email", "batch")
			ctx, shutDown := context.WithCancel(t.Context())

			err := queue.Process(ctx, q.memory(), q.expect("batch"), func(context.Context, queue.Delivery) error {
				shutDown()
				return c.result
			})

			if !errors.Is(err, c.result) {
				t.Errorf("got %v, want %v", err, c.result)
			}
			if c.backAfter == 0 {
				q.wait(fifo.visibility)
				q.expectNothing()
				return
			}
			q.wait(c.backAfter - time.Nanosecond)
			q.expectNothing()
			q.wait(time.Nanosecond)
			q.expect("batch")
		})
	}
}
