package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/policy"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/screen"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// Test asks for a test send.
type Test struct {
	// To is an address or, on a channel that has none, a user ID.
	To string
	// As is the user whose variables and language it has. Without one, the variables are empty.
	As string
	// Locale overrides the user's.
	Locale string
	// Data is laid over the user's variables, as a single message's is.
	Data message.Data
	// AsPreviewed takes no variable from To, and no unsubscribe link from the row of As, so that the message is the one that Preview gave.
	AsPreviewed bool
}

// ErrBadAddress is for a Test whose To is not what its channel takes.
var ErrBadAddress = errors.New("is not one well-formed address")

// normalise spells To and As as they are stored.
func (t *Test) normalise(ctx context.Context, source *audience.Source, ch string) (err error) {
	if parse := source.AddressParser(ch); parse == nil {
		t.To, err = source.StoredID(ctx, t.To)
	} else if address, malformed := parse(t.To); malformed == nil {
		t.To = string(address)
	} else {
		return fmt.Errorf("%q %w, such as %s", t.To, ErrBadAddress, channel.Of(ch).Example)
	}
	if err == nil && t.As != "" {
		t.As, err = source.StoredID(ctx, t.As)
	}
	return err
}

// inLocale returns a contact's values and the locale of their translation, as if they had a given locale, unless that is empty or changes nothing.
func inLocale(m *message.Message, contact audience.Contact, locale string) (values []string, translation string) {
	if locale != "" && m.For(locale) != m.For(contact.Locale) && m.Where(message.LocaleVariable) == "" {
		m.Set(contact.Values, message.LocaleVariable, locale)
	}
	return contact.Values, m.For(cmp.Or(locale, contact.Locale)).Locale
}

// SendTest sends a campaign's real message to one recipient, and records nothing. It returns
// the message that was sent, and leaves the test spelt as it was sent.
func (o *Operator) SendTest(ctx context.Context, definition campaign.Definition, test *Test) (*message.Message, error) {
	if err := o.Ledger.CheckDeployment(ctx); err != nil {
		return nil, err
	}
	if err := test.normalise(ctx, o.Audience, definition.Channel); err != nil {
		return nil, err
	}
	p, err := o.TestProvider(ctx, definition)
	if err != nil {
		return nil, err
	}
	c, err := o.Screener.Prepare(ctx, definition, screen.ForTest, 0)
	if err != nil {
		return nil, err
	}
	recipient, err := testRecipient(ctx, c, *test)
	if err != nil {
		return nil, err
	}
	if c.ExcusesOptOut, err = o.Consent.LeftOnlyAsTester(ctx, recipient.Address); err != nil {
		return nil, err
	}
	screened, err := o.screenTest(ctx, c, recipient)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, o.SendTimeout)
	defer cancel()
	call := screened.NewCall(1)
	return call.Message, policy.ForTest(p.Send(ctx, call))
}

// RulesOfTest returns what a test does not show: its topic's rules, and the reason for which consent would keep a run from the user of As, or "".
func (o *Operator) RulesOfTest(ctx context.Context, d campaign.Definition, test Test) (rules campaign.TopicRules, skipped string, err error) {
	compiled, err := o.Screener.Compile(ctx, d)
	if err != nil || test.As == "" {
		return compiled.Rules, "", err
	}
	subscriptions, err := o.Screener.Subscriptions(ctx, consent.Owner{UserID: test.As})
	if err != nil {
		return compiled.Rules, "", err
	}
	return compiled.Rules, subscriptions.Decide(consent.Kind{Channel: compiled.Channel, Topic: compiled.Topic}).Reason, nil
}

// TestProvider returns that of a campaign's first account, which is the one that a test is to prove.
func (o *Operator) TestProvider(ctx context.Context, definition campaign.Definition) (provider.Provider, error) {
	accounts, err := o.Ledger.Lanes.AccountsOf(ctx, definition)
	if err != nil {
		return nil, err
	}
	return o.Providers.ProviderOf(ctx, accounts[0], definition.Channel)
}

// screenTest waits if a filter says so. Someone is watching, so it waits no longer than a call may take.
func (o *Operator) screenTest(ctx context.Context, c *screen.Content, r message.Recipient) (*screen.Result, error) {
	deadline := o.Clock.Now().Add(o.SendTimeout)
	for {
		screened, err := o.Screener.Recipient(ctx, c, r)
		switch {
		case err != nil || len(screened.Recipients) > 0:
			return screened, err
		case len(screened.Failed) > 0:
			return nil, fmt.Errorf("nothing was sent, because it cannot be rendered for that recipient: %s; %s", screened.Failed[0].Reason, testAsAnother)
		case len(screened.Waiting) == 0:
			return nil, fmt.Errorf("nothing was sent, because that recipient is skipped as %s; %s", screened.Skips.Reasons[0], adviceOnSkip(screened.Skips.Reasons[0]))
		}
		wait := screened.Waiting[0]
		if wait.NotBefore.After(deadline) {
			return nil, fmt.Errorf("nothing was sent, because that recipient waits for %s until %s; test then, or with another", wait.Reason, words.Moment(wait.NotBefore))
		}
		if err := o.Clock.Sleep(ctx, wait.NotBefore.Sub(o.Clock.Now())); err != nil {
			return nil, err
		}
	}
}

const testAsAnother = "with --as, name a user who gets it"

func adviceOnSkip(reason string) string {
	if reason == message.SkippedByTemplate || reason == message.MissingValue {
		return testAsAnother
	}
	return "test with another"
}

// testRecipient never has the user ID of As, so that the link unsubscribes nobody but whoever is testing.
func testRecipient(ctx context.Context, c *screen.Content, test Test) (r message.Recipient, err error) {
	contact := audience.Contact{Values: c.Message.NewValues()}
	if c.ParseAddress != nil {
		r.Address, err = c.ParseAddress(test.To)
		if c.Channel == channel.Email {
			c.Message.Set(contact.Values, "email", string(r.Address))
		}
	} else if contact, err = readContact(ctx, c, "--to", test.To); err == nil {
		r.UserID, r.Devices = test.To, contact.Devices
		if _, none := c.AddressOf(contact); none != nil {
			err = fmt.Errorf("user %q has no device; test with one who has", test.To)
		}
	}
	if err == nil && test.As != "" {
		contact, err = readContact(ctx, c, "--as", test.As)
	} else if test.AsPreviewed {
		contact = audience.Contact{Values: c.Message.NewValues()}
	}
	if err != nil {
		return r, err
	}
	c.Message.Lay(contact.Values, test.Data)
	r.Values, r.Locale = inLocale(c.Message, contact, test.Locale)
	if test.AsPreviewed {
		r.UnsubscribeURL = withoutOwnLink(c.Message, r.Values, deadLink)
	}
	return r, nil
}

func readContact(ctx context.Context, c *screen.Content, flag, userID string) (audience.Contact, error) {
	contacts, err := c.People.Read(ctx, []string{userID})
	if err != nil {
		return audience.Contact{}, fmt.Errorf("%s %q: %w; it takes a user ID, such as drumbeat plan and drumbeat who show", flag, userID, err)
	}
	if !contacts[0].Found {
		return audience.Contact{}, fmt.Errorf("there is no contact with the ID %q; for some that exist, run: drumbeat plan %s", userID, words.Argument(c.Campaign))
	}
	return contacts[0], nil
}
