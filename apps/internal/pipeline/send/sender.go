// Package send takes batches from a lane's queue to its provider, and settles calls whose answer was lost.
package send

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/filter"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	// Turn is how long after taking a message a sender may still start a call for it.
	Turn = 90 * time.Second
	// WrapUp is the time that a sender keeps, after a call's time-out, to record what happened.
	WrapUp = 5 * time.Second

	// A lane whose blocklist or contacts cannot be read looks again this often.
	unreadableWait = 2 * time.Second
)

// Sender works through one lane's messages. Any number may run at once, in any processes.
type Sender struct {
	Ledger   *ledger.Ledger
	Audience *audience.Source
	Consent  *consent.Store
	// Links is nil when the gateway has no address.
	Links   *consent.Links
	Filters []filter.Filter
	// Quota, if set, is also among the Filters.
	Quota    filter.Quota
	Provider provider.Provider
	Pace     pace.Pace
	// Timeout bounds one call.
	Timeout time.Duration
	// Patience is how long a batch that needs several calls may keep the lane waiting for its campaign's own pace.
	Patience time.Duration
	// Next, if set, lets a batch be read during the call before it.
	Next NextFunc
	Log  *slog.Logger

	campaigns campaignCache
	ahead     aheadByID
	// How long the last batch took to read and filter, and the last call to claim, make and record.
	screeningTook, callTook atomic.Int64
}

// turn is the work on one delivery of one message.
type turn struct {
	*Sender
	delivery queue.Delivery
	ticket   ledger.Ticket
	log      *slog.Logger
	began    time.Time
	// progressed means that a call has closed some of the batch.
	progressed bool
	// conditionsFailed means that the last screening failed on the campaign's own conditions.
	conditionsFailed bool
	screened         *screening
}

// errAgain has the batch read again, and the turn go on.
var errAgain = errors.New("go round again")

// Handle is the lane's handler. Cancelling ctx ends any wait, but not a call in flight.
func (s *Sender) Handle(ctx context.Context, delivery queue.Delivery) error {
	t := &turn{Sender: s, delivery: delivery, began: s.now()}
	var err error
	if reading := s.ahead.take(delivery.ID); reading != nil {
		t.ticket, t.screened = reading.ticket, reading.screened
		t.screened.keeps = min(t.screened.keeps, aheadFactor*t.screened.took)
	} else if t.ticket, err = parseBatchTicket(delivery); err != nil {
		return queue.RetryAfter(0, err)
	}
	t.log = s.Log.With("run", t.ticket.RunID, "batch", t.ticket.BatchID)
	for {
		b, err := s.Ledger.Batch(ctx, t.ticket)
		if errors.Is(err, ledger.ErrOvertaken) {
			t.log.Debug("dropped a stale message")
			return nil
		} else if err != nil {
			return err
		}
		if err := t.step(ctx, b); !errors.Is(err, errAgain) && !errors.Is(err, ledger.ErrOvertaken) {
			return err
		}
	}
}

func parseBatchTicket(delivery queue.Delivery) (ledger.Ticket, error) {
	ticket, err := ledger.ParseTicket(delivery.Body)
	if err == nil && ticket.BatchID == 0 {
		err = errors.New("the message names no batch")
	}
	return ticket, err
}

func (s *Sender) now() time.Time { return s.Ledger.Clock.Now() }

