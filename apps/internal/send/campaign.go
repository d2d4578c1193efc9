package send

import (
	"context"
	"fmt"
	"sync"

	"github.com/drumbeat-mail/drumbeat/apps/internal/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/filter"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/message"
)

const campaignsKept = 16

// campaign is one revision of a run's content, ready to send.
type campaign struct {
	ledger.Definition
	// runID is 0 for a plan or a test send.
	runID      int64
	revision   int
	message    *message.Message
	people     audience.People
	quietHours filter.QuietHours
	// linker is nil when the message has no link, and for a plan.
	linker *consent.Linker
}

// campaignCache saves reading and parsing a large body for every batch.
type campaignCache struct {
	mu    sync.Mutex
	byRun map[int64]*campaign
}

func (s *Sender) prepare(ctx context.Context, definition ledger.Definition) (c *campaign, err error) {
	c = &campaign{Definition: definition}
	if c.message, err = message.Compile(c.Content); err != nil {
		return nil, audience.Fault(err.Error())
	}
	if c.quietHours, err = filter.ParseQuietHours(c.QuietHours, c.Timezone); err != nil {
		return nil, audience.Fault(err.Error())
	}
	if s.Links != nil && c.Topic != message.ServiceTopic {
		if len(c.Topic) > consent.LongestTopic {
			return nil, audience.Fault(fmt.Sprintf("topic has over %d bytes, which is too long for an unsubscribe link; shorten it", consent.LongestTopic))
		}
		c.message.OfferUnsubscribe()
	}
	request := audience.RequestFor(c.message, c.AudienceSQL, c.List, c.OnlyIf)
	request.Timezone = c.QuietHours != ""
	c.people, err = s.Audience.People(ctx, request)
	return c, err
}

// prepareToSend is prepare for mail that really goes, and so needs links that work.
func (s *Sender) prepareToSend(ctx context.Context, definition ledger.Definition, runID int64) (*campaign, error) {
	c, err := s.prepare(ctx, definition)
	if err != nil {
		return nil, err
	}
	if c.runID = runID; s.Links != nil && c.message.NeedsLink() {
		c.linker, err = s.Links.ForRun(ctx, runID, c.Topic)
	}
	return c, err
}

func (c *campaign) batchOf(recipients []message.Recipient) filter.Batch {
	return filter.Batch{RunID: c.runID, Channel: c.Channel, Topic: c.Topic, QuietHours: c.quietHours, Recipients: recipients}
}

func (s *Sender) campaign(ctx context.Context, b *ledger.Batch) (*campaign, error) {
	s.campaigns.mu.Lock()
	c := s.campaigns.byRun[b.Run.ID]
	s.campaigns.mu.Unlock()
	if c != nil && c.revision == b.RunRevision {
		return c, nil
	}
	definition, revision, err := s.Ledger.Definition(ctx, b.Run.ID)
	if err != nil {
		return nil, err
	}
	if c, err = s.prepareToSend(ctx, definition, b.Run.ID); err != nil {
		return nil, err
	}
	c.revision = revision
	s.campaigns.mu.Lock()
	defer s.campaigns.mu.Unlock()
	if s.campaigns.byRun == nil || len(s.campaigns.byRun) >= campaignsKept {
		s.campaigns.byRun = map[int64]*campaign{}
	}
	s.campaigns.byRun[b.Run.ID] = c
	return c, nil
}
