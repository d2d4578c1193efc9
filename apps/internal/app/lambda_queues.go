package app

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/metrics"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

// After an error, a message comes back this soon: about the length of a database's failover.
const lambdaErrorWait = time.Minute

// lambdaQueues has those whose URL the function was given.
type lambdaQueues struct {
	extract, crawl queue.Queue
	// lanes and instant are by channel.
	lanes, instant map[string]queue.Queue
}

func (q lambdaQueues) platform() Platform {
	p := Platform{
		Extract: q.extract, Lanes: publishers(q.lanes), Instant: publishers(q.instant), Tick: time.Minute, LostAfter: 5 * time.Minute, MaxBatches: 2000,
		WhyOff: func(string) error { return errors.New("it has no lane; turn the channel on in the Terraform module") },
	}
	if p.Crawl = q.crawl; q.crawl == nil {
		p.NoCrawler = missingQueue(CrawlQueue)
	}
	return p
}

func missingQueue(name string) error {
	return config.Missing(strings.ToUpper(name)+"_QUEUE_URL", "the URL of that SQS queue")
}

type queueOpener func(ctx context.Context, a *App, url string) (queue.Queue, error)

func openSQS(ctx context.Context, a *App, url string) (queue.Queue, error) {
	config, err := a.aws.config(ctx, "")
	if err != nil {
		return nil, err
	}
	return queue.NewSQS(sqs.NewFromConfig(config), url), nil
}

func (l *Lambda) openQueues(ctx context.Context, a *App) (q lambdaQueues, err error) {
	if url := a.Settings.ExtractQueueURL; url != "" {
		q.extract, err = l.openQueue(ctx, a, url)
	}
	if url := a.Settings.Crawl.QueueURL; err == nil && url != "" {
		q.crawl, err = l.openQueue(ctx, a, url)
	}
	q.lanes, q.instant = map[string]queue.Queue{}, map[string]queue.Queue{}
	for channel, lane := range a.Settings.Lanes {
		if err == nil && lane.QueueURL != "" {
			q.lanes[channel], err = l.openQueue(ctx, a, lane.QueueURL)
		}
		if err == nil && lane.InstantQueueURL != "" {
			q.instant[channel], err = l.openQueue(ctx, a, lane.InstantQueueURL)
		}
	}
	return q, err
}

// consume handles an event from q if the database is fit for it. Otherwise the
// invocation fails, which Lambda counts, and every message comes back.
func (s *lambdaSite) consume(ctx context.Context, event events.SQSEvent, q queue.Queue, handle queue.Handler) (events.SQSEventResponse, error) {
	delay := func(ctx context.Context, _, receipt string, d time.Duration) error {
		err := q.Delay(ctx, receipt, d)
		if err != nil {
			s.log.Warn("the message will come back after its queue's visibility instead", "error", err)
		}
		return err
	}
	if err := s.checkSchema(ctx); err != nil {
		comeBack := func(context.Context, queue.Delivery) error { return queue.RetryAfter(lambdaErrorWait, err) }
		return queue.HandleLambda(ctx, event, comeBack, delay), err
	}
	return s.handleEach(ctx, event, handle, delay), nil
}

// handleEach logs and counts the messages that fail, which Lambda does not. delay may be nil.
func (s *lambdaSite) handleEach(ctx context.Context, event events.SQSEvent, handle queue.Handler,
	delay func(ctx context.Context, sourceARN, receipt string, d time.Duration) error,
) events.SQSEventResponse {
	response := queue.HandleLambda(ctx, event, func(ctx context.Context, delivery queue.Delivery) error {
		err := handle(ctx, delivery)
		if err == nil {
			return nil
		}
		ticket, _ := ledger.ParseTicket(delivery.Body) // only to label the log line
		log := s.log.With("run", ticket.RunID, "batch", ticket.BatchID, "receive_count", delivery.ReceiveCount, "error", err)
		if wait, planned := queue.RetryDelay(err); planned {
			log.Warn("handed back to the queue", "retry_in", wait.String())
		} else {
			log.Error("failed, and will be tried again")
			s.startAfresh()
			err = queue.RetryAfter(lambdaErrorWait, err)
		}
		return err
	}, func(ctx context.Context, sourceARN, receipt string, d time.Duration) error {
		if delay == nil {
			return nil
		}
		return delay(ctx, sourceARN, receipt, d)
	})
	if failed := len(response.BatchItemFailures); failed > 0 {
		s.publish("", metrics.Count("FailedItems", int64(failed)))
	}
	return response
}
