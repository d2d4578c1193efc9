package send

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/filter"
)

const campaignsKept = 16

// campaign is one revision of a run's content, ready to send.
type campaign struct {
	ledger.Definition
	// runID is 0 for a plan or a test send.
	runID int64
	// single marks the template of single messages, whose variables may come with each.
	single bool
	// parseAddress is nil on a channel that has no addresses.
	parseAddress func(string) (message.Address, error)
	revision     int
	message      *message.Message
	people       audience.People
	quietHours   filter.QuietHours
	// linker is nil when the message has no link, and for a plan.
	linker *consent.Linker
}

// campaignCache saves reading and parsing a large body for every batch.
type campaignCache struct {
	mu    sync.Mutex
	byRun map[int64]*campaign
}

// prepare checks a campaign's Definition, and fills in the rest.
func (s *Sender) prepare(ctx context.Context, c *campaign) (err error) {
	c.Topic = cmp.Or(message.NormalTopic(c.Topic), message.ServiceTopic) // only a template can have none
	if c.message, err = message.Compile(c.Content); err != nil {
		return audience.Fault(err.Error())
	}
	if c.quietHours, err = filter.ParseQuietHours(c.QuietHours, c.Timezone); err != nil {
		return audience.Fault(err.Error())
	}
	if s.Links != nil && c.Topic != message.ServiceTopic && c.Channel == message.Email {
		c.message.OfferUnsubscribe()
	}
	if s.Links != nil && c.message.NeedsLink() && len(c.Topic) > consent.LongestTopic {
		return audience.Fault(fmt.Sprintf("topic has over %d bytes, which is too long for an unsubscribe link; shorten it", consent.LongestTopic))
	}
	request := audience.RequestFor(c.message, c.Channel, c.AudienceSQL, c.List, c.OnlyIf)
	request.Timezone, request.AnyColumns = c.QuietHours != "", c.single
	c.parseAddress = s.Audience.AddressParser(c.Channel)
	c.people, err = s.Audience.People(ctx, request)
	return err
}

// prepareToSend is prepare for a message that really goes, and so needs links that work and a place on the preference page.
func (s *Sender) prepareToSend(ctx context.Context, c *campaign) error {
	if err := s.prepare(ctx, c); err != nil || s.Links == nil {
		return err
	}
	linker, err := s.Links.For(ctx, c.runID, consent.Kind{Channel: c.Channel, Topic: c.Topic}, c.runID == 0 && !c.single)
	if c.message.NeedsLink() {
		c.linker = linker
	}
	return err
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
	if definition.Channel != b.Run.Lane {
		return nil, audience.Fault(fmt.Sprintf("it began on the channel %s; set that again, or cancel it and start a new run", b.Run.Lane))
	}
	c = &campaign{Definition: definition, runID: b.Run.ID, revision: revision}
	if err := s.prepareToSend(ctx, c); err != nil {
		return nil, err
	}
	s.campaigns.mu.Lock()
	defer s.campaigns.mu.Unlock()
	if s.campaigns.byRun == nil || len(s.campaigns.byRun) >= campaignsKept {
		s.campaigns.byRun = map[int64]*campaign{}
	}
	s.campaigns.byRun[b.Run.ID] = c
	return c, nil
}
