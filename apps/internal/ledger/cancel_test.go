package ledger_test

import (
	"errors"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestARedriveCannotWidenACancel(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUsers(3)
	site.AddCampaign("sale")
	site.Box.OnSend(func(sandbox.Call) sandbox.Answer {
		return sandbox.Answer{Status: 400, Body: `{"message": "'to' parameter is not a valid address. please check documentation"}`}
	})
	site.Run()
	site.WantCounts("sale", "done failed=3")
	l, run := site.App.Ledger, site.RunOf("sale")
	_, err := l.Runs.Redrive(t.Context(), run, ledger.RedriveOptions{})
	site.Check(err)

	for _, agreed := range []int64{0, 2} {
		if err := l.AgreedBy(ledger.Actor{}).Cancel(t.Context(), run, agreed); !errors.Is(err, ledger.ErrChanged) {
			t.Errorf("a cancel of 3 with %d agreed to gives %v", agreed, err)
		}
	}
	site.WantCounts("sale", "sending pending=3")
	site.Check(l.AgreedBy(ledger.Actor{}).Cancel(t.Context(), run, 3))
	site.WantCounts("sale", "cancelled skipped=3")
}
