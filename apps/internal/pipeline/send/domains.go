package send

import (
	"context"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
)

// A domain's last part has all the rest, and is split in its own turn, so that a small pace makes the others wait for no rows.
const partsAtOnce = 8

// countByDomain counts the recipients at each domain that has a pace.
func (s *Sender) countByDomain(recipients []message.Recipient) map[string]int {
	if len(s.Ledger.DomainPaces) == 0 {
		return nil
	}
	counts := map[string]int{}
	for i := range recipients {
		if domain := s.Ledger.DomainPaces.Covering(recipients[i].Address.Domain()); domain != "" {
			counts[domain]++
		}
	}
	return counts
}

// beyondDomainPaces returns those whose domain has no room for them in the batch's next call,
// in parts of one call each. Unlike a filter it goes by the lane as just read, which the claim checks.
func (t *turn) beyondDomainPaces(ctx context.Context, b *ledger.Batch, s *screening) (waiting []ledger.Part, err error) {
	room, err := t.roomByDomain(ctx, b, t.countByDomain(s.recipients))
	if err != nil || len(room) == 0 {
		return nil, err
	}
	type kind struct{ domain, locale string }
	filling, parts := map[kind]int{}, map[string]int{}
	for _, r := range s.recipients {
		domain := t.Ledger.DomainPaces.Covering(r.Address.Domain())
		if room[domain]--; domain == "" || room[domain] >= 0 {
			continue
		}
		i, begun := filling[kind{domain, r.Locale}]
		if !begun || parts[domain] < partsAtOnce && len(waiting[i].UserIDs) == min(t.Ledger.DomainPaces[domain].CallLimit(), t.Pace.CallLimit()) {
			parts[domain]++
			i, waiting = len(waiting), append(waiting, ledger.Part{State: ledger.Waiting, Reason: ledger.ReasonDomainPace, Domain: domain})
			filling[kind{domain, r.Locale}] = i
		}
		waiting[i].UserIDs = append(waiting[i].UserIDs, r.UserID)
	}
	return waiting, nil
}

// roomByDomain leaves a domain's turn to the batches that are queued for it, since the lane has been planned around them.
func (t *turn) roomByDomain(ctx context.Context, b *ledger.Batch, counts map[string]int) (map[string]int, error) {
	if len(counts) == 0 {
		return nil, nil
	}
	queued, err := t.Ledger.QueuedBeside(ctx, b)
	readyAt, room := b.Lane.DomainsReadyAt(t.Ledger.DomainPaces), map[string]int{}
	for domain := range counts {
		free := !readyAt[domain].After(t.now()) || !readyAt[domain].After(b.ReadyAt())
		if room[domain] = 0; domain == b.Domain || free && !slices.Contains(queued, domain) {
			room[domain] = t.Ledger.DomainPaces[domain].CallLimit()
		}
	}
	return room, err
}

// keepsOthersWaiting reports whether the lane would stand idle for the batch's domain while it has other work.
func (t *turn) keepsOthersWaiting(ctx context.Context, b *ledger.Batch) (bool, error) {
	if soon := b.DomainReadyAt.Add(-t.lead()); !soon.After(t.now()) || !soon.After(b.Lane.ReadyAt()) {
		return false, nil
	}
	queued, err := t.Ledger.QueuedBeside(ctx, b)
	return t.progressed || slices.Contains(queued, ""), err
}
