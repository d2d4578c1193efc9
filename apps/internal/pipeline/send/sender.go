package send

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/policy"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/screen"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/cache"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

// CallWithin is how long after receiving a ticket a sender may still start a call for it.
const CallWithin = 90 * time.Second

// Sender works through one lane's batches.
type Sender struct {
	Caller
	Pace        pace.Pace
	DomainPaces pace.Domains
	// OwnPaceWait is how long a batch that needs several calls may keep the lane waiting for its campaign's own pace.
	OwnPaceWait time.Duration
	// Peek, if set, returns the queue's next message, so that its batch can be screened during the call before it.
	Peek func() queue.Delivery

	prefetched atomic.Pointer[prefetch]
	contents   cache.Cache[runRevision, *screen.Content]
	// These are the time.Duration of the last screening, and of the last call with its claim and record.
	screeningTook, callTook atomic.Int64
}

// job is the work on one delivery of a ticket.
type job struct {
	*Sender
	ticket ledger.Ticket
	log    *slog.Logger
	began  time.Time
	// progressed means that a call has closed some of the batch.
	progressed bool
	// closed means that nobody is left in it.
	closed   bool
	screened screening
}

// Handle is the lane's handler. Cancelling ctx ends any wait, but not a call in flight.
func (s *Sender) Handle(ctx context.Context, delivery queue.Delivery) error {
	j := &job{Sender: s, began: s.Clock.Now()}
	if p := s.prefetched.Swap(nil); p != nil && p.deliveryID == delivery.ID {
		j.ticket, j.screened = p.wait()
	}
	var err error
	if j.ticket.BatchID == 0 {
		j.ticket, err = ledger.ParseTicket(delivery.Body)
	}
	if err != nil || j.ticket.BatchID == 0 {
		return queue.RetryAfter(0, cmp.Or(err, errors.New("the message names no batch")))
	}
	j.log = s.Log.With("run", j.ticket.RunID, "batch", j.ticket.BatchID)
	for !j.closed {
		b, err := s.Ledger.Batches.Read(ctx, j.ticket)
		if err != nil {
			return ledger.UnlessStale(err)
		}
		step, err := j.next(ctx, b)
		if err != nil {
			return err
		}
		switch step.Action {
		case policy.Drop:
			return nil
		case policy.Redeliver:
			return queue.RetryAfter(step.Wait, errors.New(step.Why))
		case policy.GiveBack:
			j.log.Debug("returned to the ledger", "why", step.Why)
			return s.Ledger.Batches.GiveBack(ctx, b.Run.Lane, j.ticket)
		case policy.PauseRun:
			err = s.Ledger.Runs.PauseForFault(ctx, b, step.Why)
		case policy.Fail:
			j.log.Error("batch failed", "attempts", b.Attempts, "error", b.LastError)
			err = s.Ledger.Batches.Fail(ctx, b)
		case policy.LookUp:
			err = j.lookUp(ctx, b)
		case policy.Sleep:
			err = s.Clock.Sleep(ctx, step.Wait)
		case policy.Call:
			err = j.screenAndCall(ctx, b)
		}
		if ledger.UnlessStale(err) != nil {
			return err
		}
	}
	return nil
}

// next gathers the facts that policy.Next decides by.
func (j *job) next(ctx context.Context, b *ledger.Batch) (policy.Step, error) {
	s := j.situation(ctx)
	if s.WaitsForDomain(b) {
		queued, err := j.Ledger.Batches.QueuedBeside(ctx, b)
		if err != nil {
			return policy.Step{}, err
		}
		s.OthersQueued = slices.Contains(queued, "")
	}
	return policy.Next(b, s, j.Limits), nil
}

func (j *job) situation(ctx context.Context) policy.Situation {
	now := j.Clock.Now()
	return policy.Situation{
		Now: now, LatestCall: now.Add(j.timeToStart(ctx, j.began.Add(CallWithin).Sub(now))),
		WaitsUntil: j.began.Add(j.OwnPaceWait), Lead: j.lead(), Progressed: j.progressed,
	}
}

// lead is how long before its call a batch is screened: late enough to be fresh, and early enough to keep the pace.
func (s *Sender) lead() time.Duration {
	return 250*time.Millisecond + 2*time.Duration(s.screeningTook.Load())
}

func (j *job) lookUp(ctx context.Context, b *ledger.Batch) error {
	state, reason, err := j.confirmCall(ctx, j.log, b.Call, b.LastError)
	if err != nil {
		return err
	}
	answer := ledger.Answer{Suspects: b.Suspects}
	if state != ledger.Pending {
		answer.Closed = []ledger.Part{{UserIDs: b.Claimed(), State: state, Reason: reason}}
	}
	return j.record(ctx, b, answer)
}

func (j *job) record(ctx context.Context, b *ledger.Batch, answer ledger.Answer) error {
	j.progressed = j.progressed || slices.ContainsFunc(answer.Closed, func(p ledger.Part) bool { return p.State != ledger.Waiting || !answer.Retry })
	return j.recordWithRetries(ctx, func(ctx context.Context) error {
		open, err := j.Ledger.Batches.Record(ctx, b, answer)
		j.closed = err == nil && !open
		return err
	})
}
