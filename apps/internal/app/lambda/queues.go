package lambda

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/metrics"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

const (
	// After an error, a message comes back this soon: about the length of a database's failover.
	errorWait = time.Minute
	// A connection that was silent or read-only has been dropped, so the first time a new one is tried sooner.
	reconnectWait = 5 * time.Second
)

// retryLater brings back a message that has met an error.
func retryLater(delivery queue.Delivery, err error) error {
	if delivery.ReceiveCount == 1 && postgres.Unavailable(err) {
		return queue.RetryAfter(reconnectWait, err)
	}
	return queue.RetryAfter(errorWait, err)
}

// Lambda throttles a function past ten invocations a second for each reserved unit, and a throttled message blocks its group.
const shortestInvocation = 100 * time.Millisecond

func (s *site) platform() app.Platform {
	p := app.Platform{
		Queues: app.Publishers(s.queues), Tick: time.Minute, LostAfter: 5 * time.Minute, MaxBatches: 2000, MessageCost: shortestInvocation, SecretsByFunction: true,
		WhyOff: func(string) error { return errors.New("it has no lane; turn the channel on in the Terraform module") },
	}
	if s.queues[app.CrawlQueue] == nil {
		p.NoCrawler = missingQueue(app.CrawlQueue)
	}
	return p
}

func laneQueue(channel string) string { return channel }

// channelsWith returns those that have a queue of one kind: laneQueue or app.SinglesQueue.
func (s *site) channelsWith(queueOf func(ch string) string) []string {
	return slices.DeleteFunc(slices.Clone(channel.Names), func(ch string) bool { return s.queues[queueOf(ch)] == nil })
}

func missingQueue(name string) error {
	return config.Missing(strings.ToUpper(name)+"_QUEUE_URL", "the URL of that SQS queue")
}

func openSQS(ctx context.Context, a *app.App, url string) (queue.Queue, error) {
	config, err := a.AWS(ctx, "")
	if err != nil {
		return nil, err
	}
	return queue.NewSQS(sqs.NewFromConfig(config), url), nil
}

func (l *Function) openQueues(ctx context.Context, a *app.App) (map[string]queue.Queue, error) {
	urls := map[string]string{
		app.ExtractQueue: a.Settings.ExtractQueueURL, app.RetryQueue: a.Settings.RetryQueueURL, app.CrawlQueue: a.Settings.Crawl.QueueURL,
		app.DeliveryQueue: a.Settings.DeliveryQueueURL,
	}
	for channel, lane := range a.Settings.Lanes {
		urls[channel], urls[app.SinglesQueue(channel)] = lane.QueueURL, lane.InstantQueueURL
	}
	queues := map[string]queue.Queue{}
	for name, url := range urls {
		if url == "" {
			continue
		}
		q, err := l.openQueue(ctx, a, url)
		if err != nil {
			return nil, err
		}
		queues[name] = q
	}
	return queues, nil
}

// consume handles an event from a queue if the database is fit for it. Otherwise the
// invocation fails, which Lambda counts, and every message comes back.
func (s *site) consume(ctx context.Context, event events.SQSEvent, queueName string, handle queue.Handler) (events.SQSEventResponse, error) {
	if err := s.checkSchema(ctx); err != nil {
		return s.handBack(ctx, event, queueName, err), err
	}
	return s.handleEach(ctx, event, queueName, handle), nil
}

// handBack has every message of an event come back soon.
func (s *site) handBack(ctx context.Context, event events.SQSEvent, queueName string, cause error) events.SQSEventResponse {
	return s.handleOn(ctx, event, queueName, func(_ context.Context, delivery queue.Delivery) error { return retryLater(delivery, cause) })
}

func (s *site) handleOn(ctx context.Context, event events.SQSEvent, queueName string, handle queue.Handler) events.SQSEventResponse {
	return queue.HandleLambda(ctx, event, handle, func(ctx context.Context, _, receipt string, d time.Duration) error {
		q := s.queues[queueName]
		if q == nil {
			return nil // no function has the URLs of the dead-letter queues
		}
		err := q.Delay(ctx, receipt, d)
		if err != nil {
			s.log.Warn("the message will come back after its queue's visibility instead", "error", err)
		}
		return err
	})
}

// handleEach logs and counts the messages that fail, which Lambda does not.
func (s *site) handleEach(ctx context.Context, event events.SQSEvent, queueName string, handle queue.Handler) events.SQSEventResponse {
	var failed int64
	response := s.handleOn(ctx, event, queueName, func(ctx context.Context, delivery queue.Delivery) error {
		err := handle(ctx, delivery)
		wait, planned := queue.RetryDelay(err)
		if err == nil || queueName == app.RetryQueue && wait > 0 { // waiting is what that queue is for
			return err
		}
		failed++
		ticket, _ := ledger.ParseTicket(delivery.Body) // only to label the log line
		log := s.log.With("run", ticket.RunID, "batch", ticket.BatchID, "receive_count", delivery.ReceiveCount, "error", postgres.Explain(err))
		if planned {
			log.Warn("handed back to the queue", "retry_in", wait.String())
		} else {
			log.Error("failed, and will be tried again")
			s.startAfresh()
			err = retryLater(delivery, err)
		}
		return err
	})
	if failed > 0 {
		s.publish("", metrics.Count("FailedItems", failed))
	}
	return response
}

// isFrom reports whether an event is from the queue at a URL. An event is always from one queue.
func isFrom(event events.SQSEvent, url string) bool {
	return url != "" && strings.HasSuffix(event.Records[0].EventSourceARN, ":"+path.Base(url))
}
