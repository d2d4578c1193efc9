package send

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
)

// An edit to a template reaches single messages within this time.
const templateKeptFor = 5 * time.Second

// template is a row of drumbeat.templates, ready to send.
type template struct {
	*campaign
	// needed is the variables that a message's data must have.
	needed []string
}

func (in *Instant) prepareTemplate(ctx context.Context, name string) (*template, error) {
	definition, err := in.Ledger.Template(ctx, name)
	if errors.Is(err, ledger.ErrNotFound) {
		return nil, audience.Fault("the template has been deleted")
	} else if err != nil {
		return nil, err
	}
	shape, err := in.Audience.Shape(ctx)
	if err != nil {
		return nil, err
	}
	c := &campaign{Definition: definition, single: true}
	if err := in.prepareToSend(ctx, c); err != nil {
		return nil, err
	}
	t := &template{campaign: c, needed: shape.Lacking(c.message)}
	if in.Links == nil && slices.Contains(c.message.Required(), message.UnsubscribeURL) && !shape.Has(message.UnsubscribeURL) {
		t.needed = append(t.needed, message.UnsubscribeURL)
	}
	return t, nil
}

// screen puts a single message through all that a batch goes through, and lays its data over the contact's columns.
func (in *Instant) screen(ctx context.Context, n *ledger.Notification) (*screening, error) {
	ctx, cancel := context.WithTimeout(ctx, screeningTimeout)
	defer cancel()
	t, err := in.templates.Get(n.Template, in.now(), templateKeptFor, func() (*template, error) { return in.prepareTemplate(ctx, n.Template) })
	if err != nil {
		return nil, err
	}
	if t.Channel != n.Channel {
		return nil, audience.Fault("the template's channel has been changed since the request")
	}
	own := *t.campaign
	own.runID = -n.ID // so that the frequency cap tells it from every run
	s, err := in.screenPeople(ctx, &own, []string{n.UserID})
	if err != nil || len(s.recipients) == 0 {
		return s, err
	}
	for _, name := range t.needed {
		if _, given := n.Data[name]; !given {
			return nil, audience.Fault(fmt.Sprintf("the template uses {{ %s }}, which neither the request's data nor the contact has", name))
		}
	}
	for i, name := range t.message.Columns {
		if value, given := n.Data[name]; given {
			s.recipients[0].Values[i] = value
		}
	}
	return s, nil
}
