package audience

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/spelling"
)

// A member's own locale and time zone are in the first of these variables that they have.
var (
	localeVariables   = []string{"locale", "language"}
	timezoneVariables = []string{"timezone", "time_zone"}
)

// listAudience is an imported list as an audience. It finds the list by name each
// time, so a run in progress sees a new import as it sees a changed user.
type listAudience struct {
	*view
	request Request
	// users reads the members who are users, and is nil when there is no contacts view.
	users *contacts
}

// listVariable names the variable that has a member's address on a channel.
// It is empty on a channel without addresses, and for email, which list_members has as a column.
func listVariable(channelName string) string {
	if column := channel.Of(channelName).AddressColumn; column != "email" {
		return column
	}
	return ""
}

func (l *listAudience) byEmail() bool { return channel.Of(l.request.Channel).AddressColumn == "email" }

func (s *Source) listPeople(ctx context.Context, request Request) (People, error) {
	v, err := s.describe(ctx)
	if err != nil {
		return nil, err
	}
	l := &listAudience{view: v, request: request}
	if _, err := l.find(ctx, s.Lists); err != nil {
		return nil, err
	}
	if len(v.columns) == 0 {
		if strings.TrimSpace(request.OnlyIf) != "" {
			return nil, faultf("only_if is a condition on a row of %s, which does not exist; make that view, or drop only_if", s.Contacts)
		}
		if request.TopicOnlyIf != "" {
			return nil, faultf("the only_if of the topic %q is a condition on a row of %s, which does not exist; make that view, or use another topic", request.Topic, s.Contacts)
		}
		return l, nil
	}
	l.users, err = v.reader(ctx, Request{
		Channel: request.Channel, List: request.List, MostBytes: request.MostBytes, Topic: request.Topic, TopicOnlyIf: request.TopicOnlyIf,
		Needs: request.Needs, OnlyIf: request.OnlyIf, Locale: request.Locale && slices.Contains(v.columns, "locale"), Timezone: request.Timezone,
	})
	return l, err
}

// find returns the list's ID, if it exists and has what the request needs.
func (l *listAudience) find(ctx context.Context, db postgres.Querier) (id int64, err error) {
	name := l.request.List
	var variables []string
	err = db.QueryRow(ctx, `SELECT id, variables FROM drumbeat.lists WHERE name = $1`, name).Scan(&id, &variables)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, missingList(ctx, db, name)
	} else if err != nil {
		return 0, fmt.Errorf("read list %q: %w", name, err)
	}
	known := slices.Concat(variables, []string{"email", "user_id"}, l.columns)
	if variable, err := l.missing(l.request.Needs, known); err != nil {
		return 0, err
	} else if variable != "" {
		slices.Sort(known)
		return 0, faultf("%s uses {{ %s }}, but neither list %q nor %s has such a column; import a file that has it, or use one of: %.400s%s",
			l.request.Where(variable), variable, name, l.Contacts, strings.Join(slices.Compact(known), ", "), spelling.Suggestion(variable, known))
	}
	if address := listVariable(l.request.Channel); address != "" && !slices.Contains(known, address) {
		return 0, faultf("neither list %q nor %s has a column %s; import a file that has it", name, l.Contacts, address)
	}
	if l.request.Locale && !slices.Contains(known, "locale") && !slices.Contains(variables, "language") {
		return 0, faultf("the content has translations, but neither list %q nor %s has a column locale to choose by; import a file that has it", name, l.Contacts)
	}
	return id, nil
}

func missingList(ctx context.Context, db postgres.Querier, name string) error {
	var others string
	err := db.QueryRow(ctx, `
		SELECT coalesce(', or name one of: ' || string_agg(name, ', '), '')
		FROM (SELECT name FROM drumbeat.lists ORDER BY imported_at DESC LIMIT 10) latest`).Scan(&others)
	if err != nil {
		return err
	}
	return faultf("there is no list named %q; make it with drumbeat import LIST FILE%.400s", name, others)
}

func (l *listAudience) readUsers(ctx context.Context, userIDs []string) ([]Contact, error) {
	switch {
	case len(userIDs) == 0:
		return nil, nil
	case l.users == nil:
		return nil, faultf("list %q has users in it, but the contacts view %s does not exist; name yours in DRUMBEAT_CONTACTS, or import the list again",
			l.request.List, l.Contacts)
	}
	return l.users.Read(ctx, userIDs)
}

// Withheld returns the variables that keep a member from being reached on a channel: its address, empty.
// No other variable is ever stored empty.
func Withheld(ch string) map[string]string {
	return map[string]string{channel.Of(ch).AddressColumn: ""}
}

