package send

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/filter"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	screeningTimeout = 20 * time.Second
	// A batch that needs several calls is read again once its screening is this much older than the lead.
	screeningKeeps = time.Second
)

// screening sorts a batch's members into those to send to, to skip, and to keep waiting.
type screening struct {
	*campaign
	// It ended at at, and may be used for as long as it keeps.
	at          time.Time
	took, keeps time.Duration
	recipients  []message.Recipient
	skips       ledger.Skips
	waiting     []ledger.Part
}

func (t *turn) screen(ctx context.Context, b *ledger.Batch) (*screening, error) {
	if s := t.screened; s != nil && s.revision == b.RunRevision && len(s.waiting) == 0 && t.now().Sub(s.at) < s.keeps {
		s.keepOnly(b.Members)
		return s, nil
	}
	ctx, cancel := context.WithTimeout(ctx, screeningTimeout)
	defer cancel()
	c, err := t.campaign(ctx, b)
	if err == nil {
		t.screened, err = t.screenInTime(ctx, c, b.Members)
	}
	return t.screened, err
}

// passesWithoutConditions tells a campaign that cannot be screened from a lane that cannot, so that it holds up no other.
func (t *turn) passesWithoutConditions(ctx context.Context, b *ledger.Batch) bool {
	ctx, cancel := context.WithTimeout(ctx, screeningTimeout)
	defer cancel()
	c, err := t.campaign(ctx, b)
	if err != nil || c.OnlyIf == "" && c.OncePer == "" {
		return false
	}
	plain := &campaign{Definition: c.Definition}
	plain.OnlyIf, plain.OncePer = "", ""
	if err = t.prepare(ctx, plain); err == nil {
		_, err = t.screenPeople(ctx, plain, b.Members)
	}
	return err == nil
}

// screenInTime is screenPeople for a call that is soon to be made.
func (s *Sender) screenInTime(ctx context.Context, c *campaign, userIDs []string) (*screening, error) {
	ctx, cancel := context.WithTimeout(ctx, screeningTimeout)
	defer cancel()
	began := s.now()
	result, err := s.screenPeople(ctx, c, userIDs)
	if err != nil {
		return nil, err
	}
	result.at = s.now()
	result.took = result.at.Sub(began)
	s.screeningTook.Store(int64(result.took))
	result.keeps = s.lead() + screeningKeeps
	return result, nil
}

func (s *Sender) screenPeople(ctx context.Context, c *campaign, userIDs []string) (*screening, error) {
	result := &screening{campaign: c, recipients: make([]message.Recipient, 0, len(userIDs))}
	userIDs = result.skipWhere(userIDs, "forgotten", ledger.IsForgotten)
	reached, err := s.Ledger.Reached(ctx, c.Definition, c.runID, userIDs)
	if err != nil {
		return nil, err
	}
	slices.Sort(reached)
	userIDs = result.skipWhere(userIDs, "once_per", func(id string) bool {
		_, found := slices.BinarySearch(reached, id)
		return found
	})
	contacts, err := c.people.Read(ctx, userIDs)
	if err != nil {
		return nil, fmt.Errorf("contacts: %w", err)
	}
	result.addContacts(userIDs, contacts)
	if err := s.filter(ctx, result, s.Filters); err != nil {
		return nil, err
	}
	if len(c.message.Translations) > 0 {
		slices.SortStableFunc(result.recipients, func(a, b message.Recipient) int { return strings.Compare(a.Locale, b.Locale) })
	}
	return result, nil
}

// skipWhere returns the IDs that it did not skip.
func (s *screening) skipWhere(userIDs []string, reason string, matches func(string) bool) []string {
	if !slices.ContainsFunc(userIDs, matches) {
		return userIDs
	}
	return slices.DeleteFunc(slices.Clone(userIDs), func(id string) bool {
		if !matches(id) {
			return false
		}
		s.skips.Add(id, reason)
		return true
	})
}

