package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
)

func (c *cli) whoCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "who USER_ID",
		Short: "Show what one person was sent, or why not",
		Long: `Shows a person's outcome in every run that had them in its audience, oldest first,
and what became of each message. It then shows what is still to come, their suppressions,
which topics they would get now and why, and who changed each choice, when and how.
Given an address, it looks for the users who have it now, which reads the whole
contacts view, and for a contact of an imported list.`,
		Example: `  drumbeat who 42
  drumbeat who ada@example.com --json`,
		RunE: c.withLedger(func(ctx context.Context, a *app.App, args []string) error {
			p, contactsErr := a.Audience.Identify(ctx, operate.Support{Operator: a.Operator}.Recognise(ctx, args[0]))
			history, err := a.Operator.Who(ctx, p, singleMessagesShown)
			// The ledger alone answers for an ID as it is stored, even while the contacts are out of reach.
			if len(history.Events) == 0 {
				err = errors.Join(err, contactsErr)
			}
			if err != nil {
				return err
			} else if asJSON {
				return json.NewEncoder(c.out).Encode(history.Events)
			}
			c.sayf("%s", historyPage(args[0], history))
			return nil
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print an array of the rows of drumbeat.history, each with its user_id, delivery and account")
	return command
}

const singleMessagesShown = 50

func historyPage(typed string, h operate.History) string {
	events := [][]string{{"USER", "RUN", "CAMPAIGN", "OUTCOME", "AT", "REASON", ""}}
	for _, e := range h.Events {
		if len(e.Delivery) > 0 {
			events[0][6] = "DELIVERY"
		}
		events = append(events, []string{e.UserID, fmt.Sprint(e.RunID), e.Campaign, e.Outcome, localTime(e.At), withAccount(e.Reason, e.Account), strings.Join(e.Delivery, ", ")})
	}
	runs := table("lrlllll", events)
	if len(h.Events) == 0 {
		runs = fmt.Sprintf("No run had %q in its audience, or none within DRUMBEAT_RETENTION.", typed)
	}
	var coming, singles, suppressions, changes [][]string
	for _, s := range h.Singles {
		for _, before := range s.Tried {
			singles = append(singles, []string{localTime(&s.CreatedAt), s.EventID, before.Template, before.Channel, before.Outcome, before.Reason})
		}
		singles = append(singles, []string{localTime(&s.CreatedAt), s.EventID, s.Template, s.Channel, s.Outcome, withAccount(s.Reason, s.Account)})
	}
	for _, e := range h.Suppressions {
		detail := strings.TrimSuffix(string(e.Reason)+", by "+e.Channel+": "+strings.Join(strings.Fields(e.Detail), " "), ": ")
		suppressions = append(suppressions, []string{localTime(&e.At), "suppressed", detail, words.Cut(string(e.Address), 60)})
	}
	for _, change := range h.Changes {
		changes = append(changes, []string{localTime(&change.At), cmp.Or(change.UserID, "the address"), operate.DescribeChoice(change.Kind, change.Wanted), operate.DescribeOrigin(change.Origin)})
	}
	for _, c := range h.Coming {
		when := "not known yet"
		if c.NotBefore != nil {
			when = "from " + localTime(c.NotBefore)
		}
		coming = append(coming, []string{c.UserID, c.Campaign, when, operate.DescribeComing(c)})
	}
	sections := []string{runs, section("To come", "llll", coming), section("Latest single messages", "llllll", singles), section("Suppressions", "llll", suppressions)}
	for _, p := range h.Preferences {
		sections = append(sections, preferencesPage(p, true))
	}
	return paragraphs(append(sections, section("Changes of choice", "llll", changes))...)
}

func preferencesPage(p operate.Preferences, withTimes bool) string {
	var rows [][]string
	for _, s := range p.Subscriptions {
		var chosen string
		if at := s.ChosenAt(); at != nil && withTimes {
			chosen = localTime(at)
		}
		rows = append(rows, []string{s.State(), s.Label(), s.Why(), chosen})
	}
	page := section("What "+p.Name()+" is subscribed to now", "llll", rows)
	if p.Unread != nil {
		page += fmt.Sprintf("\n  This may be wrong, since their contact could not be read: %v", p.Unread)
	}
	return page
}

func withAccount(reason, account string) string {
	if other := report.OtherAccount(account); other != "" {
		return reason + " (through " + other + ")"
	}
	return reason
}

func (c *cli) forgetCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "forget USER_ID",
		Short: "Remove a person from all that Drumbeat stores",
		Long: `Removes a person from every run, list, single message, waiting event and result file.
The totals stay as they are, and a send to them that is pending is skipped. It cannot be undone.
Only a keyed hash of an opt-out or suppression is kept, so that it stays in force.
Delete them from your own tables too, or the next audience will have them again.
For a contact of an imported list, give their address.`,
		Example: `  drumbeat forget 42
  drumbeat forget guest@example.com`,
		RunE: c.withLedger(c.forget),
	}
}

func (c *cli) forget(ctx context.Context, a *app.App, args []string) error {
	typed := args[0]
	p, err := a.Audience.Identify(ctx, typed)
	if err != nil {
		return fmt.Errorf("nothing was removed: %w", err)
	}
	found, err := a.Operator.Forget(ctx, p)
	if err != nil {
		return err
	}
	if found == (operate.Forgotten{}) {
		c.sayf("Drumbeat stores nothing under %q.", typed)
	} else {
		c.sayf("Forgot %q. Runs that had them: %d. Lists: %d. Single messages: %d.", typed, found.Runs, found.Lists, found.Singles)
	}
	if found.OptOuts > 0 {
		c.sayf("Their opt-outs and suppressions stay in force, under a keyed hash.")
	}
	if !slices.ContainsFunc(p.IDs, func(id string) bool { _, known := audience.MailboxOfContact(id); return known }) {
		c.sayf("No address is known for that ID, so one in a list or a suppression may remain. To remove it: drumbeat forget ADDRESS")
	}
	if others := p.UsersAtAddress; len(others) > 0 && (len(others) > 1 || others[0] != typed) {
		c.sayf("That is also the address of these users, who are forgotten only by their ID: %s", strings.Join(others, ", "))
	}
	return nil
}
