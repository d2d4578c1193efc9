package send_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestWhateverFailsASingleMessageEndsWithATrueOutcomeAndAtMostOneCopy(t *testing.T) {
	t.Parallel()
	const messages = 30
	faults := []sandbox.Answer{
		{}, {}, {Unreachable: true}, {Status: 503}, {Status: 500}, {Status: 500, Accept: true}, {Status: 502}, {Status: 502, Accept: true},
		{HangUp: true}, {HangUp: true, Accept: true}, {Status: 429}, {Status: 401},
	}
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			site := siteOnEveryChannel(t, messages, "SETTLE=30s", "RETRY_DELAY=20s")
			dice := rand.New(rand.NewPCG(seed, 0))
			// The first gives the log a call to be tested with.
			site.Notify("1", 1, "email")
			site.Send()
			site.Box.OnSend(func(sandbox.Call) sandbox.Answer { return faults[dice.IntN(len(faults))] })
			for asked := 1; asked < messages; {
				q := site.Queues[app.SinglesQueue("email")]
				switch dice.IntN(8) {
				case 0, 1:
					asked++
					site.Notify(fmt.Sprint(asked), asked, "email")
				case 2:
					// The queue loses a message, or repeats it.
					if d, ok, _ := q.Receive(t.Context()); ok {
						site.Check(q.Delete(t.Context(), d.Receipt))
						site.Check(q.Publish(t.Context(), []queue.Message{{Body: d.Body}, {Body: d.Body}}[:2*dice.IntN(2)]))
					}
				case 3:
					site.Clock.Advance(time.Duration(dice.IntN(40)) * time.Second)
					site.Tick()
				default:
					site.Send()
				}
			}
			site.Box.OnSend(nil)
			site.Run()
			wantTrueReceipts(site, messages)
		})
	}
}

func wantTrueReceipts(site *testsite.Site, messages int) {
	copies, sent := site.Box.Copies(), 0
	for i := 1; i <= messages; i++ {
		r, err := site.App.Ledger.Singles.Status(site.T.Context(), fmt.Sprint(i))
		site.Check(err)
		got := copies[fmt.Sprintf("user%d@example.com", i)]
		if want, known := map[string]int{"sent": 1, "skipped": 0}[r.Outcome]; !r.Final || !known || got != want {
			site.T.Errorf("message %d has %d copies, and is %+v", i, got, r)
		}
		sent += got
	}
	if sent < messages/2 {
		site.T.Errorf("only %d went", sent)
	}
}
