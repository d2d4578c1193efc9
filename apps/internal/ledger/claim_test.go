package ledger_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// queuedTickets returns the tickets of a campaign's two batches, of two people each.
func queuedTickets(t *testing.T, columns testsite.Columns, settings ...string) (site *testsite.Site, tickets [2]ledger.Ticket) {
	site = testsite.New(t, append(settings, "BATCH_SIZE=2", "CONCURRENCY=2", "PACE=off")...)
	site.AddUsers(4)
	site.AddCampaign("sale", columns)
	site.Tick()
	for i := range tickets {
		delivery, _, err := site.Queues["email"].Receive(t.Context())
		site.Check(err)
		tickets[i], err = ledger.ParseTicket(delivery.Body)
		site.Check(err)
	}
	return site, tickets
}

func read(site *testsite.Site, ticket ledger.Ticket) *ledger.Batch {
	site.T.Helper()
	b, err := site.App.Ledger.Batches.Read(site.T.Context(), ticket)
	site.Check(err)
	return b
}

func claimOf(site *testsite.Site, b *ledger.Batch) ledger.Claim {
	now := site.Clock.Now()
	return ledger.Claim{Call: ledger.Call{ID: fmt.Sprint("call-", b.ID), At: now}, UserIDs: b.Members, Deadline: now.Add(time.Minute)}
}

func TestOfTwoSendersThatReadTheSameCampaignPaceOnlyOneClaims(t *testing.T) {
	t.Parallel()
	site, tickets := queuedTickets(t, testsite.Columns{"pace": "2/s"})
	first, second := read(site, tickets[0]), read(site, tickets[1])

	_, err := site.App.Ledger.Batches.Claim(t.Context(), first, claimOf(site, first))
	site.Check(err)
	_, err = site.App.Ledger.Batches.Claim(t.Context(), second, claimOf(site, second))

	if !errors.Is(err, ledger.ErrStale) {
		t.Errorf("the second claim gives %v, want ErrStale", err)
	}
}

func TestASlowClaimPostponesEveryPace(t *testing.T) {
	t.Parallel()
	site, tickets := queuedTickets(t, testsite.Columns{"pace": "2/s"}, "DOMAIN_PACE=example.com=2/10s")
	b := read(site, tickets[0])
	claim := claimOf(site, b)
	claim.Cost, claim.Domains = 2*time.Second, map[string]int{"example.com": 2}
	_, err := site.App.Ledger.Batches.Claim(t.Context(), b, claim)
	site.Check(err)

	start := claim.Call.At.Add(3 * time.Second)
	site.Check(site.App.Ledger.Batches.Postpone(t.Context(), b.Run, claim, start))

	next := read(site, tickets[1])
	domain := next.Lane.DomainsReadyAt(site.App.Rules.DomainPaces)["example.com"]
	if got := fmt.Sprint(next.RunReadyAt.Sub(start), next.Lane.NextCallAt.Sub(start), domain.Sub(start)); got != "1s 2s 10s" {
		t.Errorf("the campaign, the lane and the domain are ready %s after the call's start, want 1s 2s 10s", got)
	}
}
