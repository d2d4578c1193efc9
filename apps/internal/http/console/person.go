package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
)

const (
	contactsTimeout = 5 * time.Second
	usersShown      = 10
	eventsShown     = 200
)

type personPage struct {
	// Users are those at the address that was typed.
	Users                 []string
	Events                []report.PersonEvent
	MoreUsers, MoreEvents int
	Receipts              []ledger.SingleStatus
	Standing              []consent.Standing
	// Incomplete is why the contacts view was not read.
	Incomplete string
}

func (c *Console) person(v *visit) error {
	var p personPage
	typed := v.Get("q")
	if typed == "" {
		return v.show(http.StatusOK, "person", p)
	}
	pseudonyms, err := c.Consent.Pseudonyms(v.ctx)
	if err != nil {
		return err
	}
	who, err := c.identify(v.ctx, typed)
	if errors.Is(err, context.DeadlineExceeded) {
		p.Incomplete = "the search of the contacts was stopped after " + span(contactsTimeout)
	} else if err != nil {
		p.Incomplete = c.reasonOf(v, err)
	}
	who.UsersAtAddress, p.MoreUsers = first(who.UsersAtAddress, usersShown)
	p.Users = who.UsersAtAddress
	var errs [3]error
	p.Events, errs[0] = c.Report.People.Histories(v.ctx, who.AllIDs(), func(id string) []message.Pseudonym { return who.Pseudonyms(pseudonyms, id) })
	p.Receipts, errs[1] = c.Report.People.Singles(v.ctx, who.AllIDs(), activeShown)
	p.Standing, errs[2] = c.Consent.StandingOf(v.ctx, who.Pseudonyms(pseudonyms, who.UsersAtAddress...))
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	slices.Reverse(p.Receipts)
	slices.SortStableFunc(p.Events, func(a, b report.PersonEvent) int { return cmp.Compare(b.RunID, a.RunID) })
	p.Events, p.MoreEvents = first(p.Events, eventsShown)
	return v.show(http.StatusOK, "person", p)
}

var errSearching = errors.New("another search of the contacts is under way")

// identify bounds what a look-up costs your database: an address means reading every contact.
func (c *Console) identify(ctx context.Context, typed string) (audience.Person, error) {
	ctx, cancel := context.WithTimeout(ctx, contactsTimeout)
	defer cancel()
	if strings.Contains(typed, "@") {
		select {
		case c.scanning <- struct{}{}:
			defer func() { <-c.scanning }()
		default: // those who waited here would keep a pause waiting at the door
			return audience.Person{IDs: []string{typed}}, errSearching
		}
	}
	who, err := c.Audience.Identify(ctx, typed)
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return who, err
}
