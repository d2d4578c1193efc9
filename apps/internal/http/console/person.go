package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
)

const (
	contactsTimeout = 5 * time.Second
	usersShown      = 10
	eventsShown     = 200
)

var personRoutes = []route{
	get("person", access.LookUp, (*Console).person).inMenu("People"),
	post("preference", access.ChangePeople, (*Console).choose),
}

type personPage struct {
	operate.History
	// Users are those at the address that was typed.
	Users                 []string
	MoreUsers, MoreEvents int
	// Incomplete is why the contacts view was not read.
	Incomplete string
}

func (c *Console) person(v *visit) error {
	var p personPage
	typed := v.Get("q")
	if typed == "" {
		return v.show(http.StatusOK, "person", p)
	}
	who, err := c.identify(v.ctx, typed)
	if errors.Is(err, context.DeadlineExceeded) {
		p.Incomplete = "the search of the contacts was stopped after " + span(contactsTimeout)
	} else if err != nil {
		p.Incomplete = c.reasonOf(v, err)
	}
	who.UsersAtAddress, p.MoreUsers = first(who.UsersAtAddress, usersShown)
	p.Users = who.UsersAtAddress
	if p.History, err = c.Who(v.ctx, who, activeShown); err != nil {
		return err
	}
	slices.Reverse(p.Singles)
	slices.Reverse(p.Changes)
	slices.SortStableFunc(p.Events, func(a, b report.PersonEvent) int { return cmp.Compare(b.RunID, a.RunID) })
	p.Events, p.MoreEvents = first(p.Events, eventsShown)
	return v.show(http.StatusOK, "person", p)
}

// identify bounds what a look-up costs your database: an address means reading every contact.
func (c *Console) identify(ctx context.Context, typed string) (audience.Person, error) {
	ctx, cancel := context.WithTimeout(ctx, contactsTimeout)
	defer cancel()
	if strings.Contains(typed, "@") {
		select {
		case c.scanning <- struct{}{}:
			defer func() { <-c.scanning }()
		default: // to wait here would use up the request limit that a pause needs too
			return audience.Person{IDs: []string{typed}}, errors.New("another search of the contacts is under way")
		}
	}
	who, err := c.Audience.Identify(ctx, typed)
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return who, err
}
