package screen

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/filter"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// Purpose is what content is prepared for.
type Purpose int

// The purposes.
const (
	// ForRun applies every rule.
	ForRun Purpose = iota
	// ForSingles is ForRun for a template, whose variables may come with each message.
	ForSingles
	// ForTest leaves out quiet hours, the topic's need of consent and the frequency cap, and gives a link that is marked as a test's.
	ForTest
	// ForLiveCheck is ForTest for content that has no audience, and so needs no contacts.
	ForLiveCheck
	// ForPlan sends nothing, so it makes no links, and counts those in quiet hours as recipients.
	ForPlan
	// forBare is ForPlan without the content.
	forBare
)

func (p Purpose) isTest() bool { return p == ForTest || p == ForLiveCheck }

// A sender reads about a call's worth of people. This stops a read whose people turn out to be far larger than the last.
const mostBytesRead = 4 * provider.MostBytes

// Content is a campaign or a template, checked against the contacts and ready to send.
type Content struct {
	campaign.Compiled
	People audience.People
	// ParseAddress is nil on a channel that has no addresses.
	ParseAddress func(string) (message.Address, error)
	// LinkShown, if set, gives what stands for a recipient's link in a plan.
	LinkShown func(userID string) string
	// ExcusesOptOut lets a tester through who has unsubscribed.
	ExcusesOptOut bool

	purpose  Purpose
	origin   provider.Origin
	singleID int64
	// linker is nil when the message gets no link.
	linker *consent.Linker
	// data is a single message's own.
	data         message.Data
	faultsInARow *atomic.Int32
}

// Prepare checks a definition, with its first variant if it has any. runID is 0 but for a run.
func (s *Screener) Prepare(ctx context.Context, d campaign.Definition, purpose Purpose, runID int64) (*Content, error) {
	d.Content = d.Content.WithVariant("")
	compiled, err := s.Compile(ctx, d)
	if err != nil {
		return nil, err
	}
	d = compiled.Definition
	c := &Content{
		Compiled: compiled, ParseAddress: s.Audience.AddressParser(d.Channel),
		faultsInARow: new(atomic.Int32), purpose: purpose, origin: provider.Origin{Campaign: d.Campaign, RunID: runID, Topic: d.Topic},
	}
	if offers := d.Topic != message.ServiceTopic && channel.Of(d.Channel).OffersUnsubscribe; s.Links != nil && (offers || c.Message.NeedsLink()) {
		words, err := s.Links.Store.Catalogue(ctx)
		if err != nil {
			return nil, err
		}
		c.Message.UseCatalogue(words)
		if offers {
			c.Message.OfferUnsubscribe()
		}
	}
	if s.Links != nil && c.Message.NeedsLink() && len(d.Topic) > consent.LongestTopic {
		return nil, audience.Fault(fmt.Sprintf("topic has over %d bytes, which is too long for an unsubscribe link; shorten it", consent.LongestTopic))
	}
	request := s.Request(compiled)
	request.AnyColumns, request.RunID = purpose == ForSingles || d.IsTemplate, runID
	if purpose == ForRun || purpose == ForPlan {
		request.MostBytes = mostBytesRead
	}
	if purpose != ForLiveCheck {
		c.People, err = s.Audience.People(ctx, request)
	}
	if err != nil || s.Links == nil || purpose == ForPlan {
		return c, err
	}
	// This also puts the topic on the preference page, so it is needed even without a link.
	linker, err := s.Links.For(ctx, runID, consent.Kind{Channel: d.Channel, Topic: d.Topic}, purpose.isTest())
	if c.Message.NeedsLink() {
		c.linker = linker
	}
	return c, err
}

// AddressOf returns a contact's address on the content's channel. It is empty on a channel that has none.
func (c *Content) AddressOf(contact audience.Contact) (message.Address, error) {
	switch {
	case c.ParseAddress != nil:
		return c.ParseAddress(contact.Address)
	case channel.Of(c.Channel).ByDevice && len(contact.Devices) == 0:
		return "", channel.ErrNoAddress
	}
	return "", nil
}

func (c *Content) isEmail() bool { return channel.Of(c.Channel).Name == channel.Email }

func (c *Content) batchOf(recipients []message.Recipient) filter.Batch {
	b := filter.Batch{RunID: c.origin.RunID, SingleID: c.singleID, Channel: c.Channel, Topic: c.Topic, Recipients: recipients}
	if c.purpose == ForRun || c.purpose == ForSingles {
		b.QuietHours, b.LocalTime = c.Quiet, c.Local
	}
	if !c.purpose.isTest() {
		b.Rules = c.Rules
	}
	return b
}

// Bare returns the content without all that its campaign adds to a screening: its conditions,
// and the columns that it reads. If that can be screened and the whole cannot, the campaign is the cause.
func (s *Screener) Bare(ctx context.Context, c *Content) (_ *Content, err error) {
	bare := *c
	bare.OnlyIf, bare.OncePer, bare.purpose, bare.linker = "", "", forBare, nil
	bare.Rules.OnlyIf, bare.Overlapping = "", false
	bare.People, err = s.Audience.People(ctx, audience.Request{Channel: c.Channel, SQL: c.AudienceSQL, List: cmp.Or(c.List, c.FirstList)})
	return &bare, err
}

// Advice names what a campaign's author can do to have its people screened sooner.
func (c *Content) Advice() string {
	var indexed []string
	if c.OnlyIf != "" {
		indexed = append(indexed, "what its only_if looks up")
	}
	if c.Rules.OnlyIf != "" {
		indexed = append(indexed, "what its topic's only_if looks up")
	}
	if columns := c.Message.Names(); len(columns) > 0 {
		indexed = append(indexed, fmt.Sprintf("what the contacts view looks up for %.200s", strings.Join(columns, ", ")))
	}
	return "index " + strings.Join(append(indexed, "the contacts' user_id"), ", and ")
}
