package screen

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/filter"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/cache"
)

// Screener holds the rules. It may be used concurrently.
type Screener struct {
	Ledger   *ledger.Ledger
	Audience *audience.Source
	Consent  *consent.Store
	// Links is nil when the gateway has no address.
	Links *consent.Links
	// Filters are in the order in which they give their reasons.
	Filters []filter.Filter
	// SnapshotFilters choose among the users of a mailbox. They only skip, and need nothing but PostgreSQL.
	SnapshotFilters []filter.Filter
	// Quota may be nil. It judges last, so that people count against it only when their message would go.
	Quota filter.Quota
	Now   func() time.Time

	rulesVersion cache.Cache[struct{}, string]
}

// People reads some users' contacts and judges them.
func (s *Screener) People(ctx context.Context, c *Content, userIDs []string) (*Result, error) {
	result := &Result{Content: c, Recipients: make([]message.Recipient, 0, len(userIDs))}
	userIDs = result.skipWhere(userIDs, "forgotten", ledger.IsForgotten)
	// In this order, so that someone who is sent to between the two look-ups is found by one of them.
	queued, err := s.Ledger.Batches.QueuedEarlier(ctx, c.Definition, c.origin.RunID, userIDs)
	if err != nil {
		return nil, err
	}
	reached, err := s.Ledger.Batches.Reached(ctx, c.Definition, c.origin.RunID, userIDs)
	if err != nil {
		return nil, err
	}
	userIDs = result.skipWhere(userIDs, ledger.ReasonOncePer, among(reached))
	userIDs = result.skipWhere(userIDs, ledger.ReasonAlreadyQueued, among(queued))
	contacts, err := c.People.Read(ctx, userIDs)
	if err != nil {
		return nil, fmt.Errorf("contacts: %w", err)
	}
	result.addContacts(userIDs, contacts)
	if err := s.filter(ctx, result); err != nil {
		return nil, err
	}
	if c.HeldOut {
		result.holdOut()
	}
	result.arrange()
	return result, nil
}

// among sorts the IDs, and returns a test for them.
func among(userIDs []string) func(string) bool {
	slices.Sort(userIDs)
	return func(id string) bool {
		_, found := slices.BinarySearch(userIDs, id)
		return found
	}
}

// Recipient judges someone who is not read from the contacts, such as a tester.
func (s *Screener) Recipient(ctx context.Context, c *Content, r message.Recipient) (*Result, error) {
	result := &Result{Content: c, Recipients: []message.Recipient{r}}
	return result, s.filter(ctx, result)
}

// judge gives the recipients their pseudonyms, and takes out those whom a filter skips or keeps waiting.
func (s *Screener) judge(ctx context.Context, result *Result, filters []filter.Filter) error {
	pseudonyms, err := s.Consent.Pseudonyms(ctx)
	if err != nil {
		return err
	}
	for i := range result.Recipients {
		r := &result.Recipients[i]
		if r.Address != "" {
			r.Mailbox = pseudonyms.OfMailbox(r.Address)
		}
		if r.UserID != "" {
			r.Person = pseudonyms.OfUser(r.UserID)
		}
	}
	for i := 0; i < len(filters) && len(result.Recipients) > 0; i++ {
		decisions, err := filters[i].Apply(ctx, result.batchOf(result.Recipients))
		if err != nil {
			return err
		}
		result.apply(decisions, s.Now())
	}
	return nil
}

// filter judges the recipients, and gives those who pass their links and their rendering.
func (s *Screener) filter(ctx context.Context, result *Result) error {
	filters := s.Filters
	if s.Quota != nil && !result.purpose.isTest() {
		filters = append(slices.Clip(filters), s.Quota)
	}
	if err := s.judge(ctx, result, filters); err != nil {
		return err
	}
	if result.linker != nil {
		result.linker.Fill(result.Message, result.Recipients)
	}
	for i := 0; i < len(result.Recipients) && result.LinkShown != nil; i++ {
		result.Recipients[i].UnsubscribeURL = result.LinkShown(result.Recipients[i].UserID)
	}
	return result.render(ctx, s.Now())
}
