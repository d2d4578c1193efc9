package app

import (
	"context"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

// UseQueues puts queues, by their URLs, in place of those on SQS.
func (l *Lambda) UseQueues(queues map[string]queue.Queue) {
	l.openQueue = func(_ context.Context, _ *App, url string) (queue.Queue, error) { return queues[url], nil }
}

// SetTickPatience changes the one wait that is not on the injected clock.
func (l *Lambda) SetTickPatience(d time.Duration) { l.tickPatience = d }
