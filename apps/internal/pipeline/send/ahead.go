package send

import (
	"context"
	"sync"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

const (
	// The next batch is read during a call only while a call lasts less than this
	// many readings, and its reading is used only while it is younger than that.
	aheadFactor = 8
	// A smaller batch is mostly round trips, which reading ahead does not save.
	smallestAhead = 500
	// Readings whose message never came are dropped beyond this many.
	mostAhead = 128
)

// ahead is a message that was read before its turn.
type ahead struct {
	done   chan struct{}
	ticket ledger.Ticket
	// screened is nil if it could not be read. Its own turn then finds out why.
	screened *screening
}

// aheadByID holds them by message ID.
type aheadByID struct {
	mu  sync.Mutex
	all map[string]*ahead
}

func (a *aheadByID) put(id string, reading *ahead) (isNew bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.all[id] != nil {
		return false
	}
	if a.all == nil || len(a.all) >= mostAhead {
		a.all = map[string]*ahead{}
	}
	a.all[id] = reading
	return true
}

// take waits for the reading of a message, and returns nil if there is none to use.
func (a *aheadByID) take(id string) *ahead {
	a.mu.Lock()
	reading := a.all[id]
	delete(a.all, id)
	a.mu.Unlock()
	if reading == nil {
		return nil
	}
	if <-reading.done; reading.screened == nil {
		return nil
	}
	return reading
}

// readAhead screens the next batch of the run beside a call, if that is what the lane would otherwise wait for.
func (t *turn) readAhead(ctx context.Context, c *campaign, size int, paceCost time.Duration) {
	if t.Next == nil || size < smallestAhead || max(paceCost, time.Duration(t.callTook.Load())) >= aheadFactor*time.Duration(t.screeningTook.Load()) {
		return
	}
	next, ok := t.Next(t.delivery)
	reading := &ahead{done: make(chan struct{})}
	if !ok || !t.ahead.put(next.ID, reading) {
		return
	}
	go func() {
		defer close(reading.done)
		var err error
		if reading.ticket, err = parseBatchTicket(next); err == nil && reading.ticket.RunID == t.ticket.RunID {
			reading.screened, _ = t.screenInTime(ctx, c, reading.ticket.UserIDs)
		}
	}()
}

// NextFunc returns the message that follows a delivery in its group, without receiving it.
type NextFunc func(queue.Delivery) (next queue.Delivery, ok bool)
