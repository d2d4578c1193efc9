package lambda

import (
	"context"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

// UseQueues puts queues, by their URLs, in place of those on SQS.
func (l *Function) UseQueues(queues map[string]queue.Queue) {
	l.openQueue = func(_ context.Context, _ *app.App, url string) (queue.Queue, error) { return queues[url], nil }
}

// SetTickPatience changes the one wait that is not on the injected clock.
func (l *Function) SetTickPatience(d time.Duration) { l.tickPatience = d }
