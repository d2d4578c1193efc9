package main

import (
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

// tickEvery stands in for the rule's one minute.
const tickEvery = time.Second

// receipt is a message that was passed to a function.
type receipt struct {
	queue, body string
	at          time.Time
}

// startTriggers stands in for EventBridge and the event source mappings, which moto cannot run.
// It aborts the rehearsal when an invocation fails, as none should from here on.
func (s *rehearsal) startTriggers() {
	targets, mappings := s.deployed.resources["aws_cloudwatch_event_target"], s.deployed.resources["aws_lambda_event_source_mapping"]
	if len(targets) == 0 || len(mappings) != len(s.deployed.resources["aws_sqs_queue"]) {
		s.Fatalf("the module made no target for the tick, or a queue without a mapping")
	}
	var running sync.WaitGroup
	s.Cleanup(running.Wait)
	repeat := func(every time.Duration, do func()) {
		running.Go(func() {
			for ; s.ctx.Err() == nil; time.Sleep(every) {
				if err := servers.Try(do); err != nil {
					s.abort(err) // does nothing once the context has ended
				}
			}
		})
	}
	for _, target := range targets {
		repeat(tickEvery, func() { s.tick(s.functions[target.ARN]) })
	}
	for _, mapping := range mappings {
		// Lambda reads the queue's attributes too, and refuses a mapping whose role may not.
		s.functions[mapping.FunctionARN].recorder.seen.Add(call{"sqs:GetQueueAttributes", mapping.EventSourceARN})
		repeat(50*time.Millisecond, func() { s.poll(mapping) })
	}
}

func (s *rehearsal) tick(f *function) {
	s.invoke(f, events.EventBridgeEvent{Source: "aws.events", DetailType: "Scheduled Event", Time: time.Now(), Detail: []byte("{}")})
}

// poll passes on at most one message. Like Lambda, it calls SQS in the function's role.
func (s *rehearsal) poll(mapping resource) {
	f := s.functions[mapping.FunctionARN]
	queue := s.deployed.find("aws_sqs_queue", func(r resource) bool { return r.ARN == mapping.EventSourceARN })
	client := sqs.NewFromConfig(servers.AWSConfig(f.awsURL))
	reply := servers.Must(client.ReceiveMessage(s.ctx, &sqs.ReceiveMessageInput{
		QueueUrl: &queue.URL, MaxNumberOfMessages: 1, WaitTimeSeconds: 1, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
	}))
	if len(reply.Messages) == 0 {
		return
	}
	m := reply.Messages[0]
	s.received.Add(receipt{queue: queue.Name, body: *m.Body, at: time.Now()})

	response := servers.Decode[events.SQSEventResponse](s.invoke(f, events.SQSEvent{Records: []events.SQSMessage{{
		MessageId: *m.MessageId, ReceiptHandle: *m.ReceiptHandle, Body: *m.Body, Attributes: m.Attributes,
		EventSource: "aws:sqs", EventSourceARN: queue.ARN, AWSRegion: "us-east-1",
	}}}))
	if len(response.BatchItemFailures) > 0 && slices.Contains(mapping.ResponseTypes, "ReportBatchItemFailures") {
		return
	}
	servers.Must(client.DeleteMessage(s.ctx, &sqs.DeleteMessageInput{QueueUrl: &queue.URL, ReceiptHandle: m.ReceiptHandle}))
}

func (s *rehearsal) receivedFrom(queue string) []receipt {
	return s.received.Where(func(r receipt) bool { return r.queue == queue })
}
