package operate

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
)

// Support answers for one person, and changes what is kept of them.
type Support struct{ *Operator }

// Recognise returns the address or phone number that a text stands for, as audience.Source.Identify reads it.
// It returns the text itself if that is, or was, a user's ID, or is neither.
func (o Support) Recognise(ctx context.Context, typed string) string {
	if _, _, err := channel.ParseAddress(typed); err == nil {
		return typed
	}
	address, found := channel.FindEmail(typed)
	if !found {
		var err error
		if address, err = channel.ParsePhone(typed, o.Audience.Region); err != nil {
			return typed
		}
	}
	// In doubt it stays as it was, and the look-up that follows meets the same error.
	if profile, err := o.Audience.Profile(ctx, typed, nil); err != nil || profile.Found {
		return typed
	}
	if mailed, err := o.Report.People.Histories(ctx, []string{typed}, func(string) []message.Pseudonym { return nil }); err != nil || len(mailed) > 0 {
		return typed
	}
	return string(address)
}

// Contact is how one recipient can be reached now.
type Contact struct {
	UserID string
	// IsUser is false for an address that no user has, and InView for an ID that the contacts view lacks.
	IsUser, InView bool
	// Addresses has, by channel, those that are well-formed.
	Addresses map[string]message.Address
}

// Contact reads a user's addresses, or those of a list's contact.
func (o Support) Contact(ctx context.Context, userID string) (c Contact, err error) {
	c.UserID = userID
	if _, isListContact := audience.MailboxOfContact(userID); isListContact {
		c.Addresses, err = o.Audience.ContactAddresses(ctx, userID)
		return c, err
	}
	profile, err := o.Audience.Profile(ctx, userID, nil)
	return Contact{userID, true, profile.Found, profile.Addresses}, err
}

// Suppression is an entry, with what it means for a person today.
type Suppression struct {
	consent.Suppressed
	// Earlier means that it is of an address which they no longer have, and so stops nothing that goes to them.
	Earlier bool
	// Outweighed means that it is an unsubscribe which decides nothing, because of their later choices.
	Outweighed bool
}

// SuppressionsFor judges a history's entries. typed is what the person was looked up by.
func (h History) SuppressionsFor(typed string, contacts []Contact) (all []Suppression) {
	present := map[string][]message.Address{}
	if address, ch, err := channel.ParseAddress(typed); err == nil {
		present[ch] = append(present[ch], address)
	}
	for _, contact := range contacts {
		for ch, address := range contact.Addresses {
			present[ch] = append(present[ch], address)
		}
	}
	for _, entry := range h.Suppressions {
		s, addresses := Suppression{Suppressed: entry}, present[entry.Channel]
		// An entry that has lost its address was found by a mailbox of theirs.
		if s.Address == "" && len(addresses) > 0 {
			s.Address = addresses[0]
		}
		s.Earlier = s.Address != "" && channel.Of(s.Channel).AddressColumn != "" &&
			!slices.ContainsFunc(addresses, func(a message.Address) bool { return a.Mailbox() == s.Address.Mailbox() })
		s.Outweighed = s.Reason == message.ForUnsubscribe && !slices.ContainsFunc(h.Preferences, func(p Preferences) bool {
			return slices.ContainsFunc(p.Subscriptions, func(sub Subscription) bool { return sub.Channel == s.Channel && !sub.Wanted })
		})
		all = append(all, s)
	}
	return all
}

// Lift drops those of an address's entries that someone was shown, and records that without the address.
func (o Support) Lift(ctx context.Context, by ledger.Actor, address message.Address, reasons []string) error {
	return o.Ledger.AgreedBy(by).Record(ctx, "lifted a suppression", func(tx pgx.Tx) (string, error) {
		lifted, err := o.Consent.UnsuppressFor(ctx, tx, address, reasons)
		return strings.Join(lifted, ", "), err
	})
}
