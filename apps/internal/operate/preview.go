package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/screen"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/push"
)

const deadLink = "https://unsubscribe.invalid/"

// Preview is a campaign's message for one person.
type Preview struct {
	Sample
	// All has every language, and OwnLocale is that of the one which the person would get.
	All       *message.Message
	OwnLocale string
	// Skipped is the reason for which the person would get nothing, or is empty.
	Skipped string
	// Refused says why the message could not go as it is, or is nil.
	Refused error
}

// Preview renders the message that a test with AsPreviewed would send, but for its link, which leads nowhere. It stores nothing.
func (o *Operator) Preview(ctx context.Context, definition campaign.Definition, of Test) (p Preview, err error) {
	c, err := o.Screener.Prepare(ctx, definition, screen.ForPlan, 0)
	if err != nil {
		return p, err
	}
	contact := audience.Contact{Values: c.Message.NewValues()}
	if of.As != "" {
		if p.UserID, contact, err = o.previewedUser(ctx, c, of.As); err != nil {
			return p, err
		}
		if p.Skipped, err = o.whySkipped(ctx, c, p.UserID, contact); err != nil {
			return p, err
		}
	}
	p.Address, _ = c.AddressOf(contact) // someone who has none can still lend their variables
	p.All, p.OwnLocale = c.Message, c.Message.For(contact.Locale).Locale
	c.Message.Lay(contact.Values, of.Data)
	p.Values, p.Locale = inLocale(c.Message, contact, of.Locale)
	link := deadLink
	if shown := o.linkShown(c); shown != nil && c.Channel == channel.SMS {
		link = shown(p.UserID)
	}
	p.UnsubscribeURL = withoutOwnLink(c.Message, p.Values, link)
	if err := c.NewRenderer(o.Clock.Now()).Render(&p.Recipient); errors.Is(err, message.ErrBlank) {
		p.Refused = err
	} else if err != nil {
		return p, audience.Fault(explainRendering(err).Error() + "; give the ID of a user who gets it")
	}
	p.Message = c.Message.For(p.Locale).Shared([]message.Recipient{p.Recipient})
	if p.Refused == nil && c.Channel == channel.Push {
		p.Refused = push.Check(p.Message, p.Recipient)
	}
	return p, nil
}

// withoutOwnLink takes out the link that someone's own row has, which is live. It returns a dead one that is as
// long, since an SMS is billed by its length, or the usual one if the row has none.
func withoutOwnLink(m *message.Message, values []string, usual string) string {
	var own string
	if i := slices.Index(m.Columns, message.UnsubscribeURL); i >= 0 {
		own = values[i]
	}
	m.Set(values, message.UnsubscribeURL, "")
	if own == "" {
		return usual
	}
	return (deadLink + strings.Repeat("0", len(own)))[:len(own)]
}

func (o *Operator) previewedUser(ctx context.Context, c *screen.Content, typed string) (userID string, _ audience.Contact, err error) {
	if userID, err = o.Audience.StoredID(ctx, typed); err != nil {
		return "", audience.Contact{}, err
	}
	contacts, err := c.People.Read(ctx, []string{userID})
	if err == nil && contacts[0].Found {
		return userID, contacts[0], nil
	} else if err == nil || audience.IsFault(err) && o.isNoUserID(ctx, userID) {
		err = audience.Fault(fmt.Sprintf("there is no contact with the ID %.200q; give a user's ID, email address or phone number", typed))
	}
	return "", audience.Contact{}, err
}

// isNoUserID reports whether a text is not of the type of the contacts' IDs.
func (o *Operator) isNoUserID(ctx context.Context, typed string) bool {
	shape, err := o.Audience.Shape(ctx)
	if err != nil {
		return false
	}
	_, malformed := shape.UserID(typed)
	return malformed != nil
}

// whySkipped asks the screening that a run would. A template's depends on what comes with each message, so it goes by the address alone.
func (o *Operator) whySkipped(ctx context.Context, c *screen.Content, userID string, contact audience.Contact) (string, error) {
	if c.IsTemplate {
		if _, err := c.AddressOf(contact); errors.Is(err, channel.ErrNoAddress) {
			return "no_address", nil
		}
		return "", nil
	}
	screened, err := o.Screener.People(ctx, c, []string{userID})
	if err != nil || len(screened.Skips.Reasons) == 0 {
		return "", err
	}
	return screened.Skips.Reasons[0], nil
}