// listMember is a row of drumbeat.list_members. A user's email is NULL there, and that of a contact who has only a number is empty.
type listMember struct {
	Found, IsContact bool
	Email            string
	Variables        map[string]string
}

// A new list has no statistics, so the lateral join forces a look-up by key for each member.
const readMembersSQL = `
	SELECT m.user_id IS NOT NULL, m.email IS NOT NULL, coalesce(m.email, ''),
		(SELECT jsonb_object_agg(name, m.variables -> name) FROM unnest($3::text[]) name WHERE m.variables ? name)
	FROM unnest($2::text[]) WITH ORDINALITY wanted (id, place) LEFT JOIN LATERAL (
		SELECT * FROM drumbeat.list_members WHERE list_id = $1 AND user_id = wanted.id LIMIT 1) m ON true
	ORDER BY wanted.place`

// Read implements People.
func (l *listAudience) Read(ctx context.Context, userIDs []string) ([]Contact, error) {
	members, err := l.readMembers(ctx, userIDs)
	if err != nil {
		return nil, err
	}
	var matched []string
	for i, member := range members {
		if member.Found && !member.IsContact {
			matched = append(matched, userIDs[i])
		}
	}
	users, err := l.readUsers(ctx, matched)
	if err != nil {
		return nil, err
	}
	found := make([]Contact, len(userIDs))
	for i, member := range members {
		if member.IsContact {
			// A condition on a row of the view cannot be true of someone who has none.
			found[i] = Contact{Found: true, Address: member.Email, Excluded: l.users != nil && l.users.onlyIf != ""}
		} else if member.Found {
			found[i], users = users[0], users[1:]
		}
		if found[i].Found {
			l.overlay(&found[i], userIDs[i], member)
		}
	}
	return found, nil
}

// readMembers sees one import throughout, so the variables that it checks are those that it reads.
func (l *listAudience) readMembers(ctx context.Context, userIDs []string) (members []listMember, err error) {
	err = pgx.BeginTxFunc(ctx, l.Lists, postgres.ReadOnly(ctx, `SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`), func(tx pgx.Tx) error {
		id, err := l.find(ctx, tx)
		if err != nil {
			return err
		}
		members, err = postgres.Collect[listMember](tx.Query(ctx, readMembersSQL, id, userIDs, slices.Concat(l.request.Names(), localeVariables, timezoneVariables, []string{channel.Of(l.request.Channel).AddressColumn})))
		return err
	})
	return members, err
}

// overlay puts a member's own values over those from the view.
func (l *listAudience) overlay(contact *Contact, userID string, member listMember) {
	variables, byEmail := member.Variables, l.byEmail()
	values := contact.Values
	if values == nil {
		values = l.request.NewValues()
	}
	for i, name := range l.request.Names() {
		own := variables[name]
		switch {
		case name == "user_id" && values[i] != "" && i >= len(l.request.Columns): // a user's keeps its type
			continue
		case name == "user_id":
			own = userID
		case name == "email" && (byEmail || member.Email != ""):
			own = contact.Address
		case l.request.Where(name) != "": // the two below are then shown, and not only formatted by
		case name == localeVariables[0]:
			own = cmp.Or(own, variables[localeVariables[1]])
		case name == timezoneVariables[0]:
			own = cmp.Or(own, variables[timezoneVariables[1]])
		}
		if own != "" && i >= len(l.request.Columns) {
			values[i] = message.CellJSON(own)
		} else if own != "" {
			values[i] = own
		}
	}
	if !byEmail && member.Email != "" {
		contact.Address = ""
	}
	// A user's own number comes first, as their own email address does.
	if address := listVariable(l.request.Channel); address != "" {
		contact.Address = cmp.Or(contact.Address, variables[address])
	}
	if own, stored := variables[channel.Of(l.request.Channel).AddressColumn]; stored && own == "" {
		contact.Address = ""
	}
	contact.Timezone = cmp.Or(variables[timezoneVariables[0]], variables[timezoneVariables[1]], contact.Timezone)
	contact.Values = values
	if l.request.Locale {
		contact.Locale = cmp.Or(variables[localeVariables[0]], variables[localeVariables[1]], contact.Locale)
	}
}

// ValueColumns implements People. A list's values are read at each call, so none is stored.
func (*listAudience) ValueColumns() []string { return nil }

// WithValues implements People.
func (l *listAudience) WithValues([]string, map[string]Values) People { return l }
