package queue_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
)

const (
	mebibyte    = 1 << 20
	maxReceives = 3
)

// fixture is a queue of either kind, with steps that fail the test on an error.
type fixture struct {
	receivable
	t           *testing.T
	name        string
	clock       clock.Clock
	deadLetters *fixture
}

type receivable interface {
	queue.Queue
	Receive(context.Context) (queue.Delivery, bool, error)
	Delete(ctx context.Context, receipt string) error
}

// eventSource receives and deletes as Lambda's event source mapping does.
type eventSource struct {
	*queue.SQS
	client *sqs.Client
	url    string
}

func (s eventSource) Receive(ctx context.Context) (delivery queue.Delivery, ok bool, _ error) {
	reply, err := s.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: &s.url, MaxNumberOfMessages: 1, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
	})
	if err != nil || len(reply.Messages) == 0 {
		return delivery, false, err
	}
	m := reply.Messages[0]
	record := events.SQSMessage{MessageId: *m.MessageId, Body: *m.Body, ReceiptHandle: *m.ReceiptHandle, Attributes: m.Attributes}
	queue.HandleLambda(ctx, events.SQSEvent{Records: []events.SQSMessage{record}}, func(_ context.Context, d queue.Delivery) error {
		delivery = d
		return nil
	}, nil)
	return delivery, true, nil
}

func (s eventSource) Delete(ctx context.Context, receipt string) error {
	_, err := s.client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &s.url, ReceiptHandle: &receipt})
	return err
}

func onSQS(client *sqs.Client, url string) eventSource {
	return eventSource{queue.NewSQS(client, url), client, url}
}

type attributes struct {
	fifo       bool
	visibility time.Duration
}

var (
	standard = attributes{visibility: time.Hour}
	fifo     = attributes{visibility: time.Hour, fifo: true}
)

func openMemory(t *testing.T, a attributes) *fixture {
	manual := clock.NewManual(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	dead := queue.NewMemory(queue.MemoryOptions{Name: "dead", FIFO: a.fifo, Now: manual.Now})
	live := queue.NewMemory(queue.MemoryOptions{
		Name: "email", FIFO: a.fifo, Visibility: a.visibility, MaxReceives: maxReceives, DeadLetters: dead, Now: manual.Now,
	})
	return &fixture{receivable: live, t: t, name: "email", clock: manual, deadLetters: &fixture{receivable: dead, t: t}}
}

func openMoto(t *testing.T, a attributes) *fixture {
	config, _ := testenv.AWS(t)
	client := sqs.NewFromConfig(config)
	create := func(settings map[string]string) (f *fixture, arn string) {
		name := rand.Text()
		if a.fifo {
			name += ".fifo"
			settings["FifoQueue"] = "true"
		}
		created, err := client.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: settings})
		if err != nil {
			t.Fatal(err)
		}
		described, err := client.GetQueueAttributes(t.Context(), &sqs.GetQueueAttributesInput{
			QueueUrl: created.QueueUrl, AttributeNames: []types.QueueAttributeName{"QueueArn"},
		})
		if err != nil {
			t.Fatal(err)
		}
		// Moto's clock cannot be replaced, so these queues wait in real time.
		f = &fixture{receivable: onSQS(client, *created.QueueUrl), t: t, name: name, clock: clock.System{}}
		return f, described.Attributes["QueueArn"]
	}
	dead, deadARN := create(map[string]string{})
	live, _ := create(map[string]string{
		"VisibilityTimeout": strconv.Itoa(int(a.visibility.Seconds())),
		"RedrivePolicy":     fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, deadARN, maxReceives),
	})
	live.deadLetters = dead
	return live
}

func onBothQueues(t *testing.T, a attributes, test func(*testing.T, *fixture)) {
	for name, open := range map[string]func(*testing.T, attributes) *fixture{"memory": openMemory, "sqs": openMoto} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t, a))
		})
	}
}

// messages uses each body as its own deduplication ID.
func messages(group string, bodies ...string) []queue.Message {
	var all []queue.Message
	for _, body := range bodies {
		all = append(all, queue.Message{Body: body, Group: group, DeduplicationID: body})
	}
	return all
}

func numbers(n int) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = strconv.Itoa(i)
	}
	return all
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) publish(group string, bodies ...string) {
	f.t.Helper()
	f.must(f.Publish(f.t.Context(), messages(group, bodies...)))
}

func (f *fixture) expect(body string) queue.Delivery {
	f.t.Helper()
	delivery, ok, err := f.Receive(f.t.Context())
	if err != nil || !ok || delivery.Body != body {
		f.t.Fatalf("received %.40q (ok %t, error %v), want %.40q", delivery.Body, ok, err, body)
	}
	return delivery
}

func (f *fixture) expectNothing() {
	f.t.Helper()
	if delivery, ok, err := f.Receive(f.t.Context()); ok || err != nil {
		f.t.Fatalf("received %.40q (error %v), want nothing", delivery.Body, err)
	}
}

func (f *fixture) delete(delivery queue.Delivery) {
	f.t.Helper()
	f.must(f.Delete(f.t.Context(), delivery.Receipt))
}

func (f *fixture) delay(delivery queue.Delivery, d time.Duration) {
	f.t.Helper()
	f.must(f.Delay(f.t.Context(), delivery.Receipt, d))
	if d == 0 {
		f.wait(2 * time.Millisecond) // moto's clock ticks in milliseconds
	}
}

func (f *fixture) wait(d time.Duration) {
	f.t.Helper()
	f.must(f.clock.Sleep(f.t.Context(), d))
}

