package queue

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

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