func (s *screening) addContacts(userIDs []string, contacts []audience.Contact) {
	// The snapshot has done this, but an address may have changed since.
	mailboxes := make(map[string]struct{}, len(userIDs))
	for i, contact := range contacts {
		address, err := s.addressOf(contact)
		mailbox := address.Mailbox()
		switch _, taken := mailboxes[mailbox]; {
		case !contact.Found:
			s.skips.Add(userIDs[i], "no_contact")
		case contact.Excluded:
			s.skips.Add(userIDs[i], "only_if")
		case errors.Is(err, message.ErrNoAddress):
			s.skips.Add(userIDs[i], "no_address")
		case err != nil:
			s.skips.Add(userIDs[i], "invalid_address")
		case taken && address != "":
			s.skips.Add(userIDs[i], "duplicate_address")
		default:
			mailboxes[mailbox] = struct{}{}
			s.recipients = append(s.recipients, message.Recipient{
				UserID: userIDs[i], Address: address, Devices: contact.Devices,
				Values: contact.Values, Timezone: contact.Timezone, Locale: s.message.For(contact.Locale).Locale,
			})
		}
	}
}

func (c *campaign) addressOf(contact audience.Contact) (message.Address, error) {
	switch {
	case c.parseAddress != nil:
		return c.parseAddress(contact.Address)
	case c.Channel == message.Push && len(contact.Devices) == 0:
		return "", message.ErrNoAddress
	}
	return "", nil
}

// oneOf keeps one recipient, chosen by the time, so that no one person can keep a held lane from opening.
func (s *screening) oneOf(now time.Time) *screening {
	one := *s
	i := rand.New(rand.NewPCG(uint64(now.UnixNano()), 0)).IntN(len(s.recipients))
	one.recipients = s.recipients[i : i+1]
	return &one
}

// newCall is a call to the leading recipients, who get the same translation.
func (s *screening) newCall(size int) provider.Call {
	return provider.Call{
		ID: strings.ToLower(cryptorand.Text()), Message: s.message.For(s.recipients[0].Locale), Recipients: s.recipients[:size],
		Origin: provider.Origin{Campaign: s.Campaign, RunID: s.runID, Topic: s.Topic},
	}
}

// filter gives the recipients their pseudonyms, judges them, and gives those who pass their links.
func (s *Sender) filter(ctx context.Context, result *screening, filters []filter.Filter) error {
	pseudonyms, err := s.Consent.Pseudonyms(ctx)
	if err != nil {
		return err
	}
	for i := range result.recipients {
		r := &result.recipients[i]
		if r.Address != "" {
			r.Mailbox = pseudonyms.OfMailbox(r.Address)
		}
		if r.UserID != "" {
			r.Person = pseudonyms.OfUser(r.UserID)
		}
	}
	for i := 0; i < len(filters) && len(result.recipients) > 0; i++ {
		decisions, err := filters[i].Apply(ctx, result.batchOf(result.recipients))
		if err != nil {
			return err
		}
		result.apply(decisions, s.now())
	}
	if result.linker != nil {
		result.linker.Fill(result.message, result.recipients)
	}
	return nil
}

// sameLanguage counts the leading recipients who get the same translation, since a call has one message.
func (s *screening) sameLanguage() int {
	return sort.Search(len(s.recipients), func(i int) bool { return s.recipients[i].Locale != s.recipients[0].Locale })
}

func (s *screening) apply(decisions []filter.Decision, now time.Time) {
	if decisions == nil {
		return
	}
	kept := s.recipients[:0]
	for i, r := range s.recipients {
		switch decision := decisions[i]; {
		case decision.Skip != "":
			s.skips.Add(r.UserID, decision.Skip)
		case decision.NotBefore.After(now):
			s.keepWaiting(r.UserID, decision)
		default:
			kept = append(kept, r)
		}
	}
	s.recipients = kept
}

func (s *screening) keepWaiting(userID string, d filter.Decision) {
	i := slices.IndexFunc(s.waiting, func(p ledger.Part) bool { return p.NotBefore.Equal(d.NotBefore) && p.Reason == d.Wait })
	if i < 0 {
		i, s.waiting = len(s.waiting), append(s.waiting, ledger.Part{State: ledger.Waiting, NotBefore: d.NotBefore, Reason: d.Wait})
	}
	s.waiting[i].UserIDs = append(s.waiting[i].UserIDs, userID)
}

// keepOnly drops those who have left the batch since it was screened.
func (s *screening) keepOnly(members []string) {
	if len(members) == len(s.recipients)+len(s.skips.UserIDs) {
		return
	}
	isMember := make(map[string]bool, len(members))
	for _, id := range members {
		isMember[id] = true
	}
	s.recipients = slices.DeleteFunc(s.recipients, func(r message.Recipient) bool { return !isMember[r.UserID] })
	var skips ledger.Skips
	for i, id := range s.skips.UserIDs {
		if isMember[id] {
			skips.Add(id, s.skips.Reasons[i])
		}
	}
	s.skips = skips
}
