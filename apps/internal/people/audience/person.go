package audience

import (
	"context"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// Person is who a user ID or an address may stand for.
type Person struct {
	// IDs is what was typed as a user ID, and as the list contact at that user's address or at the typed one.
	IDs            []string
	UsersAtAddress []string
}

// AllIDs has each once, the users first.
func (p Person) AllIDs() (all []string) {
	for _, id := range slices.Concat(p.UsersAtAddress, p.IDs) {
		if !slices.Contains(all, id) {
			all = append(all, id)
		}
	}
	return all
}

// Identify reads the whole contacts view if it is given an address. With an error, it returns what it had found by then.
func (s *Source) Identify(ctx context.Context, typed string) (p Person, err error) {
	id, err := s.StoredID(ctx, typed)
	if p.IDs = []string{typed}; id != typed {
		p.IDs = append(p.IDs, id)
	}
	var asContact []string
	if err == nil {
		asContact, err = s.ContactIDsOf(ctx, id)
	}
	p.IDs = append(p.IDs, asContact...)
	address, notAnAddress := channel.ParseEmail(typed)
	if err != nil || notAnAddress != nil {
		return p, err
	}
	if id, err = s.ContactID(ctx, typed); err != nil {
		return p, err
	}
	p.IDs = append(p.IDs, id)
	p.UsersAtAddress, err = s.UsersAt(ctx, address)
	return p, err
}

// Pseudonyms returns all that the person's IDs, and any others, may be stored under. The ID of a list's contact is also their mailbox.
func (p Person) Pseudonyms(of *message.Pseudonyms, others ...string) (all []message.Pseudonym) {
	for _, id := range slices.Concat(others, p.IDs) {
		all = append(all, of.OfUser(id))
		if mailbox, ok := MailboxOfContact(id); ok {
			all = append(all, mailbox)
		}
	}
	return all
}
