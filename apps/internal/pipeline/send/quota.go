package send

import (
	"context"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/filter"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// takeQuota reports whether everyone in the call has their place. If not, those who have none are now skipped.
func (s *Sender) takeQuota(ctx context.Context, screened *screening, call provider.Call) (bool, error) {
	if s.Quota == nil {
		return true, nil
	}
	takeCtx, cancel := context.WithTimeout(ctx, screeningTimeout)
	defer cancel()
	decisions, err := s.Quota.Take(takeCtx, screened.batchOf(call.Recipients), call.ID)
	if err != nil {
		s.giveQuotaBack(ctx, screened, call, nil) // only the answer may have been lost
	} else if decisions != nil {
		screened.apply(append(decisions, make([]filter.Decision, len(screened.recipients)-len(decisions))...), s.now())
	}
	return err == nil && decisions == nil, err
}

// giveQuotaBack is for those who certainly got nothing. results is nil when no call was made.
func (s *Sender) giveQuotaBack(ctx context.Context, screened *screening, call provider.Call, results []provider.Result) {
	if s.Quota == nil {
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
	if err := s.Quota.GiveBack(ctx, screened.batchOf(unsent), call.ID); err != nil {
		s.Log.Warn("a message that did not go stays counted against the frequency cap", "error", err)
	}
}
