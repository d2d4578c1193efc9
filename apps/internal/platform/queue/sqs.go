package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// SQS is a Queue on Amazon SQS.
type SQS struct {
	client    *sqs.Client
	url, name string
}

// NewSQS returns the queue at url, which is FIFO when it ends in ".fifo".
func NewSQS(client *sqs.Client, url string) *SQS {
	return &SQS{client: client, url: url, name: path.Base(url)}
}

// Publish implements Publisher. It stops at the first batch with a failure.
func (q *SQS) Publish(ctx context.Context, messages []Message) error {
	err := checkMessages(messages, isFIFO(q.url))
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
		if isFIFO(q.url) {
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

// The limits of SQS. Memory keeps them too, so that what works in one process works on AWS.
const (
	maxBytes        = 1 << 20 // of a message, and of a whole batch
	maxBatchEntries = 10
	maxIDLength     = 128
	maxDelay        = 12 * time.Hour
)

// isFIFO takes a queue's name, URL or ARN.
func isFIFO(queue string) bool { return strings.HasSuffix(queue, ".fifo") }

func clampDelay(d time.Duration) time.Duration { return min(max(d, 0), maxDelay) }

// checkMessages reports the first message that SQS would refuse.
func checkMessages(messages []Message, fifo bool) error {
	for i, message := range messages {
		if err := message.check(fifo); err != nil {
			return fmt.Errorf("message %d of %d: %w", i+1, len(messages), err)
		}
	}
	return nil
}

func (m Message) check(fifo bool) error {
	switch {
	case m.Body == "":
		return errors.New("the body is empty")
	case len(m.Body) > maxBytes:
		return fmt.Errorf("the body is %d bytes, over the limit of 1 MiB", len(m.Body))
	case !utf8.ValidString(m.Body) || strings.ContainsFunc(m.Body, isBarredFromXML):
		return errors.New("the body holds a character that SQS does not carry")
	case fifo:
		return cmp.Or(checkID("group", m.Group), checkID("deduplication ID", m.DeduplicationID))
	}
	return nil
}

func checkID(kind, id string) error {
	if id == "" {
		return fmt.Errorf("a FIFO queue needs a %s", kind)
	}
	if len(id) > maxIDLength || strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("the %s must be at most %d printable ASCII characters, without spaces", kind, maxIDLength)
	}
	return nil
}

// isBarredFromXML follows XML 1.0, section 2.2, from which SQS takes its characters.
func isBarredFromXML(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
}
