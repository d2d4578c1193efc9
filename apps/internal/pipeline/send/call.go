package send

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	// An answer is held this long for a database that is restarting. After that the provider's log must tell.
	recordFor   = 5 * time.Minute
	recordEvery = 250 * time.Millisecond
)

// callWhenReady makes a call to as many of the recipients as one may carry.
func (t *turn) callWhenReady(ctx context.Context, b *ledger.Batch, s *screening) error {
	if b.Lane.Probing && b.Suspects == 0 {
		s, t.screened = s.oneOf(t.now()), nil
	}
	own, _ := b.Pace() // step has checked it
	size := min(s.sameLanguage(), t.Provider.CallLimit(), t.Pace.CallLimit(), own.CallLimit(), b.Lane.CallLimit(t.now()))
	if b.Suspects > 0 {
		size = min(size, (b.Suspects+1)/2)
	}
	call := s.newCall(size)
	// Before the wait, so that it costs the pace nothing.
	if taken, err := t.takeQuota(ctx, s, call); err != nil {
		return t.holdUnreadable(ctx, b, err)
	} else if !taken {
		return errAgain
	}
	var results []provider.Result
	defer func() { t.afterCall(ctx, s, call, results) }()
	if err := t.Ledger.Clock.Sleep(ctx, b.ReadyAt().Sub(t.now())); err != nil {
		return err
	}
	if !t.hasTime(ctx, time.Time{}) {
		return errAgain
	}
	return t.claimAnd(ctx, b, s, call, func(ctx context.Context) []provider.Result {
		results = t.Provider.Send(ctx, call)
		return results
	})
}

// claimAnd claims the call's recipients, has send make it, and records the answer.
func (t *turn) claimAnd(ctx context.Context, b *ledger.Batch, s *screening, call provider.Call, send func(context.Context) []provider.Result) error {
	now, size := t.now(), len(call.Recipients)
	own, _ := b.Pace()
	userIDs := make([]string, size)
	for i, r := range call.Recipients {
		userIDs[i] = r.UserID
	}

	defer func() { t.callTook.Store(int64(t.now().Sub(now))) }()

	// From here a shutdown waits. The time-out starts before the claim, so no call outlives the claim's deadline.
	callCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.Timeout)
	defer cancel()
	cost := t.Pace.Cost(size)
	slowerCost := max(cost, own.Cost(size))
	claimed, err := t.Ledger.Claim(callCtx, b, ledger.Claim{
		Call:    ledger.Call{ID: call.ID, Account: t.Provider.Account(), At: now},
		UserIDs: userIDs, Skips: s.skips, Cost: cost, Domains: t.countByDomain(call.Recipients),
		Deadline: t.claimDeadline(now),
	})
	if errors.Is(err, ledger.ErrOvertaken) {
		return err
	}
	if err == nil {
		err = t.keepPace(callCtx, claimed, cost, slowerCost)
	}
	if err != nil {
		// The claim may stand, but no call was made, so these people need not become unknown.
		_, _ = t.record(ctx, claimed, ledger.Answer{Suspects: b.Suspects}) // failing that, the sweep is as safe
		return err
	}

	if size == len(s.recipients) {
		t.readAhead(ctx, s.campaign, size, slowerCost)
	}
	answer := t.interpret(b, userIDs, send(callCtx))
	if answer.Reason == "" {
		t.log.Info("accepted", "call", call.ID, "recipients", size, "took", t.now().Sub(now))
	} else {
		t.log.Warn("not accepted", "call", call.ID, "recipients", size, "error", answer.Reason)
	}
	return t.conclude(ctx, claimed, answer)
}

// claimDeadline is when a call that is claimed now, and has not been answered, counts as lost.
func (s *Sender) claimDeadline(now time.Time) time.Time {
	return now.Add(s.Timeout + min(s.Timeout/2+time.Second, 2*WrapUp))
}

// keepPace deals with a claim that was slow to commit: the pace counts from the call's real start.
func (t *turn) keepPace(ctx context.Context, claimed *ledger.Batch, laneCost, cost time.Duration) error {
	late := t.now().Sub(claimed.Call.At)
	if late >= t.Timeout {
		return errors.New("claiming the batch used up DRUMBEAT_SEND_TIMEOUT")
	}
	if tolerance := max(cost/100, 5*time.Millisecond); cost > 0 && late > tolerance {
		return t.Ledger.Postpone(ctx, claimed, laneCost, late-tolerance/2)
	}
	return nil
}

func (t *turn) conclude(ctx context.Context, b *ledger.Batch, answer ledger.Answer) error {
	t.progressed = t.progressed || slices.ContainsFunc(answer.Closed, func(p ledger.Part) bool { return p.State != ledger.Waiting || !answer.Retry })
	open, err := t.record(ctx, b, answer)
	if err == nil && open {
		return errAgain
	}
	return err
}

func (t *turn) record(ctx context.Context, b *ledger.Batch, answer ledger.Answer) (open bool, err error) {
	err = t.insist(ctx, func(ctx context.Context) (err error) {
		open, err = t.Ledger.Record(ctx, b, answer)
		return err
	})
	return open, err
}

// insist stores an answer that only this process knows. Once ctx has ended it has WrapUp left.
func (s *Sender) insist(ctx context.Context, store func(context.Context) error) error {
	giveUp := s.now().Add(recordFor)
	for {
		tryCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), WrapUp)
		err := store(tryCtx)
		cancel()
		if soon := s.now().Add(WrapUp); ctx.Err() != nil && soon.Before(giveUp) {
			giveUp = soon
		}
		if err == nil || errors.Is(err, ledger.ErrOvertaken) || s.now().After(giveUp) ||
			s.Ledger.Clock.Sleep(context.WithoutCancel(ctx), recordEvery) != nil {
			return err
		}
	}
}

// resolveDoubt looks for the last call in the provider's log before another is made.
func (t *turn) resolveDoubt(ctx context.Context, b *ledger.Batch) error {
	found, err := lookUp(ctx, t.Provider, b.Call, t.now(), t.Timeout)
	answer := ledger.Answer{Suspects: b.Suspects}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		t.log.Warn("cannot check the call before a retry", "call", b.Call.ID, "error", err)
		answer.Closed = []ledger.Part{{UserIDs: b.Claimed(), State: ledger.Unknown, Reason: b.LastError}}
	case found:
		t.log.Info("found in the log", "call", b.Call.ID)
		answer.Closed = []ledger.Part{{UserIDs: b.Claimed(), State: ledger.Sent, Reason: ledger.ReasonFoundInLog}}
	}
	return t.conclude(ctx, b, answer)
}
