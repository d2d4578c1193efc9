package operate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
)

// Preferences is what one user, or one contact of a list, would get now, as far as consent goes.
type Preferences struct {
	UserID string
	// Subscriptions is in order of topic and channel. It ends with one for each channel that has no topic, and stands for all others.
	Subscriptions []Subscription
	// Unread is why their contact could not be read, without which the decisions may be wrong.
	Unread error

	pseudonyms []message.Pseudonym
}

// Subscription is the decision about one kind of message.
type Subscription struct {
	consent.Kind
	consent.Decision
	// Locked means that no choice would bring it, and Wanted that their choices alone would.
	Locked, Wanted bool
}

// Preferences covers every topic that is in use or that they have chosen about. userID is as it is stored.
func (o *Operator) Preferences(ctx context.Context, userID string) (Preferences, error) {
	subscriptions, err := o.Screener.Subscriptions(ctx, consent.Owner{UserID: userID})
	if err != nil {
		return Preferences{}, err
	}
	kinds, err := o.Consent.KindsInUse(ctx)
	if err != nil {
		return Preferences{}, err
	}
	channels := []string{channel.Default}
	for _, kind := range kinds {
		channels = append(channels, kind.Channel)
	}
	for _, records := range subscriptions.Records {
		for _, record := range records {
			// A choice of a topic on every channel has a record for each, in use or not.
			everywhere := !slices.ContainsFunc(channel.Names, func(name string) bool {
				return !slices.ContainsFunc(records, func(r consent.Record) bool { return r.Kind == consent.Kind{Channel: name, Topic: record.Topic} })
			})
			if record.Channel != "" && (!everywhere || slices.Contains(channels, record.Channel)) {
				kinds = append(kinds, record.Kind)
			}
		}
	}
	for _, name := range channels {
		kinds = append(kinds, consent.Kind{Channel: name})
	}
	slices.SortFunc(kinds, func(a, b consent.Kind) int {
		if (a.Topic == "") != (b.Topic == "") {
			return cmp.Compare(b.Topic, a.Topic)
		}
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Channel, b.Channel))
	})
	p := Preferences{UserID: userID, Unread: subscriptions.Unread, pseudonyms: subscriptions.Pseudonyms()}
	for _, kind := range slices.Compact(kinds) {
		p.Subscriptions = append(p.Subscriptions, Subscription{kind, subscriptions.Decide(kind), !subscriptions.CanChoose(kind), subscriptions.Wants(kind)})
	}
	return p, nil
}

// Name is what to call them in a sentence.
func (p Preferences) Name() string {
	if _, isListContact := audience.MailboxOfContact(p.UserID); isListContact {
		return "the address"
	}
	return "user " + p.UserID
}

// State is subscribed, or the reason for which a run would skip them.
func (s Subscription) State() string { return cmp.Or(s.Reason, "subscribed") }

// Label names the kind.
func (s Subscription) Label() string { return cmp.Or(s.Topic, "any other topic") + ", by " + s.Channel }

// ChosenAt is when the choice that decides was last stated, or nil if none does.
func (s Subscription) ChosenAt() *time.Time {
	if s.Record == nil || s.Record.Suppression != "" {
		return nil
	}
	return &s.Record.At
}

// Why words the decision's cause.
func (s Subscription) Why() string { return s.WhyUntil("drumbeat suppress remove") }

// WhyUntil is Why for a reader who has another way to end a suppression.
func (s Subscription) WhyUntil(lifted string) string {
	switch s.Cause {
	case consent.BySuppression:
		why := "the address is suppressed (" + string(s.Record.Suppression) + "), until " + lifted
		if !s.Wanted {
			why += ", and they have opted out or not opted in"
		}
		return why
	case consent.ByOwnChoice:
		return "their own choice"
	case consent.ByMailbox:
		return "the address was unsubscribed, and they have not chosen since"
	case consent.ByOptIn:
		return "the topic is opt-in, and they have not opted in"
	case consent.ByCondition:
		return "the topic's only_if is not true of them"
	}
	return "they have not chosen"
}

// DescribeChoice words a choice.
func DescribeChoice(kind consent.Kind, wanted bool) string {
	state := "off"
	if wanted {
		state = "on"
	}
	return "turned " + state + " " + cmp.Or(kind.Topic, "every topic") + ", by " + cmp.Or(kind.Channel, "every channel")
}

// DescribeOrigin words how a choice came, and from whom.
func DescribeOrigin(by consent.Origin) string {
	if by.Actor == "" {
		return "through " + by.Route
	}
	return "through " + by.Route + " (" + by.Actor + ")"
}
