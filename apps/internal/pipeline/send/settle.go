package send

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// lookUp asks the provider's log about a call. Its error wraps ErrLogClosed when asking again cannot help.
func lookUp(ctx context.Context, p provider.Provider, call ledger.Call, now time.Time, timeout time.Duration) (bool, error) {
	log, ok := p.(provider.Log)
	if !ok {
		return false, fmt.Errorf("%w: this provider has none", provider.ErrLogClosed)
	}
	if call.Account != p.Account() {
		return false, fmt.Errorf("%w: the call went to %s, and the provider is now %s", provider.ErrLogClosed, call.Account, p.Account())
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found, err := log.Find(ctx, call.ID, call.At)
	if !found && now.Sub(call.At) > log.Retention() {
		return false, fmt.Errorf("%w: the call is older than the log is sure to keep", provider.ErrLogClosed)
	}
	return found, err
}

// Settler finds out what became of one channel's unknown batches and single messages.
type Settler struct {
	Ledger *ledger.Ledger
	Lane   string
	// Provider may be nil if it has no log.
	Provider provider.Provider
	// Settle is how long a call may take to show in the log.
	Settle time.Duration
	// Timeout bounds one call, and one look-up.
	Timeout time.Duration
	Log     *slog.Logger
}

// SettleDue looks for each call that is due a look.
func (s *Settler) SettleDue(ctx context.Context) error {
	return errors.Join(s.settleEach(ctx, s.Ledger.NextUnsettled), s.settleEach(ctx, s.Ledger.NextUnsettledNotification))
}

func (s *Settler) settleEach(ctx context.Context, next func(context.Context, string, time.Time, time.Time) (ledger.Unsettled, bool, error)) error {
	began := s.Ledger.Clock.Now()
	interval := min(max(s.Settle/10, 500*time.Millisecond), time.Minute)
	for {
		u, ok, err := next(ctx, s.Lane, began, s.Ledger.Clock.Now().Add(interval))
		if err != nil || !ok {
			return err
		}
		settlement, err := s.judge(ctx, u)
		if err != nil {
			return err
		}
		if settlement == nil {
			continue
		}
		if err := s.Ledger.Settle(ctx, u, *settlement); err != nil {
			return err
		}
		s.Log.Info("settled", "run", u.Run.ID, "batch", u.BatchID, "notification", u.NotificationID, "as", settlement.State, "unproven", settlement.Unproven)
	}
}

// judge returns nil while it is too early to say.
func (s *Settler) judge(ctx context.Context, u ledger.Unsettled) (*ledger.Settlement, error) {
	now := s.Ledger.Clock.Now()
	// The provider took the call, if at all, by the time that it timed out or was seen to be lost.
	takenBy := u.Call.At.Add(s.Timeout)
	if u.Since.Before(takenBy) {
		takenBy = u.Since
	}
	found, obstacle := lookUp(ctx, s.Provider, u.Call, now, s.Timeout)
	switch {
	case found:
		return &ledger.Settlement{State: ledger.Sent, Reason: ledger.ReasonFoundInLog}, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case now.Before(takenBy.Add(s.Settle)):
		if _, hasLog := s.Provider.(provider.Log); hasLog && obstacle != nil {
			s.Log.Warn("cannot look the call up", "run", u.Run.ID, "batch", u.BatchID, "error", obstacle)
		}
		return nil, nil
	case obstacle != nil && !errors.Is(obstacle, provider.ErrLogClosed) && u.LaneProbing:
		return nil, nil // the log is down with the rest of the provider, and is awaited for as long as it keeps the call
	}
	if obstacle == nil {
		// Absence proves something only in a log that is seen to work.
		oldest := now.Add(-s.Provider.(provider.Log).Retention())
		witness, ok, err := s.Ledger.Witness(ctx, u.Call, oldest)
		if err != nil {
			return nil, err
		}
		if obstacle = s.hear(ctx, witness, ok); obstacle == nil {
			return &ledger.Settlement{State: ledger.Waiting}, nil
		}
		if !ok && u.MoreToSend || ok && now.Before(witness.At.Add(s.Settle)) {
			return nil, nil // a witness is yet to be made, or to be logged
		}
	}
	// A provider that is down, or has just come back, gets time to have its log back too.
	passing := !errors.Is(obstacle, provider.ErrLogClosed)
	if passing && (u.LaneProbing && u.MoreToSend || now.Before(u.LaneOpenedAt.Add(s.Settle)) || now.Before(takenBy.Add(2*s.Settle))) {
		return nil, nil
	}
	return s.byPolicy(u, obstacle), ctx.Err()
}

// hear returns nil if the log has the witness, and otherwise why the log cannot be believed.
func (s *Settler) hear(ctx context.Context, witness ledger.Call, exists bool) error {
	if !exists {
		return errors.New("the call is not in it, but there is no accepted call to test the log with")
	}
	found, err := lookUp(ctx, s.Provider, witness, s.Ledger.Clock.Now(), s.Timeout)
	if err == nil && !found {
		return errors.New("the call is not in it, but nor is one that is known to have been accepted")
	}
	return err
}

func (s *Settler) byPolicy(u ledger.Unsettled, obstacle error) *ledger.Settlement {
	settlement := &ledger.Settlement{State: ledger.Unknown, Unproven: obstacle.Error()}
	switch {
	case u.OnUnknown == ledger.OnUnknownAssumeSent:
		settlement.State, settlement.Reason = ledger.Sent, ledger.ReasonAssumed
	case u.OnUnknown == ledger.OnUnknownResend && u.Attempts < s.Ledger.MaxAttempts:
		settlement.State = ledger.Waiting
	}
	return settlement
}
