package queue

import (
	"container/list"
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"
)

const defaultVisibility = 30 * time.Second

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

	mu        sync.Mutex
	messages  list.List // of *storedMessage, oldest first
	byReceipt map[string]*list.Element
	recent    deduplicator
	ready     chan struct{}
}

var _ Queue = (*Memory)(nil)

type storedMessage struct {
	latest    Delivery
	group     string
	visibleAt time.Time
}

// NewMemory returns an empty queue.
func NewMemory(options MemoryOptions) *Memory {
	if options.Visibility == 0 {
		options.Visibility = defaultVisibility
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Memory{options: options, byReceipt: map[string]*list.Element{}, ready: make(chan struct{})}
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
		if m.options.FIFO && !m.recent.admit(message.DeduplicationID, now) {
			continue
		}
		m.messages.PushBack(&storedMessage{
			latest: Delivery{ID: rand.Text(), Body: message.Body},
			group:  message.Group,
		})
	}
	m.wakeWorkers()
	return nil
}

// Receive implements Queue.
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
		case m.hasUsedItsReceipts(message):
			m.remove(element)
			m.options.DeadLetters.acceptDeadLetter(message, m.options.Name)
		default:
			return m.deliver(element, now), true, nil
		}
	}
	return Delivery{}, false, nil
}

// Delete implements Queue. Any receipt but a message's latest is ignored.
func (m *Memory) Delete(ctx context.Context, receipt string) error {
	return m.changeReceived(ctx, receipt, m.remove)
}

// Delay implements Queue, for up to 12 hours. Any receipt but a message's latest is ignored.
func (m *Memory) Delay(ctx context.Context, receipt string, d time.Duration) error {
	return m.changeReceived(ctx, receipt, func(element *list.Element) {
		element.Value.(*storedMessage).visibleAt = m.options.Now().Add(clampDelay(d))
	})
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

func (m *Memory) changeReceived(ctx context.Context, receipt string, change func(*list.Element)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if element, ok := m.byReceipt[receipt]; ok {
		change(element)
		m.wakeWorkers()
	}
	return nil
}

// acceptDeadLetter is called with the source locked. That cannot deadlock,
// because a dead-letter queue is always made before its source.
func (m *Memory) acceptDeadLetter(message *storedMessage, source string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	message.latest.Source = source
	message.visibleAt = time.Time{}
	m.messages.PushBack(message)
	m.wakeWorkers()
}

func (m *Memory) hasUsedItsReceipts(message *storedMessage) bool {
	limit := m.options.MaxReceives
	return m.options.DeadLetters != nil && limit > 0 && message.latest.ReceiveCount >= limit
}

// The callers of deliver, remove and wakeWorkers hold the lock.

func (m *Memory) deliver(element *list.Element, now time.Time) Delivery {
	message := element.Value.(*storedMessage)
	delete(m.byReceipt, message.latest.Receipt)
	message.latest.Receipt = rand.Text()
	message.latest.ReceiveCount++
	message.visibleAt = now.Add(m.options.Visibility)
	m.byReceipt[message.latest.Receipt] = element
	return message.latest
}

func (m *Memory) remove(element *list.Element) {
	message := m.messages.Remove(element).(*storedMessage)
	delete(m.byReceipt, message.latest.Receipt)
}

func (m *Memory) wakeWorkers() {
	close(m.ready)
	m.ready = make(chan struct{})
}
