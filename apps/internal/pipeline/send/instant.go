package send

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/cache"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	// InstantRetry is the longest wait between two tries of a single message, or of its lane when that is held.
	InstantRetry = 10 * time.Second

	firstRetry = time.Second
	// A queue's message is used this many times, well short of being dead-lettered. The sweep then makes a new one.
	receiptsUsed = 4
)

// Instant sends one channel's single messages, outside any pace. Any number may run at once.
type Instant struct {
	// Sender lends its filters and its provider. Its ledger's RetryDelay is at most InstantRetry.
	*Sender
	// LogDelay is how long a call that got a 500 is given to show in the provider's log.
	LogDelay time.Duration

	templates cache.Memo[*template]
}

// Handle is the handler of the channel's instant queue.
func (in *Instant) Handle(ctx context.Context, delivery queue.Delivery) error {
	ticket, err := ledger.ParseTicket(delivery.Body)
	if err == nil && ticket.NotificationID == 0 {
		err = errors.New("the message names no single message")
	}
	if err != nil {
		return queue.RetryAfter(0, err)
	}
	for {
		n, err := in.Ledger.Notification(ctx, ticket.NotificationID)
		if errors.Is(err, ledger.ErrOvertaken) {
			return nil
		} else if err != nil {
			return err
		}
		if err := in.step(ctx, n, delivery); !errors.Is(err, errAgain) && !errors.Is(err, ledger.ErrOvertaken) {
			return err
		}
	}
}

func (in *Instant) step(ctx context.Context, n *ledger.Notification, delivery queue.Delivery) error {
	now := in.now()
	laneOpens := n.Lane.HeldUntil
	if n.Lane.Probing && n.Attempts > 0 {
		laneOpens = laneOpens.Add(firstRetry) // a message that has not failed is the better try
	}
	wait := max(n.NotBefore.Sub(now), laneOpens.Sub(now))
	switch {
	case !now.Before(n.ExpiresAt) || !n.MaySend:
		return nil // the sweep ends it
	case wait > 0 && wait <= InstantRetry+firstRetry && delivery.ReceiveCount < receiptsUsed:
		return queue.RetryAfter(wait, fmt.Errorf("single message %d is to be tried again", n.ID))
	case wait > 0:
		return in.Ledger.LeaveToSweep(ctx, n, now.Add(wait))
	case n.Call.ID != "":
		return again(in.resolveDoubt(ctx, n))
	}
	s, err := in.screen(ctx, n)
	var call provider.Call
	if err == nil && len(s.recipients) > 0 {
		call = s.newCall(1)
		call.Origin = provider.Origin{Template: n.Template, EventID: n.EventID, Topic: s.Topic}
		_, err = in.takeQuota(ctx, s, call)
	}
	switch {
	case audience.IsFault(err):
		return in.Ledger.MoveNotification(ctx, n, ledger.Move{State: ledger.Failed, Reason: err.Error(), Alert: true})
	case err != nil && ctx.Err() == nil:
		// The lane stays open, since another template may need less to be checked.
		in.Log.Warn("the recipient cannot be checked", "notification", n.ID, "error", err)
		return again(in.Ledger.MoveNotification(ctx, n, ledger.Move{State: ledger.Pending, Reason: err.Error(), NotBefore: now.Add(unreadableWait)}))
	case err != nil:
		return err
	case len(s.recipients) == 0:
		return in.Ledger.MoveNotification(ctx, n, ledger.Move{State: ledger.Skipped, Reason: s.skips.Reasons[0]})
	}
	return in.call(ctx, n, s, call)
}

func (in *Instant) call(ctx context.Context, n *ledger.Notification, s *screening, call provider.Call) error {
	var results []provider.Result
	defer func() { in.afterCall(ctx, s, call, results) }()
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < in.Timeout+WrapUp {
		return errors.New("the function's time-out leaves no time for a call")
	}
	callCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), in.Timeout)
	defer cancel()
	now := in.now()
	claimed, err := in.Ledger.ClaimNotification(callCtx, n, ledger.Call{ID: call.ID, Account: in.Provider.Account(), At: now}, in.claimDeadline(now))
	if errors.Is(err, ledger.ErrOvertaken) {
		return err
	}
	// After any other error the claim may stand, but no call is made, so it is undone.
	move := ledger.Move{State: ledger.Pending, Reason: n.LastError}
	if err == nil {
		results = in.Provider.Send(callCtx, call)
		move = in.moveFor(n, groupResults([]string{n.UserID}, results)[0].Result)
		in.Log.Info("called", "notification", n.ID, "call", call.ID, "outcome", move.State, "took", in.now().Sub(now))
	}
	recordErr := in.insist(ctx, func(ctx context.Context) error { return in.Ledger.MoveNotification(ctx, claimed, move) })
	if err != nil {
		return err
	} else if recordErr != nil || move.State != ledger.Pending {
		return recordErr
	}
	return errAgain
}

// moveFor is the table of answers for a single message, which is tried until it expires and so counts no attempts.
func (in *Instant) moveFor(n *ledger.Notification, result provider.Result) ledger.Move {
	now := in.now()
	// It takes two messages to hold the lane, since the trouble of one may be its recipient's alone.
	isNews := n.Attempts == 0
	m := ledger.Move{State: ledger.Pending, Reason: withoutData(result.Reason, n.Data), NotBefore: now.Add(min(firstRetry<<min(n.Attempts, 8), in.Ledger.RetryDelay))}
	switch result.Verdict {
	case provider.Accepted:
		return ledger.Move{State: ledger.Sent, Reason: ledger.ReasonAccepted}
	case provider.Later, provider.Untried:
	case provider.Unavailable:
		m.Fault = isNews
	case provider.Doubtful:
		m.Fault, m.InDoubt, m.NotBefore = isNews, true, now.Add(in.LogDelay)
	case provider.Throttled, provider.TooLarge:
		m.NotBefore, m.Hold = now, &ledger.Hold{Kind: ledger.HoldThrottled, Reason: m.Reason, Until: now.Add(cmp.Or(result.Wait, m.NotBefore.Sub(now)))}
	case provider.AccountFault:
		if m.Fault = isNews && !n.Lane.Suspect(); isNews && !m.Fault {
			m.Hold = &ledger.Hold{Kind: ledger.HoldAccount, Reason: m.Reason, Until: now.Add(in.Ledger.RetryDelay)}
		}
	case provider.CampaignFault:
		m.State, m.Alert = ledger.Failed, true
	case provider.Refused, provider.AddressRefused:
		m.State = ledger.Failed
	default:
		m.State, m.Fault = ledger.Unknown, true
	}
	return m
}

// withoutData is for a provider that quotes the message, since a reason outlives the data.
func withoutData(reason string, data map[string]string) string {
	const shortestSecret = 4
	values := slices.SortedFunc(maps.Values(data), func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		if len(value) >= shortestSecret {
			reason = strings.NewReplacer(value, "[data]", html.EscapeString(value), "[data]").Replace(reason)
		}
	}
	return reason
}

// resolveDoubt looks for the last call in the provider's log before another is made.
func (in *Instant) resolveDoubt(ctx context.Context, n *ledger.Notification) error {
	found, err := lookUp(ctx, in.Provider, n.Call, in.now(), in.Timeout)
	move := ledger.Move{State: ledger.Pending, Reason: n.LastError}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		move.State = ledger.Unknown
	case found:
		move.State, move.Reason = ledger.Sent, ledger.ReasonFoundInLog
	}
	return in.Ledger.MoveNotification(ctx, n, move)
}
