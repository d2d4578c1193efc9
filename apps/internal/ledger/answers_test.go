package ledger_test

import (
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// The revision only has to change.
const batchRowsSQL = `SELECT jsonb_agg(to_jsonb(b) - 'revision' ORDER BY id)::text || (SELECT count(*) FROM drumbeat.follow_ups) FROM drumbeat.batches b`

// Any change to the run, such as its size limit, takes an answer the long way.
func TestAnAcceptedPartIsRecordedOnceAndAlikeByEitherWay(t *testing.T) {
	t.Parallel()
	var rows [2]string
	for i, limit := range []*ledger.SizeLimit{nil, {}} {
		site, tickets := queuedTickets(t, nil)
		site.AddCampaign("tips", testsite.Follows("sale", "1 day"))
		site.Tick()
		site.Exec(`UPDATE drumbeat.batches SET attempts = 1, reason = 'an earlier fault', suspects = 2`)
		b := read(site, tickets[0])
		claim := claimOf(site, b)
		claim.UserIDs = b.Members[:1]
		claimed, err := site.App.Ledger.Batches.Claim(t.Context(), b, claim)
		site.Check(err)

		answer := ledger.Answer{Closed: []ledger.Part{{UserIDs: claim.UserIDs, State: ledger.Sent, Reason: ledger.ReasonAccepted}}, Suspects: 1, SizeLimit: limit}
		for range 2 { // as when the first commit's reply is lost
			if open, err := site.App.Ledger.Batches.Record(t.Context(), claimed, answer); !open || err != nil {
				t.Fatalf("Record gives %v and %v, want the rest to be open", open, err)
			}
		}

		site.WantCounts("sale", "sending sent=1 pending=3")
		rows[i] = site.Text(batchRowsSQL)
	}
	if rows[0] != rows[1] {
		t.Errorf("one statement leaves\n%s\nand the long way\n%s", rows[0], rows[1])
	}
}

func TestAStepFollowsEveryCallOfABatch(t *testing.T) {
	site := withStep(t, nil, nil, "PACE=1/1ms")
	site.After(day)
	site.After(day)
	site.WantGot("tips", "1 2 3")
}
