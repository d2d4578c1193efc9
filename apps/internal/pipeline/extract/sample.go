package extract

import "math/rand/v2"

// sampler draws a canary from people as they stream past, each with the same chance (Knuth's Algorithm S).
type sampler struct{ wanted, seen int64 }

// draw reports whether the next of all these people is in the sample.
func (s *sampler) draw(all int64) bool {
	left := all - s.seen
	s.seen++
	if s.wanted == 0 || rand.Int64N(max(left, 1)) >= s.wanted {
		return false
	}
	s.wanted--
	return true
}
