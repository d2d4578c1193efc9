package providertest

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// testCase is one case, on a rig of its own.
type testCase struct {
	*testing.T
	Suite
	Rig
}

func (t testCase) arm(fault Fault, to string) {
	if t.Front == nil || !t.Front.arm(fault) {
		t.Arm(fault, to)
	}
}

func (t testCase) copiesFor(r message.Recipient) []Copy {
	return slices.DeleteFunc(slices.Clone(t.Received()), func(c Copy) bool { return c.To != To(r) })
}

// send makes a call to people who have had no copy, and checks what must hold whatever the answer.
func (t testCase) send(ctx context.Context, call provider.Call) []provider.Result {
	t.Helper()
	before := t.Requests()
	results := t.Provider.Send(ctx, call)
	if len(results) != len(call.Recipients) {
		t.Fatalf("%d results for %d recipients", len(results), len(call.Recipients))
	}
	tried := 0
	for i, result := range results {
		copies := len(t.copiesFor(call.Recipients[i]))
		if copies > 1 || copies == 1 && !result.Verdict.MayBeAccepted() || copies == 0 && result.Verdict == provider.Accepted {
			t.Errorf("recipient %d has %d copies and the result %+v", i, copies, result)
		}
		if result.Verdict != provider.Untried {
			tried++
			t.checkReason(result, call)
		}
	}
	if t.Batched {
		tried = min(tried, 1)
	}
	if made := t.Requests() - before; made > tried {
		t.Errorf("%d requests where there should be %d, so something retries", made, tried)
	}
	return results
}

func (t testCase) checkReason(result provider.Result, call provider.Call) {
	t.Helper()
	if (result.Reason == "") != (result.Verdict == provider.Accepted) {
		t.Errorf("every result but an acceptance has a reason; got %+v", result)
	}
	private := append([]string{call.ID}, t.Secrets...)
	for _, r := range call.Recipients {
		private = append(append(private, strings.TrimPrefix(To(r), "+"), r.UserID), r.Values...)
	}
	for _, text := range private {
		if strings.Contains(strings.ToLower(result.Reason), strings.ToLower(text)) {
			t.Errorf("the reason %q quotes %q", result.Reason, text)
		}
	}
}

// wantAll allows Untried for all but one.
func (t testCase) wantAll(results []provider.Result, verdicts ...provider.Verdict) {
	t.Helper()
	tried := slices.DeleteFunc(slices.Clone(results), func(r provider.Result) bool { return r.Verdict == provider.Untried })
	if len(tried) == 0 || slices.ContainsFunc(tried, func(r provider.Result) bool { return !slices.Contains(verdicts, r.Verdict) }) {
		t.Errorf("got %+v, want a verdict among %d", results, verdicts)
	}
}
