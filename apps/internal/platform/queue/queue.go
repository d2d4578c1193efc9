// Package queue carries work between steps, on SQS or in memory. A message may
// be lost, repeated or late, so nothing here is a record of what happened.
//
// A step adds a [Message] through a [Publisher], and a [Handler] gets it as a [Delivery]. On AWS the publisher is
// [SQS], and [HandleLambda] runs the handler. In one process it is [Memory], and [Process] runs the handler.
package queue

import (
	"context"
	"errors"
	"time"
)

// Message is a piece of work on its way into a queue.
type Message struct {
	Body string
	// Group and DeduplicationID are required by a FIFO queue and ignored by a standard one.
	Group           string
	DeduplicationID string
}

// Delivery is one receipt of a message.
type Delivery struct {
	// ID is the same on every receipt, in the dead-letter queue too.
	ID      string
	Body    string
	Receipt string
	// ReceiveCount starts at 1 and carries on in the dead-letter queue.
	ReceiveCount int
	// Source names the queue that gave up on a dead letter, and is otherwise empty.
	Source string
}

// Publisher is all that a step needs of a queue.
type Publisher interface {
	// Publish adds messages in order. After an error, any of them may have been added.
	Publish(ctx context.Context, messages []Message) error
}

// Queue is all that a Lambda needs of one, since AWS receives and deletes for it.
type Queue interface {
	Publisher
	// Delay hides a received message for d from now, in place of the queue's visibility.
	Delay(ctx context.Context, receipt string, d time.Duration) error
}

// Handler does the work in a message. Nil acknowledges it. An error made by
// RetryAfter brings it back then, and any other after the queue's visibility.
type Handler func(ctx context.Context, delivery Delivery) error

type retryError struct {
	error
	after time.Duration
}

func (e retryError) Unwrap() error { return e.error }

// RetryAfter asks for the message to be delivered again after d.
func RetryAfter(d time.Duration, cause error) error {
	return retryError{error: cause, after: d}
}

// RetryDelay returns the delay that err asks for, if it was made by RetryAfter.
func RetryDelay(err error) (time.Duration, bool) {
	retry, ok := errors.AsType[retryError](err)
	return retry.after, ok
}
