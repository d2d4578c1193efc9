package audience

import (
	"context"
	"fmt"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Person is who a user ID or an address may stand for.
type Person struct {
	// IDs is what was typed as a user ID, and as the list contact at that user's address or at the typed one.
	IDs            []string
	UsersAtAddress []string
	// own is the typed ID as it is stored or, for an address, the ID of a list's contact at it.
	own string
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

// Recipients returns the users at the address or, if there are none, the one whom the typed text stands for.
func (p Person) Recipients() []string {
	if len(p.UsersAtAddress) > 0 || p.own == "" {
		return p.UsersAtAddress
	}
	return []string{p.own}
}

// Identify may read the whole contacts view if it is given an address. With an error, it returns what it had found by then.
func (s *Source) Identify(ctx context.Context, typed string) (p Person, err error) {
	id, err := s.StoredID(ctx, typed)
	p.IDs = slices.Compact([]string{typed, id})
	if err != nil {
		return p, err
	}
	p.own = id
	asContact, err := s.contactIDsOf(ctx, id)
	p.IDs = append(p.IDs, asContact...)
	address, ch, notAnAddress := channel.ParseAddress(typed)
	if err != nil || notAnAddress != nil {
		return p, err
	}
	pseudonyms, err := s.pseudonyms(ctx)
	if err != nil {
		return p, err
	}
	p.IDs = append(p.IDs, ContactID(pseudonyms, address))
	if len(asContact) == 0 { // or else it is a user's ID that looks like an address
		p.own = ContactID(pseudonyms, address)
	}
	p.UsersAtAddress, err = s.usersAt(ctx, ch, address)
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

// StoredID returns a user ID as the ledger spells it: 007 is 7, and a UUID is in lower case.
func (s *Source) StoredID(ctx context.Context, typed string) (string, error) {
	v, err := s.describe(ctx)
	if err != nil || v.idType == "" {
		return typed, err
	}
	var stored string
	err = s.Pool.QueryRow(ctx, fmt.Sprintf(
		`SELECT coalesce((SELECT user_id::text FROM %s WHERE user_id = $1::text::%s LIMIT 1), $1::text::%[2]s::text)`, s.Contacts, v.idType), typed).Scan(&stored)
	if _, refused := postgres.Refusal(err); refused {
		return typed, nil // not of the view's type, as a list contact's ID is not
	} else if err != nil {
		return typed, err
	}
	return stored, nil
}
