package queue_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

const arnPrefix = "arn:aws:sqs:us-east-1:123456789012:"

// sqsEvent uses each body as its record's ID.
func sqsEvent(queueName string, bodies ...string) events.SQSEvent {
	var event events.SQSEvent
	for _, body := range bodies {
		event.Records = append(event.Records, events.SQSMessage{
			MessageId: body, Body: body, ReceiptHandle: "receipt-" + body, EventSourceARN: arnPrefix + queueName,
		})
	}
	return event
}

func TestLambdaReportsWhatMustComeBack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ queue, records, ran, failed, delayed string }{
		"all succeed":        {"email.fifo", "a b", "a b", "", ""},
		"standard goes on":   {"extract", "fail a retry b", "fail a retry b", "fail retry", arnPrefix + "extract receipt-retry 3m0s"},
		"FIFO stops":         {"email.fifo", "a fail b retry", "a fail", "fail b retry", ""},
		"FIFO stops to wait": {"email.fifo", "retry a", "retry", "retry a", arnPrefix + "email.fifo receipt-retry 3m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithCancel(t.Context())
			var ran, failed, delayed []string
			handler := func(_ context.Context, d queue.Delivery) error {
				cancel()
				ran = append(ran, d.Body)
				return map[string]error{"fail": errHandler, "retry": queue.RetryAfter(3*time.Minute, errHandler)}[d.Body]
			}
			delay := func(ctx context.Context, arn, receipt string, d time.Duration) error {
				if ctx.Err() == nil {
					delayed = append(delayed, fmt.Sprintf("%s %s %v", arn, receipt, d))
				}
				return errors.New("a failed delay changes nothing")
			}

			response := queue.HandleLambda(ctx, sqsEvent(c.queue, strings.Fields(c.records)...), handler, delay)

			for _, failure := range response.BatchItemFailures {
				failed = append(failed, failure.ItemIdentifier)
			}
			got := []string{strings.Join(ran, " "), strings.Join(failed, " "), strings.Join(delayed, " ")}
			if want := []string{c.ran, c.failed, c.delayed}; !slices.Equal(got, want) {
				t.Errorf("ran, failed and delayed are %q, want %q", got, want)
			}
		})
	}
}

func TestLambdaRecordBecomesADelivery(t *testing.T) {
	t.Parallel()
	var event events.SQSEvent
	if err := json.Unmarshal([]byte(`{"Records":[
		{"messageId":"m1","body":"b1","receiptHandle":"r1","attributes":
			{"ApproximateReceiveCount":"4","DeadLetterQueueSourceArn":"`+arnPrefix+`email.fifo"}},
		{"messageId":"m2","body":"b2"},
		{"messageId":"m3","body":"b3","eventSourceARN":"`+arnPrefix+`email-dlq.fifo"}]}`), &event); err != nil {
		t.Fatal(err)
	}
	var got []queue.Delivery

	queue.HandleLambda(t.Context(), event, func(_ context.Context, d queue.Delivery) error {
		got = append(got, d)
		return nil
	}, nil)

	want := []queue.Delivery{
		{ID: "m1", Body: "b1", Receipt: "r1", ReceiveCount: 4, Source: "email.fifo"},
		{ID: "m2", Body: "b2", ReceiveCount: 1},
		{ID: "m3", Body: "b3", ReceiveCount: 1, Source: "email-dlq.fifo"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestLambdaLetsAPanicThrough(t *testing.T) {
	t.Parallel()
	defer func() {
		if got := recover(); got != "bug" {
			t.Errorf("recovered %v, want the handler's panic", got)
		}
	}()
	queue.HandleLambda(t.Context(), sqsEvent("extract", "a"), func(context.Context, queue.Delivery) error { panic("bug") }, nil)
}
