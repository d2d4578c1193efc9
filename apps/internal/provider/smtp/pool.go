package smtp

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// A connection that has been idle for longer is not worth trying.
const longestIdle = 30 * time.Second

// pool bounds the connections of all calls together. One is opened only by whoever has a place and finds
// none idle, so there are never more than places. Places go in order of asking, so a single message does not wait for a campaign's whole call.
type pool struct {
	places *semaphore.Weighted
	now    func() time.Time

	mu     sync.Mutex
	idle   []*connection // the latest last
	calls  int
	closed bool
}

// enter waits for a place. It gives up after a quarter of ctx's time, since a message that begins late may be cut off and lost.
func (p *pool) enter(ctx context.Context) bool {
	if p.places.TryAcquire(1) {
		return true
	}
	if deadline, limited := ctx.Deadline(); limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/4)
		defer cancel()
	}
	return p.places.Acquire(ctx, 1) == nil
}

// enterAfresh is enter for one who needs a new connection. It ends an idle one, to keep within the bound.
func (p *pool) enterAfresh(ctx context.Context) bool {
	if !p.enter(ctx) {
		return false
	}
	if idle := p.takeIdle(); idle != nil {
		idle.drop()
	}
	return true
}

func (p *pool) leave() { p.places.Release(1) }

func (p *pool) beginCall() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls++
}

// endCall ends the connections after the last call, unless they are to be kept.
func (p *pool) endCall(keep bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.calls--; p.calls == 0 && !keep {
		p.dropIdle()
	}
}

func (p *pool) dropIdle() {
	closeAll(p.idle)
	p.idle = nil
}

func (p *pool) takeIdle() *connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(c *connection) bool {
		old := p.now().Sub(c.idleSince) > longestIdle
		if old {
			c.drop()
		}
		return old
	})
	if len(p.idle) == 0 {
		return nil
	}
	c := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return c
}

func (p *pool) putBack(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.idleSince = p.now()
	if c.broken || p.closed {
		c.drop()
	} else {
		p.idle = append(p.idle, c)
	}
}

// Close ends the idle connections now, and any other once its message has gone.
func (p *pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropIdle()
	p.closed = true
	return nil
}
