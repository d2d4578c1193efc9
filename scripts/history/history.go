// Package history keeps what a stand-in server has seen, for a test or a script to read meanwhile.
package history

import (
	"slices"
	"sync"
)

// A List only grows, and is safe for concurrent use. The zero List is empty.
type List[T any] struct {
	mu    sync.Mutex
	items []T
}

// Add appends items.
func (l *List[T]) Add(items ...T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, items...)
}

// All returns a copy of the items, oldest first.
func (l *List[T]) All() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}

// Where is like [List.All], for the items that match.
func (l *List[T]) Where(matches func(T) bool) []T {
	return slices.DeleteFunc(l.All(), func(item T) bool { return !matches(item) })
}
