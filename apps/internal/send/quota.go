package send

import (
	"context"

	"github.com/drumbeat-mail/drumbeat/apps/internal/filter"
	"github.com/drumbeat-mail/drumbeat/apps/internal/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// takeQuota reports whether everyone in the call has their place. If not, those who have none are now skipped.
func (t *turn) takeQuota(ctx context.Context, s *screening, call provider.Call) (bool, error) {
	if t.Quota == nil {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, screeningTimeout)
	defer cancel()
	decisions, err := t.Quota.Take(ctx, s.batchOf(call.Recipients), call.ID)
	if decisions != nil {
		s.apply(append(decisions, make([]filter.Decision, len(s.recipients)-len(decisions))...), t.now())
	}
	return err == nil && decisions == nil, err
}

// giveQuotaBack is for those who certainly got nothing. results is nil when no call was made.
func (t *turn) giveQuotaBack(ctx context.Context, s *screening, call provider.Call, results []provider.Result) {
	if t.Quota == nil || results != nil && len(results) != len(call.Recipients) {
		return
	}
	var unsent []message.Recipient
	for i, r := range call.Recipients {
		if results == nil || !results[i].Verdict.MayBeAccepted() {
			unsent = append(unsent, r)
		}
	}
	if len(unsent) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), WrapUp)
	defer cancel()
	if err := t.Quota.GiveBack(ctx, s.batchOf(unsent), call.ID); err != nil {
		t.log.Warn("a message that did not go stays counted against the frequency cap", "error", err)
	}
}
