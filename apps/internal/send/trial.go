package send

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/filter"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// Trial is a test send.
type Trial struct {
	To message.Address
	// As is the user whose variables and language it has. Without one, the variables are empty.
	As string
	// Locale overrides the user's.
	Locale string
}

// Try sends a campaign's real message to one address, and records nothing. It returns the message that was sent.
func (s *Sender) Try(ctx context.Context, definition ledger.Definition, trial Trial) (*message.Message, error) {
	c, err := s.prepareToSend(ctx, definition, 0)
	if err != nil {
		return nil, err
	}
	contact, err := c.standIn(ctx, trial)
	if err != nil {
		return nil, err
	}
	content := c.message.For(cmp.Or(trial.Locale, contact.Locale))
	// It has no user ID, so that its link unsubscribes the tester's mailbox and nobody else.
	screened := &screening{campaign: c, recipients: []message.Recipient{{Address: trial.To, Values: contact.Values, Locale: content.Locale}}}
	c.quietHours = filter.QuietHours{}
	filters := slices.DeleteFunc(slices.Clone(s.Filters), func(f filter.Filter) bool {
		_, counts := f.(filter.Quota)
		return counts
	})
	if err := s.filter(ctx, screened, filters); err != nil {
		return nil, err
	}
	if len(screened.skips.Reasons) > 0 {
		return nil, fmt.Errorf("nothing was sent, because that address is skipped as %s; test with another", screened.skips.Reasons[0])
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	results := s.Provider.Send(ctx, provider.Call{ID: newCallID(), Message: content, Recipients: screened.recipients})
	switch result := groupResults([]string{trial.As}, results)[0]; result.Verdict {
	case provider.Accepted:
		return content, nil
	case provider.Lost, provider.Doubtful:
		return nil, errors.New("the provider gave no clear answer, so the message may or may not arrive: " + result.Reason)
	case provider.AccountFault:
		return nil, fmt.Errorf("the provider refuses the account: %s; to find the cause, run: drumbeat doctor", result.Reason)
	default:
		return nil, errors.New("the provider did not take the message: " + result.Reason)
	}
}

func (c *campaign) standIn(ctx context.Context, trial Trial) (audience.Contact, error) {
	if trial.As == "" {
		values := make([]string, len(c.message.Columns))
		if i := slices.Index(c.message.Columns, "email"); i >= 0 {
			values[i] = string(trial.To)
		}
		return audience.Contact{Values: values}, nil
	}
	contacts, err := c.people.Read(ctx, []string{trial.As})
	if err != nil {
		return audience.Contact{}, fmt.Errorf("--as %q: %w; it takes a user ID, such as drumbeat plan and drumbeat who show", trial.As, err)
	}
	if !contacts[0].Found {
		return audience.Contact{}, fmt.Errorf("there is no contact with the ID %q; for some that exist, run: drumbeat plan %s", trial.As, ledger.Argument(c.Campaign))
	}
	return contacts[0], nil
}
