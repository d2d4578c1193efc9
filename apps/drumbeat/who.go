package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/message"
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

type personEvent struct {
	UserID string `json:"user_id"`
	ledger.Event
	// Delivery is what the provider, or the person, has since said of the message.
	Delivery []string `json:"delivery"`
}

func (c *cli) who(ctx context.Context, a *app.App, typed string, asJSON bool) error {
	p, contactsErr := identify(ctx, a, typed)
	events, err := histories(ctx, a, p)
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
	return errors.Join(c.saySingleMessages(ctx, a, p), c.sayStanding(ctx, a, p))
}

const singleMessagesShown = 50

func (c *cli) saySingleMessages(ctx context.Context, a *app.App, p person) error {
	receipts, err := a.Ledger.ReceiptsOf(ctx, slices.Concat(p.usersAtAddress, p.ids), singleMessagesShown)
	var rows [][]string
	for _, r := range receipts {
		rows = append(rows, []string{localTime(&r.CreatedAt), r.EventID, r.Template, r.Channel, r.Outcome, r.Reason})
	}
	if len(rows) > 0 {
		c.sayf("\nLatest single messages\n%s", indent(table("llllll", rows)))
	}
	return err
}

func historyTable(events []personEvent) string {
	rows := [][]string{{"USER", "RUN", "CAMPAIGN", "OUTCOME", "AT", "REASON", ""}}
	for _, e := range events {
		if len(e.Delivery) > 0 {
			rows[0][6] = "DELIVERY"
		}
		rows = append(rows, []string{e.UserID, strconv.FormatInt(e.RunID, 10), e.Campaign, e.Outcome, localTime(e.At), e.Reason, strings.Join(e.Delivery, ", ")})
	}
	return table("lrlllll", rows)
}

func histories(ctx context.Context, a *app.App, p person) ([]personEvent, error) {
	all, seen := []personEvent{}, map[string]bool{}
	for _, id := range slices.Concat(p.usersAtAddress, p.ids) {
		if seen[id] {
			continue
		}
		seen[id] = true
		events, err := a.Ledger.History(ctx, id)
		if err != nil {
			return nil, err
		}
		fates, err := fatesOf(ctx, a, append([]string{id}, p.ids...))
		if err != nil {
			return nil, err
		}
		for _, e := range events {
			event := personEvent{id, e, []string{}}
			for _, fate := range fates[e.RunID] {
				if e.Outcome != "skipped" { // or they are of whoever got the mailbox's copy
					event.Delivery = append(event.Delivery, fate.String())
				}
			}
			all = append(all, event)
		}
	}
	return all, nil
}

func fatesOf(ctx context.Context, a *app.App, userIDs []string) (map[int64][]message.Fate, error) {
	pseudonyms, err := a.PseudonymsOf(ctx, userIDs...)
	if err != nil {
		return nil, err
	}
	return a.Ledger.FatesOf(ctx, pseudonyms...)
}

func (c *cli) sayStanding(ctx context.Context, a *app.App, p person) error {
	pseudonyms, err := a.PseudonymsOf(ctx, slices.Concat(p.usersAtAddress, p.ids)...)
	if err != nil {
		return err
	}
	standing, err := a.StandingOf(ctx, pseudonyms)
	var rows [][]string
	for _, s := range standing.Suppressions {
		rows = append(rows, []string{localTime(&s.At), "suppressed", strings.TrimSuffix(string(s.Reason)+", by "+s.Channel+": "+strings.Join(strings.Fields(s.Detail), " "), ": ")})
	}
	for _, choice := range standing.Choices {
		verb := "unsubscribed"
		if choice.Wanted {
			verb = "subscribed"
		}
		rows = append(rows, []string{localTime(&choice.At), verb, cmp.Or(choice.Topic, "every topic") + ", by " + cmp.Or(choice.Channel, "every channel")})
	}
	if len(rows) > 0 {
		c.sayf("\nSuppressions and choices\n%s", indent(table("lll", rows)))
	}
	return err
}
