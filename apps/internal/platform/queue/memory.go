package queue

import (
	"cmp"
	"container/list"
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/cache"
)

const (
	defaultVisibility   = 30 * time.Second
	deduplicationWindow = 5 * time.Minute
)

// MemoryOptions are the attributes of an in-memory queue.
type MemoryOptions struct {
	// Name is the Source of this queue's dead letters.
	Name string
	FIFO bool
	// Visibility is how long a received message stays hidden. Zero means 30 seconds.
	Visibility time.Duration
	// After MaxReceives receipts, the next attempt moves a message to DeadLetters.
	// Unless both are set, a message comes back until it is deleted.
	MaxReceives int
	DeadLetters *Memory
	// Now defaults to time.Now.
	Now func() time.Time
}

// Memory is a Queue inside one process. It is safe for concurrent use.
type Memory struct {
	options MemoryOptions

	mu       sync.Mutex
	messages list.List // of *storedMessage, oldest first
	// recent has the IDs of messages by their deduplication IDs. It may forget one early, which only lets a repeat through.
	recent cache.Cache[string, string]
	ready  chan struct{}
}

type storedMessage struct {
	latest    Delivery
	group     string
	visibleAt time.Time
}

// NewMemory returns an empty queue.
func NewMemory(options MemoryOptions) *Memory {
	options.Visibility = cmp.Or(options.Visibility, defaultVisibility)
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Memory{options: options, ready: make(chan struct{})}
}

// Publish implements Publisher.
func (m *Memory) Publish(ctx context.Context, messages []Message) error {
	if err := ctx.Err(); err != nil || len(messages) == 0 {
		return err
	}
	if err := checkMessages(messages, m.options.FIFO); err != nil {
		return fmt.Errorf("publish to queue %s: %w", m.options.Name, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.options.Now()
	for _, message := range messages {
		add := func() (string, error) {
			id := rand.Text()
			m.messages.PushBack(&storedMessage{latest: Delivery{ID: id, Body: message.Body}, group: message.Group})
			return id, nil
		}
		if m.options.FIFO {
			_, _ = m.recent.Get(message.DeduplicationID, now, deduplicationWindow, add) // a repeat finds the first's ID, and adds nothing
		} else {
			_, _ = add()
		}
	}
	m.wakeWorkers()
	return nil
}

// Receive hides the next message for the queue's visibility and returns it.
// It does not wait: the bool is false when none is ready.
func (m *Memory) Receive(ctx context.Context) (Delivery, bool, error) {
	if err := ctx.Err(); err != nil {
		return Delivery{}, false, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.options.Now()
	blockedGroups := map[string]bool{}
	var next *list.Element
	for element := m.messages.Front(); element != nil; element = next {
		next = element.Next()
		message := element.Value.(*storedMessage)
		switch {
		case m.options.FIFO && blockedGroups[message.group]:
		case message.visibleAt.After(now):
			blockedGroups[message.group] = true
		case m.options.DeadLetters != nil && m.options.MaxReceives > 0 && message.latest.ReceiveCount >= m.options.MaxReceives:
			m.messages.Remove(element)
			m.options.DeadLetters.acceptDeadLetter(message, m.options.Name)
		default:
			message.latest.Receipt = rand.Text()
			message.latest.ReceiveCount++
			message.visibleAt = now.Add(m.options.Visibility)
			return message.latest, true, nil
		}
	}
	return Delivery{}, false, nil
}

// Delete acknowledges a message, even during a shutdown. Any receipt but a message's latest is ignored.
func (m *Memory) Delete(_ context.Context, receipt string) error {
	m.changeReceived(receipt, func(element *list.Element) { m.messages.Remove(element) })
	return nil
}

// Delay implements Queue, for up to 12 hours. Any receipt but a message's latest is ignored.
func (m *Memory) Delay(_ context.Context, receipt string, d time.Duration) error {
	m.changeReceived(receipt, func(element *list.Element) {
		element.Value.(*storedMessage).visibleAt = m.options.Now().Add(clampDelay(d))
	})
	return nil
}

// Peek returns the message after the first, or the zero Delivery. It leaves both as they are.
func (m *Memory) Peek() Delivery {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.messages.Len() < 2 {
		return Delivery{}
	}
	return m.messages.Front().Next().Value.(*storedMessage).latest
}

// Len counts the messages, hidden ones too.
func (m *Memory) Len() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.messages.Len()
}

// Ready returns a channel that is closed at the next publish, delete, delay or
// arrival of a dead letter. Take it before calling Receive, so that no change
// falls between the two. The end of a delay or of a visibility does not close
// it, so wait on a timer as well.
func (m *Memory) Ready() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ready
}

// changeReceived searches from the front, as far as Receive did.
func (m *Memory) changeReceived(receipt string, change func(*list.Element)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for element := m.messages.Front(); element != nil && receipt != ""; element = element.Next() {
		if element.Value.(*storedMessage).latest.Receipt == receipt {
			change(element)
			m.wakeWorkers()
			return
		}
	}
}

// acceptDeadLetter is called with the source locked. That cannot deadlock,
// because a dead-letter queue is always made before its source.
func (m *Memory) acceptDeadLetter(message *storedMessage, source string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	message.latest.Source, message.latest.Receipt = source, ""
	message.visibleAt = time.Time{}
	m.messages.PushBack(message)
	m.wakeWorkers()
}

// wakeWorkers is called with the lock held.
func (m *Memory) wakeWorkers() {
	close(m.ready)
	m.ready = make(chan struct{})
}

// Process runs h on a delivery from q, then deletes or delays the message as Handler describes, and returns h's error.
func Process(ctx context.Context, q *Memory, d Delivery, h Handler) error {
	err := h(ctx, d)
	if err == nil {
		return q.Delete(ctx, d.Receipt)
	}
	if after, ok := RetryDelay(err); ok {
		_ = q.Delay(ctx, d.Receipt, after) // it cannot fail
	}
	return err
}
