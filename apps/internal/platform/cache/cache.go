// Package cache remembers for a moment what is slow to look up.
package cache

import (
	"sync"
	"time"
)

// Beyond this many, all are forgotten at once.
const mostKept = 1000

// Memo holds values by name. The zero value is ready, and may be used concurrently.
type Memo[V any] struct {
	mu      sync.Mutex
	entries map[string]entry[V]
}

type entry[V any] struct {
	value    V
	loadedAt time.Time
}

// Get returns a value that began to load less than life before now, or else loads it. An error is not remembered.
func (m *Memo[V]) Get(name string, now time.Time, life time.Duration, load func() (V, error)) (V, error) {
	m.mu.Lock()
	kept, found := m.entries[name]
	m.mu.Unlock()
	if found && now.Sub(kept.loadedAt) < life {
		return kept.value, nil
	}
	value, err := load()
	if err != nil {
		return value, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil || len(m.entries) >= mostKept {
		m.entries = map[string]entry[V]{}
	}
	m.entries[name] = entry[V]{value, now}
	return value, nil
}
