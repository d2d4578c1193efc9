package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
)

const (
	contactsTimeout = 5 * time.Second
	usersShown      = 10
	eventsShown     = 30
)

var personRoutes = []route{
	get("person", access.LookUp, (*Console).person).inMenu("People"),
	get("why", access.LookUp, (*Console).why),
	post("preference", access.ChangePeople, (*Console).choose),
	get("lift", access.ChangePeople, (*Console).askToLift),
	post("lift", access.ChangePeople, (*Console).lift),
	get("forget", access.ChangePeople, toForget((*Console).askToForget)),
	post("forget", access.ChangePeople, toForget((*Console).forget)),
}

func (c *Console) support() operate.Support { return operate.Support{Operator: c.Operator} }

// found is what a look-up has found.
type found struct {
	// Read is what was typed or, if that held an address or a number in another form, its usual one.
	Read string
	// Users are those at the address.
	Users    paged[string]
	Contacts []operate.Contact
	operate.History
	// Incomplete is why the contacts view was not read. LacksIndex means that an index would probably mend that.
	Incomplete string
	LacksIndex bool
}

// lookUp reads as many single messages and changes as the pages of those lists that the visit asks for.
func (c *Console) lookUp(v *visit, typed string) (f found, err error) {
	f.Read = c.support().Recognise(v.ctx, typed)
	who, err := c.identify(v.ctx, f.Read)
	f.Users = pageOf(v, "users", usersShown, who.UsersAtAddress)
	who.UsersAtAddress = f.Users.Rows
	for _, id := range who.Recipients() {
		contact, unread := c.support().Contact(v.ctx, id)
		f.Contacts, err = append(f.Contacts, contact), cmp.Or(err, unread)
	}
	if err != nil {
		f.Incomplete, f.LacksIndex = c.whyUnread(v, err), errors.Is(err, context.DeadlineExceeded) && f.Form() != "user ID"
	}
	f.History, err = c.Who(v.ctx, who, max(v.pageNumber("singles"), v.pageNumber("changes"))*rowsShown+1)
	slices.SortStableFunc(f.Events, func(a, b report.PersonEvent) int { return cmp.Compare(b.RunID, a.RunID) })
	return f, err
}

func (c *Console) whyUnread(v *visit, err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "the search of the contacts was stopped after " + span(contactsTimeout)
	}
	return c.reasonOf(v, err)
}

// Nobody reports whether nothing at all is known under what was typed.
func (f found) Nobody() bool {
	return len(f.Events)+len(f.Singles)+len(f.Suppressions)+len(f.Changes) == 0 &&
		!slices.ContainsFunc(f.Contacts, func(c operate.Contact) bool { return c.InView || len(c.Addresses) > 0 })
}

// IsOnly reports whether all that was found is of this ID, which a row then need not name.
func (f found) IsOnly(userID string) bool {
	return len(f.Contacts) == 1 && f.Contacts[0].UserID == userID
}

// Form is how the text was read: as an email address, a phone number or a user ID.
func (f found) Form() string {
	if _, ch, err := channel.ParseAddress(f.Read); err != nil {
		return "user ID"
	} else if ch == channel.SMS {
		return "phone number"
	}
	return "email address"
}

// Doubt says how someone may exist though Nobody was found.
func (f found) Doubt() string {
	switch {
	case f.Form() == "email address":
		return "Someone who has since changed their address is found by their user ID."
	case f.Form() == "phone number":
		return "Only the contacts' column phone is searched, and a number there without a country's code needs DRUMBEAT_SMS_REGION. Try their user ID."
	case channel.LooksLikePhone(f.Read):
		return "If it is a phone number, it could not be read as one. Write it with a + and its country's code."
	case strings.Contains(f.Read, "@"):
		return "If it is an email address, it is not one well-formed address. Check it for a slip."
	}
	return "Names cannot be looked up."
}

type personPage struct {
	found
	Entries []operate.Suppression
	Runs    paged[report.PersonEvent]
	Latest  paged[ledger.SingleStatus]
	Choices paged[consent.Change]
	Next    paged[operate.Next]
	// Scheduled campaigns have read no audience yet, so each may or may not have them.
	Scheduled paged[report.Upcoming]
}

// Done is what the page says after an action.
func (personPage) Done(action string) string {
	return map[string]string{
		"chosen":    "The choice is saved. The table shows what they get now.",
		"lifted":    "The suppression is lifted. If the provider keeps its own list, remove the address there too.",
		"forgotten": "They are forgotten. Delete them from your own tables too, or the next audience will have them again.",
	}[action]
}

func (c *Console) person(v *visit) (err error) {
	var p personPage
	if v.Get("q") == "" {
		return v.show(http.StatusOK, "person", p)
	}
	if p.found, err = c.lookUp(v, v.Get("q")); err != nil {
		return err
	}
	slices.Reverse(p.Singles)
	slices.Reverse(p.Changes)
	p.Entries = p.SuppressionsFor(p.Read, p.Contacts)
	p.Runs, p.Latest, p.Choices = pageOf(v, "history", eventsShown, p.Events), pageOf(v, "singles", rowsShown, p.Singles), pageOf(v, "changes", rowsShown, p.Changes)
	coming := pageOf(v, "next", rowsShown, p.Coming)
	p.Next.place = coming.place
	if p.Next.Rows, err = c.support().Next(v.ctx, coming.Rows); err != nil {
		return err
	}
	p.Scheduled, err = readPage(v, "scheduled", fewShown, func(offset, limit int) ([]report.Upcoming, error) {
		return c.Report.Campaigns.Scheduled(v.ctx, offset, limit)
	})
	if err != nil {
		return err
	}
	return v.show(http.StatusOK, "person", p)
}

// identify bounds what a look-up costs your database: without an index, an address or a number means reading every contact.
func (c *Console) identify(ctx context.Context, typed string) (audience.Person, error) {
	who := audience.Person{IDs: []string{typed}}
	_, _, notAnAddress := channel.ParseAddress(typed)
	err := c.readContacts(ctx, notAnAddress == nil, func(ctx context.Context) (err error) {
		who, err = c.Audience.Identify(ctx, typed)
		return err
	})
	return who, err
}

// readContacts gives a read its time. Of those that may scan your tables, it lets one run at once.
func (c *Console) readContacts(ctx context.Context, scans bool, read func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, contactsTimeout)
	defer cancel()
	if scans {
		select {
		case c.scanning <- struct{}{}:
			defer func() { <-c.scanning }()
		default: // to wait here would use up the request limit that a pause needs too
			return errors.New("another search of the contacts is under way")
		}
	}
	if err := read(ctx); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}
