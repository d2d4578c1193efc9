package serve

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// While there is no work, serve rests: it asks one question once a second, and does each chore once a minute, as on AWS.
// So an idle Drumbeat costs the user's database little, and whatever the question leaves out is still done.
const (
	askEvery     = time.Second
	restingEvery = time.Minute
)

// rest knows whether the last look found no work. Its zero value is awake.
type rest struct{ resting atomic.Bool }

// skips reports whether a chore that last began so long ago leaves out a tick.
func (r *rest) skips(since time.Duration) bool { return r.resting.Load() && since < restingEvery }

// note takes the answer to a look, and reports whether it ends a rest. A look that fails ends one, so that the chores meet the fault too.
func (r *rest) note(hasWork bool, err error) (woke bool) {
	awake := hasWork || err != nil
	return r.resting.Swap(!awake) && awake
}

// hasBatches reports whether a lane's queue holds a ticket, which spares asking the database for work.
func (s *server) hasBatches() bool {
	return slices.ContainsFunc(s.Channels(), func(channel string) bool { return s.queues[channel].Len() > 0 })
}

// lookForWork wakes every chore when a rest ends.
func (s *server) lookForWork(ctx context.Context) (err error) {
	hasWork := s.hasBatches()
	if !hasWork {
		hasWork, err = s.HasWork(ctx, s.steps)
	}
	if s.rest.note(hasWork, err) {
		for _, early := range s.signals {
			early.send()
		}
	}
	return err
}
