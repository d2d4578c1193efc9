package main

import (
	"bytes"
	"fmt"
	"time"
)

// expectSingles keeps single messages apart from the calls, until the next expect.
func (s *sink) expectSingles() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.singles = map[int][]time.Time{}
}

// takeSingle reports whether the form that was last read is a single message, and notes its arrival if so.
func (s *sink) takeSingle(arrived time.Time) bool {
	if s.singles == nil || !bytes.Contains(s.form.Bytes(), []byte(singleSubject)) {
		return false
	}
	_, to, _ := bytes.Cut(s.form.Bytes(), []byte(`name="to"`))
	n := numberOf(to)
	s.singles[n] = append(s.singles[n], arrived)
	return true
}

// singleDelays gives the time from due to arrival for the people numbered from 1, unless they did not get exactly one each.
func (s *sink) singleDelays(due []time.Time) (delays []time.Duration, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, at := range due {
		arrivals := s.singles[i+1]
		if len(arrivals) != 1 {
			return nil, fmt.Errorf("single message %d arrived %d times", i+1, len(arrivals))
		}
		delays = append(delays, arrivals[0].Sub(at))
	}
	if strangers := len(s.singles) - len(due); strangers > 0 {
		return nil, fmt.Errorf("%d people got a single message that nobody asked for", strangers)
	}
	return delays, nil
}