// step does the one thing that the batch needs next.
func (t *turn) step(ctx context.Context, b *ledger.Batch) error {
	now := t.now()
	inDoubt := b.Call.ID != ""
	_, paceErr := b.Pace()
	switch {
	case b.State == ledger.Failed:
		// Handing the message back at once is the quickest way to the dead-letter queue.
		return queue.RetryAfter(0, fmt.Errorf("batch %d failed: %s", b.ID, b.LastError))
	case b.State != ledger.Queued:
		return nil
	case !b.MaySend:
		return t.giveBack(ctx, b, "the run is not sending")
	case paceErr != nil:
		return again(t.Ledger.PauseForFault(ctx, b, "pace: "+paceErr.Error()))
	case b.Attempts >= t.Ledger.MaxAttempts && !inDoubt:
		t.log.Error("batch failed", "attempts", b.Attempts, "error", b.LastError)
		return again(t.Ledger.Fail(ctx, b))
	case b.Lane.Probing && b.Lane.HeldUntil.After(now):
		return t.giveBack(ctx, b, "the lane is held")
	case b.NotBefore.After(now) && t.progressed:
		// Its attempts have begun anew, so it needs a new message, with all its receipts to come.
		return t.giveBack(ctx, b, "the rest is to be retried")
	case b.NotBefore.After(now):
		return queue.RetryAfter(b.NotBefore.Sub(now), fmt.Errorf("batch %d is to be retried: %s", b.ID, b.LastError))
	case t.progressed && b.RunReadyAt().After(t.began.Add(t.Patience)) && b.RunReadyAt().After(b.Lane.ReadyAt()):
		return t.giveBack(ctx, b, "the campaign's own pace leaves the lane to others")
	case !t.hasTime(ctx, b.ReadyAt()):
		return t.giveBack(ctx, b, "no time for another call")
	case inDoubt:
		return t.resolveDoubt(ctx, b)
	}
	if others, err := t.keepsOthersWaiting(ctx, b); err != nil {
		return err
	} else if others {
		return t.giveBack(ctx, b, "its domain's pace leaves the lane to others")
	}
	if wait := b.ReadyAt().Sub(now) - t.lead(); wait > 0 {
		return again(t.Ledger.Clock.Sleep(ctx, wait))
	}
	return t.screenAndCall(ctx, b)
}

func again(err error) error {
	if err != nil {
		return err
	}
	return errAgain
}

// hasTime reports whether a call that starts no sooner than readyAt fits in the turn and in a Lambda's life.
func (t *turn) hasTime(ctx context.Context, readyAt time.Time) bool {
	now := t.now()
	wait := max(readyAt.Sub(now), 0)
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < wait+t.Timeout+WrapUp {
		return false
	}
	return !now.Add(wait).After(t.began.Add(Turn))
}

// lead is how long before its call a batch is read: late enough to be fresh, and early enough to keep the pace.
func (s *Sender) lead() time.Duration {
	return 250*time.Millisecond + 2*time.Duration(s.screeningTook.Load())
}

func (t *turn) giveBack(ctx context.Context, b *ledger.Batch, why string) error {
	t.log.Debug("returned to the ledger", "why", why)
	return t.Ledger.GiveBack(ctx, b.Run.Lane, t.ticket)
}

func (t *turn) screenAndCall(ctx context.Context, b *ledger.Batch) error {
	s, err := t.screen(ctx, b)
	if err != nil && !audience.IsFault(err) && t.passesWithoutConditions(ctx, b) {
		// Once may be a fault of the database that has just ended.
		if t.conditionsFailed = !t.conditionsFailed; t.conditionsFailed {
			return errAgain
		}
		err = audience.Fault(fmt.Sprintf("its only_if or once_per failed twice, or took over %v, while the contacts alone can be read; "+
			"index what only_if looks up: %v", screeningTimeout, err))
	}
	t.conditionsFailed = false
	switch {
	case audience.IsFault(err):
		t.log.Warn("run paused", "error", err)
		return again(t.Ledger.PauseForFault(ctx, b, err.Error()))
	case err != nil:
		return t.holdUnreadable(ctx, b, err)
	}
	waiting := s.waiting
	if len(waiting) == 0 {
		if waiting, err = t.beyondDomainPaces(ctx, b, s); err != nil {
			return err
		}
	}
	if len(s.recipients) == 0 || len(waiting) > 0 {
		return again(t.Ledger.SetAside(ctx, b, s.skips, waiting))
	}
	return t.callWhenReady(ctx, b, s)
}

// holdUnreadable is how a filter fails closed.
func (t *turn) holdUnreadable(ctx context.Context, b *ledger.Batch, err error) error {
	if ctx.Err() != nil {
		return err
	}
	t.log.Warn("lane held", "error", err)
	return again(t.Ledger.Hold(ctx, b.Run.Lane, ledger.Hold{Kind: ledger.HoldUnreadable, Reason: err.Error(), Until: t.now().Add(unreadableWait)}))
}
