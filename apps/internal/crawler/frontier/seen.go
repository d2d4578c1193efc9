package frontier

import (
	"sync"

	"github.com/bits-and-blooms/bloom/v3"
)

const (
	// The filter takes 2.4 MB, and starts again once it has had this many keys.
	seenCapacity = 2_000_000
	seenErrors   = 0.01
)

// seenFilter is a Bloom filter of the URLs that this process has met. It only saves work: "maybe" is
// confirmed in the table, and "no" goes to an insert, which gives way to a row that another worker has made.
type seenFilter struct {
	mu    sync.Mutex
	bits  *bloom.BloomFilter
	added int
}

// meet reports whether the key may have been met before.
func (s *seenFilter) meet(key Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bits == nil || s.added >= seenCapacity {
		s.bits, s.added = bloom.NewWithEstimates(seenCapacity, seenErrors), 0
	}
	met := s.bits.TestAndAdd(key[:])
	if !met {
		s.added++
	}
	return met
}
