package frontier

import "github.com/bits-and-blooms/bloom/v3"

// FillFilter has the Bloom filter answer "maybe" to everything.
func (f *Frontier) FillFilter() {
	f.seen.bits = bloom.New(1, 1).AddString("anything")
}
