package main

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
)

func (c *cli) whoCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "who USER_ID",
		Short: "Show what one person was sent, or why not",
		Long: `Shows a person's outcome in every run that had them in its audience, oldest first,
what became of each message, and any suppression or opt-out that holds for them now.
Given an address, it looks for the users who have it now, which reads the whole
contacts view, and for a contact of an imported list.`,
		Example: `  drumbeat who 42
  drumbeat who ada@example.com --json`,
		Args: takes("USER_ID"),
		RunE: c.withLedger(func(ctx context.Context, a *app.App, args []string) error { return c.who(ctx, a, args[0], asJSON) }),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print an array of the rows of drumbeat.history, each with its user_id and delivery")
	return command
}

const singleMessagesShown = 50

func (c *cli) who(ctx context.Context, a *app.App, typed string, asJSON bool) error {
	pseudonyms, err := a.Consent.Pseudonyms(ctx)
	if err != nil {
		return err
	}
	p, contactsErr := a.Audience.Identify(ctx, typed)
	events, err := a.Report.People.Histories(ctx, p.AllIDs(), func(id string) []message.Pseudonym { return p.Pseudonyms(pseudonyms, id) })
	// The ledger alone answers for an ID as it is stored, even while the contacts are out of reach.
	if len(events) == 0 {
		err = errors.Join(err, contactsErr)
	}
	switch {
	case err != nil:
		return err
	case asJSON:
		return json.NewEncoder(c.out).Encode(events)
	case len(events) == 0:
		c.sayf("No run had %q in its audience, or none within DRUMBEAT_RETENTION.", typed)
	default:
		c.sayf("%s", historyTable(events))
	}
	return errors.Join(c.saySingleMessages(ctx, a, p.AllIDs()), c.sayStanding(ctx, a, p.Pseudonyms(pseudonyms, p.UsersAtAddress...)))
}

func (c *cli) saySingleMessages(ctx context.Context, a *app.App, userIDs []string) error {
	receipts, err := a.Report.People.Singles(ctx, userIDs, singleMessagesShown)
	var rows [][]string
	for _, r := range receipts {
		rows = append(rows, []string{localTime(&r.CreatedAt), r.EventID, r.Template, r.Channel, r.Outcome, r.Reason})
	}
	if len(rows) > 0 {
		c.sayf("\nLatest single messages\n%s", indent(table("llllll", rows)))
	}
	return err
}

func historyTable(events []report.PersonEvent) string {
	rows := [][]string{{"USER", "RUN", "CAMPAIGN", "OUTCOME", "AT", "REASON", ""}}
	for _, e := range events {
		if len(e.Delivery) > 0 {
			rows[0][6] = "DELIVERY"
		}
		rows = append(rows, []string{e.UserID, strconv.FormatInt(e.RunID, 10), e.Campaign, e.Outcome, localTime(e.At), e.Reason, strings.Join(e.Delivery, ", ")})
	}
	return table("lrlllll", rows)
}

func (c *cli) sayStanding(ctx context.Context, a *app.App, pseudonyms []message.Pseudonym) error {
	standing, err := a.Consent.StandingOf(ctx, pseudonyms)
	var rows [][]string
	for _, s := range standing {
		rows = append(rows, []string{localTime(&s.At), s.State, s.Detail})
	}
	if len(rows) > 0 {
		c.sayf("\nSuppressions and choices\n%s", indent(table("lll", rows)))
	}
	return err
}
