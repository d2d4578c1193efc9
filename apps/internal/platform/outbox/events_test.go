package outbox_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// wantEveryoneOnce checks that the events are those of the campaign "terms" to the users 1 to n.
func wantEveryoneOnce(t *testing.T, events []string, n int) {
	t.Helper()
	var got, want []string
	for _, body := range events {
		var event struct {
			Type, Campaign, Channel string
			EventID                 string    `json:"event_id"`
			RunID                   int       `json:"run_id"`
			UserIDs                 []string  `json:"user_ids"`
			SentAt                  time.Time `json:"sent_at"`
		}
		err := json.Unmarshal([]byte(body), &event)
		if err != nil || fmt.Sprintln(event.Type, event.Campaign, event.Channel) != "batch.sent terms email\n" || event.RunID == 0 ||
			event.EventID == "" || event.SentAt.Sub(testsite.Start).Abs() > time.Minute {
			t.Fatalf("the event %s: %v", body, err)
		}
		got = append(got, event.UserIDs...)
	}
	for id := range n {
		want = append(want, strconv.Itoa(id+1))
	}
	wantList(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))...)
}

func TestWebhookIsSignedAndKeepsItsIDOnARetry(t *testing.T) {
	t.Parallel()
	site := testsite.New(t, eventsURL)
	var tries []sandbox.Event
	site.Box.OnEvent(func(event sandbox.Event) sandbox.Answer {
		tries = append(tries, event)
		return sandbox.Answer{HangUp: len(tries) == 1}
	})
	site.AddUsers(3)
	site.AddCampaign("terms")
	site.Run()

	secret, err := site.App.EventsSecret(t.Context())
	site.Check(err)
	verifier, err := standardwebhooks.NewWebhook(secret)
	site.Check(err)
	if len(tries) != 2 || tries[0].Header.Get("webhook-id") != tries[1].Header.Get("webhook-id") ||
		tries[0].Header.Get("webhook-timestamp") >= tries[1].Header.Get("webhook-timestamp") {
		t.Fatalf("got %s, want two tries with one ID and a fresh timestamp", tries)
	}
	for _, try := range tries {
		// The verifier knows only the machine's clock.
		site.Check(verifier.VerifyIgnoringTimestamp(try.Body, try.Header))
		if verifier.VerifyIgnoringTimestamp(append(try.Body, ' '), try.Header) == nil || !strings.Contains(string(try.Body), try.Header.Get("webhook-id")) {
			t.Errorf("the signature does not cover the body, or the ID is not the event's: %s", try)
		}
	}
	wantEveryoneOnce(t, eventBodies(site), 3)
}

// sendThroughOutage sends to 30 people, and lets three hours pass.
func sendThroughOutage(site *testsite.Site, entriesHeld int) {
	site.T.Helper()
	site.AddUsers(30)
	site.AddCampaign("terms")
	site.RunUntil(func() bool { return site.Counts("terms") == "done sent=30" })
	for range 12 {
		site.Clock.Advance(15 * time.Minute)
		site.Tick()
		site.Send()
	}
	if n := waiting(site); n != entriesHeld {
		site.T.Fatalf("%d entries wait, want %d", n, entriesHeld)
	}
}

func TestSendingGoesOnWhileSlackAndTheWebhookAreDown(t *testing.T) {
	t.Parallel()
	site := testsite.New(t, "BATCH_SIZE=10", eventsURL)
	site.Box.OnSlack(func(string) sandbox.Answer { return sandbox.Answer{Unreachable: true} })
	site.Box.OnEvent(func(sandbox.Event) sandbox.Answer { return sandbox.Answer{Status: 502} })
	site.AddCampaign("broken", testsite.Columns{"audience_sql": "SELEKT"})
	sendThroughOutage(site, 5)

	site.Box.OnSlack(nil)
	site.Box.OnEvent(nil)
	site.Run()
	site.WantOneCopyEach(30)
	site.WantSlack("broken", "failed")
	site.WantSlack("terms", "is done", "sent: 30")
	wantEveryoneOnce(t, eventBodies(site), 30)
}

func TestEventsReachSNSAfterItsOutage(t *testing.T) {
	t.Parallel()
	config, endpoint := testenv.AWS(t)
	if os.Getenv("AWS_ENDPOINT_URL") != endpoint {
		t.Fatal("the site's own clients must lead to moto too; run this with make test")
	}
	ctx, name, topics, queues := t.Context(), rand.Text(), sns.NewFromConfig(config), sqs.NewFromConfig(config)
	topic, err := topics.CreateTopic(ctx, &sns.CreateTopicInput{Name: &name})
	if err != nil {
		t.Fatal(err)
	}
	site := testsite.New(t, "BATCH_SIZE=10", "EVENTS_TOPIC_ARN="+*topic.TopicArn)
	queue, err := queues.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name})
	site.Check(err)
	_, err = topics.Subscribe(ctx, &sns.SubscribeInput{
		TopicArn: topic.TopicArn, Protocol: aws.String("sqs"), Attributes: map[string]string{"RawMessageDelivery": "true"},
		Endpoint: aws.String(strings.Replace(*topic.TopicArn, ":sns:", ":sqs:", 1)),
	})
	site.Check(err)

	routes := site.Steps.Relay.Routes
	working, dead := routes[outbox.ToTopic], sns.NewFromConfig(testenv.AWSAt(nowhere), func(o *sns.Options) { o.Retryer = aws.NopRetryer{} })
	routes[outbox.ToTopic] = outbox.Route{Sink: outbox.Topic{ARN: *topic.TopicArn, Client: dead}}
	sendThroughOutage(site, 3)
	site.WantSlack("terms", "is done")

	routes[outbox.ToTopic] = working
	site.Run()
	site.WantOneCopyEach(30)
	received, err := queues.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: queue.QueueUrl, MaxNumberOfMessages: 10})
	site.Check(err)
	var events []string
	for _, message := range received.Messages {
		events = append(events, *message.Body)
	}
	wantEveryoneOnce(t, events, 30)
}
