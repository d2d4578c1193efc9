package fetch

import (
	"context"
	"io"
	"sync/atomic"
	"time"
)

const (
	dripGrace         = 5 * time.Second
	leastBytesASecond = 1000
	betweenDripLooks  = 500 * time.Millisecond
)

var errDrip = &Failure{Trap, "the body arrives too slowly: under 1 KB a second"}

// dripWatch reads a body, and ends the request once its average pace is too low.
type dripWatch struct {
	body     io.Reader
	now      func() time.Time
	abort    context.CancelCauseFunc
	began    time.Time
	received atomic.Int64
	stopped  chan struct{}
}

func (c *Client) watchForDrip(body io.Reader, abort context.CancelCauseFunc) *dripWatch {
	w := &dripWatch{body: body, now: c.now, abort: abort, began: c.now(), stopped: make(chan struct{})}
	go w.watchSilence(c.betweenDripLooks)
	return w
}

func (w *dripWatch) Read(p []byte) (int, error) {
	n, err := w.body.Read(p)
	w.received.Add(int64(n))
	if err == nil && w.drips() {
		return n, errDrip
	}
	return n, err
}

// watchSilence catches a body that sends nothing, when Read does not return to judge it.
func (w *dripWatch) watchSilence(every time.Duration) {
	for looks := time.Tick(every); ; {
		select {
		case <-w.stopped:
			return
		case <-looks:
			if w.drips() {
				w.abort(errDrip)
				return
			}
		}
	}
}

func (w *dripWatch) drips() bool {
	elapsed := w.now().Sub(w.began)
	return elapsed >= dripGrace && float64(w.received.Load()) < leastBytesASecond*elapsed.Seconds()
}

func (w *dripWatch) stop() { close(w.stopped) }
