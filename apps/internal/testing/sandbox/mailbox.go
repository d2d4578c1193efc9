package sandbox

import (
	"slices"
	"strings"
	"sync"
)

// A mailbox keeps calls and their recipients. Messages are numbered from 0 in order
// of delivery, and rendered from their call when someone asks.
type mailbox struct {
	mu        sync.RWMutex
	batches   []*batch
	delivered []recipient      // by message number
	byAddress map[string][]int // message numbers, by lower-cased address
}

func (m *mailbox) add(b *batch) {
	m.mu.Lock()
	defer m.mu.Unlock()
	b.index = len(m.batches)
	m.batches = append(m.batches, b)
	if !b.Accepted || b.isOn("o:testmode") {
		return
	}
	for _, address := range b.To {
		key := strings.ToLower(address)
		m.byAddress[key] = append(m.byAddress[key], len(m.delivered))
		m.delivered = append(m.delivered, recipient{b, address})
	}
}

// allBatches needs no copy, because the list only grows.
func (m *mailbox) allBatches() []*batch {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Clip(m.batches)
}

func (m *mailbox) numbersFor(address string) []int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Clone(m.byAddress[strings.ToLower(address)])
}

// newest pages through the numbers of all messages, or of those to one address,
// newest first. It also says how many there are in all.
func (m *mailbox) newest(address string, skip, limit int) (numbers []int, total int) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	total, numberAt := len(m.delivered), func(i int) int { return i }
	if address != "" {
		own := m.byAddress[strings.ToLower(address)]
		total, numberAt = len(own), func(i int) int { return own[i] }
	}
	for i := total - 1 - skip; i >= 0 && len(numbers) < limit; i-- {
		numbers = append(numbers, numberAt(i))
	}
	return numbers, total
}

// message renders a message that is known to exist.
func (m *mailbox) message(number int) Message {
	m.mu.RLock()
	to := m.delivered[number]
	m.mu.RUnlock()
	return to.batch.render(to.address)
}

func (m *mailbox) render(numbers []int) []Message {
	messages := make([]Message, len(numbers))
	for i, number := range numbers {
		messages[i] = m.message(number)
	}
	return messages
}

// Calls returns every well-formed send, accepted or not, in the order in which
// they were decided.
func (s *Server) Calls() []Call {
	batches := s.mailbox.allBatches()
	calls := make([]Call, len(batches))
	for i, b := range batches {
		calls[i] = b.Call
	}
	return calls
}

// Messages renders every delivered message, oldest first. To count them,
// [Server.Delivered] and [Server.Copies] are far cheaper.
func (s *Server) Messages() []Message {
	messages := make([]Message, s.Delivered())
	for number := range messages {
		messages[number] = s.mailbox.message(number)
	}
	return messages
}

// MessagesTo renders the messages to one address, in any letter case.
func (s *Server) MessagesTo(address string) []Message {
	return s.mailbox.render(s.mailbox.numbersFor(address))
}

// Copies returns how many messages each lower-cased address got.
func (s *Server) Copies() map[string]int {
	s.mailbox.mu.RLock()
	defer s.mailbox.mu.RUnlock()
	copies := make(map[string]int, len(s.mailbox.byAddress))
	for address, numbers := range s.mailbox.byAddress {
		copies[address] = len(numbers)
	}
	return copies
}

// Delivered returns the number of messages, second copies included.
func (s *Server) Delivered() int { return s.Stats().Delivered }

// Stats sums up what was sent.
type Stats struct {
	// Calls counts well-formed sends, accepted or not.
	Calls int `json:"calls"`
	// Delivered counts messages.
	Delivered int `json:"delivered"`
	// Addresses counts distinct mailboxes, in any letter case.
	Addresses int `json:"addresses"`
	// Duplicates counts messages to a mailbox that already had one.
	Duplicates int `json:"duplicates"`
}

// Stats returns the totals so far, in constant time.
func (s *Server) Stats() Stats {
	m := &s.mailbox
	m.mu.RLock()
	defer m.mu.RUnlock()
	return Stats{
		Calls:      len(m.batches),
		Delivered:  len(m.delivered),
		Addresses:  len(m.byAddress),
		Duplicates: len(m.delivered) - len(m.byAddress),
	}
}
