package audience

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Source is where the people are.
type Source struct {
	// Pool is the database that has the contacts view.
	Pool *pgxpool.Pool
	// Lists is the ledger's database, which has the imported lists. It may be Pool.
	Lists *pgxpool.Pool
	// Contacts and Devices are the views' names, as SQL.
	Contacts, Devices string
	// Region is the country of a phone number without a country code.
	Region string
	// Timeout bounds an audience's query.
	Timeout time.Duration
	// HasLinks says that Drumbeat fills in message.UnsubscribeURL, so no column need have that name.
	HasLinks bool
}

// Request is what a campaign needs to know.
type Request struct {
	// One of SQL and List says who.
	SQL, List string
	// Chooser, if set, says who instead. A List then only has their variables and contacts.
	Chooser Chooser
	// Channel says which address is read. Empty is email.
	Channel string
	// OnlyIf, if set, is a condition on a contact's row.
	OnlyIf string
	// TopicOnlyIf, if set, is the condition of the topic that Topic names.
	Topic, TopicOnlyIf string
	// Refuse, if set, says why each of some contacts would be skipped, or "". It is asked about those who share a mailbox.
	Refuse func(ctx context.Context, userIDs []string, contacts []Contact) ([]string, error)
	// Needs is the variables that the content uses.
	message.Needs
	// RunID, unless 0, is a run that has stored the values of its query.
	RunID int64
	// AnyColumns reads a column that the view lacks as NULL, for a caller that has values of its own.
	AnyColumns bool
	// Locale asks for each contact's locale, because there are translations.
	Locale bool
	// MostBytes, unless 0, bounds the values that one Read of the view holds. Past it the error is an Oversize.
	MostBytes int
	// Timezone asks for each contact's time zone, if there is such a column.
	Timezone bool
	// Group, if set, gives each Member's Group from their Address, Locale and Timezone.
	Group func(Contact) uint32
}

// RequestFor returns the request of a campaign or a template. That of several variants has the variables of them all, and is only for a Stream.
func RequestFor(c campaign.Compiled) Request {
	request := Request{
		Channel: c.Channel, SQL: c.AudienceSQL, List: cmp.Or(c.List, c.FirstList), OnlyIf: c.OnlyIf, Topic: c.Topic, TopicOnlyIf: c.Rules.OnlyIf, Timezone: c.GoesByZone(),
	}
	for _, variant := range c.Variants {
		request.Add(variant.Needs)
		request.Locale = request.Locale || len(variant.Translations) > 0
	}
	return request
}

// missing returns the first of the variables that neither the columns nor Drumbeat can fill.
func (s *Source) missing(needs message.Needs, columns []string) (string, error) {
	for _, variable := range needs.Names() {
		switch {
		case slices.Contains(columns, variable) || needs.Where(variable) == "":
		case variable != message.UnsubscribeURL:
			return variable, nil
		case !s.HasLinks:
			return "", faultf("the content uses {{ %s }}, which would be a dead link; set DRUMBEAT_PUBLIC_URL to the gateway's address, "+
				"or give %s a column of that name with links of your own", variable, s.Contacts)
		}
	}
	return "", nil
}

// People is one campaign's audience. Its methods may be called concurrently.
type People interface {
	// Stream calls do once for each distinct member, in bounded memory, and stops at its first error.
	// Members come mostly in order of ID, which lets a search for one person skip most batches.
	Stream(ctx context.Context, do func(Member) error) error
	// Read returns a contact for each ID, in order, as they are now.
	Read(ctx context.Context, userIDs []string) ([]Contact, error)
	// ValueColumns names the columns in each Member's Values.
	ValueColumns() []string
	// WithValues returns the same people, whose Read takes those values from what a Stream gave, whose ValueColumns include its own.
	WithValues(columns []string, values map[string]Values) People
}

// Member is one person in an audience.
type Member struct {
	UserID string
	// Skip is set for all but one of the members who share a mailbox: duplicate_address, or a reason of their own.
	Skip string
	// Of is how many members there are.
	Of int64
	// Group is what Request.Group gave, or 0.
	Group  uint32
	Values Values
}

// Contact is what is known of a person at send time. NULL is empty.
type Contact struct {
	Found bool
	// Excluded means that Request.OnlyIf is not true of them.
	Excluded bool
	// MeetsTopic means that Request.TopicOnlyIf is true of them.
	MeetsTopic bool
	// Address is as the row has it: an email address, a phone number, or nothing on a channel that has neither.
	Address string
	// Elsewhere means that a single message has put another address in place of the row's.
	Elsewhere bool
	// Devices is for a push.
	Devices          []message.Device
	Locale, Timezone string
	// Values follows Request.Names.
	Values []string
}

// People checks all of a request that can be checked without reading anyone.
func (s *Source) People(ctx context.Context, request Request) (People, error) {
	if request.Chooser != nil {
		unchosen := request
		unchosen.Chooser = nil
		people, err := s.People(ctx, unchosen)
		return chosen{people, s, request}, err
	}
	if request.List != "" {
		return s.listPeople(ctx, request)
	}
	c, err := s.contacts(ctx, request)
	if err != nil {
		return nil, err
	}
	q := query{contacts: c, sql: request.SQL, group: request.Group, refuse: request.Refuse}
	if err = q.resolve(ctx, request); err == nil && !request.AnyColumns {
		err = q.checkVariables(request)
	}
	return q, err
}

// Fault is a mistake in a campaign or the contacts view. Trying again cannot help.
type Fault string

func (f Fault) Error() string { return string(f) }

func faultf(format string, args ...any) error { return Fault(fmt.Sprintf(format, args...)) }

// IsFault reports whether err is a Fault.
func IsFault(err error) bool {
	_, ok := errors.AsType[Fault](err)
	return ok
}

// blame turns the server's refusal of a statement into a Fault, and leaves other errors as they are.
func blame(err error, what string) error {
	if words, refused := postgres.Refusal(err); refused {
		return faultf("%s: %s", what, words)
	}
	return err
}
