package queue

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// SQS is a Queue on Amazon SQS.
type SQS struct {
	client *sqs.Client
	url    string
	name   string
	fifo   bool
}

var _ Queue = (*SQS)(nil)

// NewSQS returns the queue at url, which is FIFO when it ends in ".fifo".
func NewSQS(client *sqs.Client, url string) *SQS {
	return &SQS{client: client, url: url, name: path.Base(url), fifo: isFIFO(url)}
}

// Publish implements Publisher. It stops at the first batch with a failure.
func (q *SQS) Publish(ctx context.Context, messages []Message) error {
	err := checkMessages(messages, q.fifo)
	for err == nil && len(messages) > 0 {
		n := batchLength(messages)
		err = q.sendBatch(ctx, messages[:n])
		messages = messages[n:]
	}
	if err != nil {
		return fmt.Errorf("publish to queue %s: %w", q.name, err)
	}
	return nil
}

// batchLength counts the leading messages that fit in one call.
func batchLength(messages []Message) int {
	size := 0
	for i, message := range messages {
		size += len(message.Body)
		if i == maxBatchEntries || size > maxBytes {
			return i
		}
	}
	return len(messages)
}

func (q *SQS) sendBatch(ctx context.Context, messages []Message) error {
	entries := make([]types.SendMessageBatchRequestEntry, len(messages))
	for i, message := range messages {
		entries[i].Id = aws.String(strconv.Itoa(i))
		entries[i].MessageBody = aws.String(message.Body)
		if q.fifo {
			entries[i].MessageGroupId = aws.String(message.Group)
			entries[i].MessageDeduplicationId = aws.String(message.DeduplicationID)
		}
	}
	reply, err := q.client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &q.url, Entries: entries})
	if err != nil {
		return err
	}
	// SQS answers 200 even when it took none of them.
	if len(reply.Failed) > 0 {
		first := reply.Failed[0]
		return fmt.Errorf("SQS refused %d of %d messages: %s: %s",
			len(reply.Failed), len(entries), aws.ToString(first.Code), aws.ToString(first.Message))
	}
	return nil
}

// Receive implements Queue, provided that the queue is not set up for long polling.
func (q *SQS) Receive(ctx context.Context) (Delivery, bool, error) {
	reply, err := q.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl:                    &q.url,
		MaxNumberOfMessages:         1,
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	})
	if err != nil {
		return Delivery{}, false, fmt.Errorf("receive from queue %s: %w", q.name, err)
	}
	if len(reply.Messages) == 0 {
		return Delivery{}, false, nil
	}
	m := reply.Messages[0]
	return newDelivery(aws.ToString(m.MessageId), aws.ToString(m.Body), aws.ToString(m.ReceiptHandle), m.Attributes), true, nil
}

// Delete implements Queue.
func (q *SQS) Delete(ctx context.Context, receipt string) error {
	_, err := q.client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &q.url, ReceiptHandle: &receipt})
	if err != nil {
		return fmt.Errorf("delete from queue %s: %w", q.name, err)
	}
	return nil
}

// Delay implements Queue, for up to 12 hours. It rounds d up to whole seconds,
// so that a message is never early.
func (q *SQS) Delay(ctx context.Context, receipt string, d time.Duration) error {
	_, err := q.client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{
		QueueUrl:          &q.url,
		ReceiptHandle:     &receipt,
		VisibilityTimeout: int32((clampDelay(d) + time.Second - 1) / time.Second),
	})
	if err != nil {
		return fmt.Errorf("delay a message in queue %s: %w", q.name, err)
	}
	return nil
}

// newDelivery reads the system attributes, which the API and a Lambda event spell alike.
func newDelivery(id, body, receipt string, attributes map[string]string) Delivery {
	// An event written by hand may have no count; it is then a first receipt.
	count, _ := strconv.Atoi(attributes[string(types.MessageSystemAttributeNameApproximateReceiveCount)])
	return Delivery{
		ID:           id,
		Body:         body,
		Receipt:      receipt,
		ReceiveCount: max(count, 1),
		Source:       nameInARN(attributes[string(types.MessageSystemAttributeNameDeadLetterQueueSourceArn)]),
	}
}
