package send

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/filter"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// Trial is a test send.
type Trial struct {
	// To is an address or, on a channel that has none, a user ID.
	To string
	// As is the user whose variables and language it has. Without one, the variables are empty.
	As string
	// Locale overrides the user's.
	Locale string
}

// ErrBadTester is for a Trial whose To is not what its channel takes.
var ErrBadTester = errors.New("is not one well-formed address")

// Spell puts To and As in the form that Try takes.
func (t *Trial) Spell(ctx context.Context, source *audience.Source, channel string) (err error) {
	if parse := source.AddressParser(channel); parse == nil {
		t.To, err = source.StoredID(ctx, t.To)
	} else if address, malformed := parse(t.To); malformed == nil {
		t.To = string(address)
	} else {
		example := map[string]string{message.Email: "me@example.com", message.SMS: "+821012345678"}[channel]
		return fmt.Errorf("%q %w, such as %s", t.To, ErrBadTester, example)
	}
	if err == nil && t.As != "" {
		t.As, err = source.StoredID(ctx, t.As)
	}
	return err
}

// Preview returns a campaign's message in every language, and a user as its recipient, whose link leads nowhere.
// Without a user, the variables are empty. It stores nothing.
func (s *Sender) Preview(ctx context.Context, definition ledger.Definition, userID string) (m *message.Message, r message.Recipient, err error) {
	c := &campaign{Definition: definition}
	if err := s.prepare(ctx, c); err != nil {
		return nil, r, err
	}
	contact := audience.Contact{Values: make([]string, len(c.message.Columns))}
	if userID != "" {
		if r.UserID, err = s.Audience.StoredID(ctx, userID); err == nil {
			contact, err = c.contact(ctx, "the user", r.UserID)
		}
		if err != nil {
			return nil, r, err
		}
	}
	r.Address, _ = c.addressOf(contact) // someone who has none can still lend their variables
	r.Values, r.Locale, r.UnsubscribeURL = contact.Values, c.message.For(contact.Locale).Locale, "https://unsubscribe.invalid/"
	if i := slices.Index(c.message.Columns, message.UnsubscribeURL); i >= 0 {
		r.Values[i] = "" // a link from their own row is live too
	}
	return c.message, r, nil
}

// Try sends a campaign's real message to one recipient, and records nothing. It returns the message that was sent.
func (s *Sender) Try(ctx context.Context, definition ledger.Definition, trial Trial) (*message.Message, error) {
	c := &campaign{Definition: definition}
	if err := s.prepareToSend(ctx, c); err != nil {
		return nil, err
	}
	tester, err := c.tester(ctx, trial)
	if err != nil {
		return nil, err
	}
	screened := &screening{campaign: c, recipients: []message.Recipient{tester}}
	c.quietHours = filter.QuietHours{}
	filters := slices.DeleteFunc(slices.Clone(s.Filters), func(f filter.Filter) bool {
		_, counts := f.(filter.Quota)
		return counts
	})
	if err := s.filter(ctx, screened, filters); err != nil {
		return nil, err
	}
	if len(screened.skips.Reasons) > 0 {
		return nil, fmt.Errorf("nothing was sent, because that recipient is skipped as %s; test with another", screened.skips.Reasons[0])
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	call := screened.newCall(1)
	results := s.Provider.Send(ctx, call)
	switch result := groupResults([]string{trial.As}, results)[0]; result.Verdict {
	case provider.Accepted:
		return call.Message, nil
	case provider.Lost, provider.Doubtful:
		return nil, fmt.Errorf("%w: %s", provider.ErrNoClearAnswer, result.Reason)
	case provider.AccountFault:
		return nil, fmt.Errorf("the provider refuses the account: %s; to find the cause, run: drumbeat doctor", result.Reason)
	default:
		return nil, errors.New("the provider did not take the message: " + result.Reason)
	}
}

// tester never has the user ID of As, so that the link unsubscribes nobody but whoever is testing.
func (c *campaign) tester(ctx context.Context, trial Trial) (r message.Recipient, err error) {
	contact := audience.Contact{Values: make([]string, len(c.message.Columns))}
	if c.parseAddress != nil {
		r.Address, err = c.parseAddress(trial.To)
		if i := slices.Index(c.message.Columns, "email"); i >= 0 && c.Channel == message.Email {
			contact.Values[i] = string(r.Address)
		}
	} else if contact, err = c.contact(ctx, "--to", trial.To); err == nil {
		r.UserID, r.Devices = trial.To, contact.Devices
		if _, none := c.addressOf(contact); none != nil {
			err = fmt.Errorf("user %q has no device; test with one who has", trial.To)
		}
	}
	if err == nil && trial.As != "" {
		contact, err = c.contact(ctx, "--as", trial.As)
	}
	r.Values, r.Locale = contact.Values, c.message.For(cmp.Or(trial.Locale, contact.Locale)).Locale
	return r, err
}

func (c *campaign) contact(ctx context.Context, flag, userID string) (audience.Contact, error) {
	contacts, err := c.people.Read(ctx, []string{userID})
	if err != nil {
		return audience.Contact{}, fmt.Errorf("%s %q: %w; it takes a user ID, such as drumbeat plan and drumbeat who show", flag, userID, err)
	}
	if !contacts[0].Found {
		return audience.Contact{}, fmt.Errorf("there is no contact with the ID %q; for some that exist, run: drumbeat plan %s", userID, ledger.Argument(c.Campaign))
	}
	return contacts[0], nil
}
