package screen

import (
	cryptorand "crypto/rand"
	"errors"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/filter"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// Result sorts people into those to send to, to skip, to keep waiting, and whose message cannot be rendered.
type Result struct {
	*Content
	// Recipients who can share a call are together.
	Recipients      []message.Recipient
	Skips           ledger.Skips
	Waiting, Failed []ledger.Part
}

// skipWhere returns the IDs that it did not skip.
func (s *Result) skipWhere(userIDs []string, reason string, matches func(string) bool) []string {
	if !slices.ContainsFunc(userIDs, matches) {
		return userIDs
	}
	return slices.DeleteFunc(slices.Clone(userIDs), func(id string) bool {
		if !matches(id) {
			return false
		}
		s.Skips.Add(id, reason)
		return true
	})
}

func (s *Result) addContacts(userIDs []string, contacts []audience.Contact) {
	for i, contact := range contacts {
		address, err := s.AddressOf(contact)
		switch {
		case !contact.Found:
			s.Skips.Add(userIDs[i], "no_contact")
		case contact.Excluded:
			s.Skips.Add(userIDs[i], "only_if")
		case errors.Is(err, channel.ErrNoAddress):
			s.Skips.Add(userIDs[i], "no_address")
		case err != nil:
			s.Skips.Add(userIDs[i], "invalid_address")
		default:
			if s.data != nil {
				s.Message.Lay(contact.Values, s.data)
			}
			s.Recipients = append(s.Recipients, message.Recipient{
				UserID: userIDs[i], Address: address, Elsewhere: contact.Elsewhere, Devices: contact.Devices, MeetsTopic: contact.MeetsTopic,
				Values: contact.Values, Timezone: contact.Timezone, Locale: s.Message.For(contact.Locale).Locale,
			})
		}
	}
}

// holdOut skips those who would have been sent to now.
func (s *Result) holdOut() {
	userIDs := UserIDs(s.Recipients)
	for _, part := range s.Failed {
		userIDs = append(userIDs, part.UserIDs...)
	}
	for _, id := range userIDs {
		s.Skips.Add(id, message.Holdout)
	}
	s.Recipients, s.Failed = nil, nil
}

// AnyOne keeps one recipient, chosen by the time, so that no one person can keep a held lane from opening.
func (s *Result) AnyOne(now time.Time) *Result {
	one := *s
	i := rand.New(rand.NewPCG(uint64(now.UnixNano()), 0)).IntN(len(s.Recipients))
	one.Recipients = s.Recipients[i : i+1]
	return &one
}

// Split returns copies with the recipients who match, and with the rest. Both keep their order.
func (s *Result) Split(matches func(*message.Recipient) bool) (matching, rest Result) {
	matching, rest = *s, *s
	matching.Recipients, rest.Recipients = nil, nil
	for i := range s.Recipients {
		if matches(&s.Recipients[i]) {
			matching.Recipients = append(matching.Recipients, s.Recipients[i])
		} else {
			rest.Recipients = append(rest.Recipients, s.Recipients[i])
		}
	}
	return matching, rest
}

// UserIDs returns the recipients'.
func UserIDs(recipients []message.Recipient) []string {
	ids := make([]string, len(recipients))
	for i := range recipients {
		ids[i] = recipients[i].UserID
	}
	return ids
}

// NewCall is a call to the leading recipients, who can share one.
func (s *Result) NewCall(size int) provider.Call {
	recipients := s.Recipients[:size]
	return provider.Call{
		ID: strings.ToLower(cryptorand.Text()), Message: s.Message.For(recipients[0].Locale).Shared(recipients), Recipients: recipients, Origin: s.origin,
	}
}

// SharingCall counts the leading recipients who get the same translation and body, since a call has one message.
func (s *Result) SharingCall() int { return sharingCall(s.Recipients) }

func sharingCall(recipients []message.Recipient) int {
	return sort.Search(len(recipients), func(i int) bool { return !recipients[i].SharesBodyWith(&recipients[0]) })
}

func (s *Result) apply(decisions []filter.Decision, now time.Time) {
	if decisions == nil {
		return
	}
	kept := s.Recipients[:0]
	for i, r := range s.Recipients {
		switch decision := decisions[i]; {
		case decision.Skip != "" && (!s.ExcusesOptOut || decision.Skip != consent.ReasonUnsubscribed):
			s.Skips.Add(r.UserID, decision.Skip)
		case decision.NotBefore.After(now):
			s.keepWaiting(r, decision)
		default:
			kept = append(kept, r)
		}
	}
	s.Recipients = kept
}

func (s *Result) keepWaiting(r message.Recipient, d filter.Decision) {
	i := slices.IndexFunc(s.Waiting, func(p ledger.Part) bool {
		return p.NotBefore.Equal(d.NotBefore) && p.Reason == d.Wait && p.Locale == r.Locale
	})
	if i < 0 {
		i, s.Waiting = len(s.Waiting), append(s.Waiting, ledger.Part{State: ledger.Waiting, NotBefore: d.NotBefore, Reason: d.Wait, Locale: r.Locale})
	}
	s.Waiting[i].UserIDs = append(s.Waiting[i].UserIDs, r.UserID)
}

// Size counts those who are to be sent to or skipped.
func (s *Result) Size() int { return len(s.Recipients) + len(s.Skips.UserIDs) }

// KeepOnly drops those who have left the batch since it was screened.
func (s *Result) KeepOnly(members []string) {
	isMember := make(map[string]bool, len(members))
	for _, id := range members {
		isMember[id] = true
	}
	s.Recipients = slices.DeleteFunc(s.Recipients, func(r message.Recipient) bool { return !isMember[r.UserID] })
	var skips ledger.Skips
	for i, id := range s.Skips.UserIDs {
		if isMember[id] {
			skips.Add(id, s.Skips.Reasons[i])
		}
	}
	s.Skips = skips
}

// CountByDomain counts the recipients at each domain that has a pace.
func CountByDomain(paces pace.Domains, recipients []message.Recipient) map[string]int {
	if len(paces) == 0 {
		return nil
	}
	counts := map[string]int{}
	for i := range recipients {
		if domain := paces.Covering(recipients[i].Address.Domain()); domain != "" {
			counts[domain]++
		}
	}
	return counts
}