func (f *fixture) drain() []string {
	f.t.Helper()
	var bodies []string
	for {
		delivery, ok, err := f.Receive(f.t.Context())
		f.must(err)
		if !ok {
			return bodies
		}
		bodies = append(bodies, delivery.Body)
		f.delete(delivery)
	}
}

func TestMessageArrivesAsPublished(t *testing.T) {
	t.Parallel()
	onBothQueues(t, standard, func(t *testing.T, q *fixture) {
		const body = "{\"name\":\"Zoë <&> 🥁\"}\t\r\n"
		q.must(q.Publish(t.Context(), nil))
		q.expectNothing()
		q.must(q.Publish(t.Context(), []queue.Message{{Body: body}}))

		if got := q.expect(body); got.ID == "" || got.Receipt == "" || got.ReceiveCount != 1 || got.Source != "" {
			t.Errorf("got %+v, want an ID, a receipt, a count of 1 and no source", got)
		}
		q.expectNothing()
	})
}

func TestOnlyUndeletedMessagesReturnAfterTheVisibility(t *testing.T) {
	t.Parallel()
	onBothQueues(t, attributes{visibility: time.Second}, func(t *testing.T, q *fixture) {
		q.publish("", "done", "abandoned")
		q.delete(q.expect("done"))
		first := q.expect("abandoned")

		q.wait(1100 * time.Millisecond)

		second := q.expect("abandoned")
		if second.ID != first.ID || second.Receipt == first.Receipt || second.ReceiveCount != 2 {
			t.Errorf("got %+v after %+v, want the same ID, a new receipt and a count of 2", second, first)
		}
		q.delete(second)
		q.expectNothing()
	})
}

func TestDelayReplacesTheVisibility(t *testing.T) {
	t.Parallel()
	onBothQueues(t, attributes{visibility: 2 * time.Second}, func(_ *testing.T, q *fixture) {
		q.publish("", "later", "sooner")
		q.delay(q.expect("later"), time.Hour)
		q.delay(q.expect("sooner"), 0)
		q.delete(q.expect("sooner"))

		q.wait(2100 * time.Millisecond)

		q.expectNothing()
	})
}

func TestGroupKeepsItsOrderAcrossBatches(t *testing.T) {
	t.Parallel()
	onBothQueues(t, fifo, func(t *testing.T, q *fixture) {
		want := numbers(23)
		q.publish("email", want...)

		if got := q.drain(); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestGroupWaitsForAMessageInFlightOrDelayed(t *testing.T) {
	t.Parallel()
	onBothQueues(t, fifo, func(_ *testing.T, q *fixture) {
		q.publish("a", "a1", "a2")
		q.publish("b", "b1", "b2")
		a1, b1 := q.expect("a1"), q.expect("b1")
		q.expectNothing()

		q.delay(a1, time.Hour)
		q.delete(b1)

		q.expect("b2")
		q.expectNothing()
	})
}

func TestFIFOQueueDropsARepeatedID(t *testing.T) {
	t.Parallel()
	onBothQueues(t, fifo, func(t *testing.T, q *fixture) {
		q.publish("email", "7:1")
		q.publish("email", "7:1", "7:2")

		if got, want := q.drain(), []string{"7:1", "7:2"}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestStandardQueueIgnoresGroupAndID(t *testing.T) {
	t.Parallel()
	onBothQueues(t, standard, func(_ *testing.T, q *fixture) {
		q.publish("email", "same", "same")

		q.expect("same")
		q.expect("same")
	})
}

func TestMessageIsDeadLetteredOnTheReceiveAfterItsLast(t *testing.T) {
	t.Parallel()
	onBothQueues(t, fifo, func(t *testing.T, q *fixture) {
		q.publish("email", "poison")
		var last queue.Delivery
		for range maxReceives {
			last = q.expect("poison")
			q.delay(last, 0)
		}
		q.deadLetters.expectNothing()

		q.expectNothing()

		dead := q.deadLetters.expect("poison")
		if dead.ID != last.ID || dead.ReceiveCount != maxReceives+1 {
			t.Errorf("got %+v after %+v, want the same ID and the next count", dead, last)
		}
		q.publish("email", "next")
		q.expect("next")
	})
}

func TestLargestMessageIsCarried(t *testing.T) {
	t.Parallel()
	onBothQueues(t, fifo, func(t *testing.T, q *fixture) {
		body, id := strings.Repeat("x", mebibyte), strings.Repeat("~", 128)
		q.must(q.Publish(t.Context(), []queue.Message{{Body: body, Group: id, DeduplicationID: id}}))

		q.expect(body)
	})
}

func TestInvalidMessageIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	onBothQueues(t, fifo, func(t *testing.T, q *fixture) {
		for _, c := range []struct{ body, group, id, cause string }{
			{"", "g", "1", "empty"},
			{strings.Repeat("x", mebibyte+1), "g", "1", "1 MiB"},
			{"nul\x00", "g", "1", "character"},
			{"latin\xe9", "g", "1", "character"},
			{"x", "", "1", "needs a group"},
			{"x", "g", "", "needs a deduplication ID"},
			{"x", "two words", "1", "without spaces"},
			{"x", "g", strings.Repeat("1", 129), "at most 128"},
		} {
			err := q.Publish(t.Context(), []queue.Message{{Body: c.body, Group: c.group, DeduplicationID: c.id}})
			if err == nil || !strings.Contains(err.Error(), c.cause) {
				t.Errorf("got %v, want an error with %q", err, c.cause)
			}
		}
		q.expectNothing()
	})
}
