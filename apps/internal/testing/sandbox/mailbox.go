package sandbox

import (
	"slices"
	"strings"
	"sync"
)

// A mailbox keeps calls and their deliveries. Its lists only grow, so a reader needs no copy.
type mailbox struct {
	mu         sync.RWMutex
	batches    []*batch
	deliveries []delivery
	byAddress  map[string][]delivery // by lower-cased address
}

// A delivery is one message, which is rendered from its call when someone asks.
type delivery struct {
	recipient

	// Number is its place among all deliveries.
	Number int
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
		key, d := strings.ToLower(address), delivery{recipient{b, address}, len(m.deliveries)}
		m.deliveries, m.byAddress[key] = append(m.deliveries, d), append(m.byAddress[key], d)
	}
}

func (m *mailbox) allBatches() []*batch {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Clip(m.batches)
}

// to returns the deliveries to an address, or all if it is empty, oldest first.
func (m *mailbox) to(address string) []delivery {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if address == "" {
		return slices.Clip(m.deliveries)
	}
	return slices.Clip(m.byAddress[strings.ToLower(address)])
}

func render(deliveries []delivery) []Message {
	messages := make([]Message, len(deliveries))
	for i, d := range deliveries {
		messages[i] = d.Message()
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
func (s *Server) Messages() []Message { return render(s.mailbox.to("")) }

// MessagesTo renders the messages to one address, in any letter case.
func (s *Server) MessagesTo(address string) []Message { return render(s.mailbox.to(address)) }

// Copies returns how many messages each lower-cased address got.
func (s *Server) Copies() map[string]int {
	s.mailbox.mu.RLock()
	defer s.mailbox.mu.RUnlock()
	copies := make(map[string]int, len(s.mailbox.byAddress))
	for address, deliveries := range s.mailbox.byAddress {
		copies[address] = len(deliveries)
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
		Delivered:  len(m.deliveries),
		Addresses:  len(m.byAddress),
		Duplicates: len(m.deliveries) - len(m.byAddress),
	}
}
