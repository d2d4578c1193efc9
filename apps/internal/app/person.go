package app

import (
	"cmp"
	"context"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/message"
)

// PseudonymsOf returns all that some user IDs may be stored under. The ID of a list's contact is also their mailbox.
func (a *App) PseudonymsOf(ctx context.Context, userIDs ...string) (all []message.Pseudonym, err error) {
	pseudonyms, err := a.Consent.Pseudonyms(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range userIDs {
		all = append(all, pseudonyms.OfUser(id))
		if mailbox, ok := audience.MailboxOfContact(id); ok {
			all = append(all, mailbox)
		}
	}
	return all, nil
}

// Standing is what keeps messages from a person now.
type Standing struct {
	Suppressions []consent.Suppressed
	// Choices has each once, though it is stored for both the person and their mailbox.
	Choices consent.Choices
}

// StandingOf reads it, given all of a person's pseudonyms.
func (a *App) StandingOf(ctx context.Context, pseudonyms []message.Pseudonym) (s Standing, err error) {
	if s.Suppressions, err = a.Consent.SuppressionsOf(ctx, pseudonyms...); err == nil {
		s.Choices, err = a.Consent.ChoicesOf(ctx, pseudonyms...)
	}
	s.Choices = slices.CompactFunc(s.Choices, func(a, b consent.Choice) bool { return a.Kind == b.Kind && a.Wanted == b.Wanted })
	slices.SortStableFunc(s.Choices, func(a, b consent.Choice) int { return cmp.Compare(a.At.UnixMicro(), b.At.UnixMicro()) })
	return s, err
}
