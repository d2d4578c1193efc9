package main

import (
	"context"
	"errors"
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

// receiptLog lists the messages that were passed to a function.
type receiptLog struct {
	mu       sync.Mutex
	receipts []receipt
}

type receipt struct {
	queue, body string
	at          time.Time
}

// startTriggers stands in for EventBridge and the event source mappings, which moto cannot run.
// It aborts the rehearsal when an invocation fails, as none should from here on.
func (s *rehearsal) startTriggers(ctx context.Context, abort func(error)) error {
	targets, mappings := s.deployed.resources["aws_cloudwatch_event_target"], s.deployed.resources["aws_lambda_event_source_mapping"]
	if len(targets) == 0 || len(mappings) != len(s.deployed.resources["aws_sqs_queue"]) {
		return errors.New("the module made no target for the tick, or a queue without a mapping")
	}
	var running sync.WaitGroup
	s.t.Cleanup(running.Wait)
	repeat := func(every time.Duration, do func() error) {
		running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(every) {
				if err := do(); err != nil {
					abort(err) // does nothing once ctx has ended
				}
			}
		})
	}
	for _, target := range targets {
		repeat(tickEvery, func() error { return s.functions[target.ARN].tick(ctx) })
	}
	for _, mapping := range mappings {
		// Lambda reads the queue's attributes too, and refuses a mapping whose role may not.
		s.functions[mapping.FunctionARN].recorder.note(call{"sqs:GetQueueAttributes", mapping.EventSourceARN})
		repeat(50*time.Millisecond, func() error { return s.poll(ctx, mapping) })
	}
	return nil
}

func (f *function) tick(ctx context.Context) error {
	return f.invoke(ctx, events.EventBridgeEvent{Source: "aws.events", DetailType: "Scheduled Event", Time: time.Now(), Detail: []byte("{}")}, new(any))
}

// poll passes on at most one message. Like Lambda, it calls SQS in the function's role.
func (s *rehearsal) poll(ctx context.Context, mapping resource) error {
	f := s.functions[mapping.FunctionARN]
	queue := s.deployed.find("aws_sqs_queue", func(r resource) bool { return r.ARN == mapping.EventSourceARN })
	client := sqs.NewFromConfig(servers.AWSConfig(f.awsURL))
	reply, err := client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: &queue.URL, MaxNumberOfMessages: 1, WaitTimeSeconds: 1, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
	})
	if err != nil || len(reply.Messages) == 0 {
		return err
	}
	m := reply.Messages[0]
	s.received.note(receipt{queue: queue.Name, body: *m.Body, at: time.Now()})

	var response events.SQSEventResponse
	err = f.invoke(ctx, events.SQSEvent{Records: []events.SQSMessage{{
		MessageId: *m.MessageId, ReceiptHandle: *m.ReceiptHandle, Body: *m.Body, Attributes: m.Attributes,
		EventSource: "aws:sqs", EventSourceARN: queue.ARN, AWSRegion: "us-east-1",
	}}}, &response)
	if err != nil || len(response.BatchItemFailures) > 0 && slices.Contains(mapping.ResponseTypes, "ReportBatchItemFailures") {
		return err
	}
	_, err = client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &queue.URL, ReceiptHandle: m.ReceiptHandle})
	return err
}

func (p *receiptLog) note(r receipt) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.receipts = append(p.receipts, r)
}

func (p *receiptLog) from(queue string) []receipt {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.receipts), func(r receipt) bool { return r.queue != queue })
}
