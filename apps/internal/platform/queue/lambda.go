package queue

import (
	"context"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
)

// HandleLambda runs h on each record of an event and names those that must come
// back. The event source mapping needs ReportBatchItemFailures, or Lambda
// deletes them all.
//
// An error made by RetryAfter leads to a call of delay. If that fails, the
// message comes back after the queue's visibility instead, so delay should log
// its own errors. A panic in h fails the whole invocation.
func HandleLambda(
	ctx context.Context,
	event events.SQSEvent,
	h Handler,
	delay func(ctx context.Context, sourceARN, receipt string, d time.Duration) error,
) events.SQSEventResponse {
	failures := []events.SQSBatchItemFailure{}
	for _, record := range event.Records {
		failure := events.SQSBatchItemFailure{ItemIdentifier: record.MessageId}
		if len(failures) > 0 && isFIFO(record.EventSourceARN) {
			// Running it would overtake the record that failed.
			failures = append(failures, failure)
			continue
		}
		delivery := newDelivery(record.MessageId, record.Body, record.ReceiptHandle, record.Attributes)
		if name := nameInARN(record.EventSourceARN); delivery.Source == "" && strings.HasSuffix(strings.TrimSuffix(name, ".fifo"), "-dlq") {
			// SQS names no source for a message that was put there by hand.
			delivery.Source = name
		}
		err := h(ctx, delivery)
		if err != nil {
			failures = append(failures, failure)
		}
		if after, ok := RetryDelay(err); ok {
			settling, cancel := settleContext(ctx)
			_ = delay(settling, record.EventSourceARN, record.ReceiptHandle, after)
			cancel()
		}
	}
	return events.SQSEventResponse{BatchItemFailures: failures}
}
