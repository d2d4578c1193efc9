package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
)

const inFlightWait = 100 * time.Millisecond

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
		Args: takes("USER_ID"),
		RunE: c.withLedger(func(ctx context.Context, a *app.App, args []string) error { return c.forget(ctx, a, args[0]) }),
	}
}

func (c *cli) forget(ctx context.Context, a *app.App, typed string) error {
	p, err := a.Audience.Identify(ctx, typed)
	if err != nil {
		return fmt.Errorf("nothing was removed: %w", err)
	}
	var runs, lists int64
	for _, id := range p.IDs {
		// Lists first, so that a snapshot which starts meanwhile cannot bring them back.
		inLists, err := a.Audience.ForgetListMember(ctx, id)
		if err != nil {
			return err
		}
		inRuns, err := forgetBetweenCalls(ctx, a, id)
		if err != nil {
			return err
		}
		runs, lists = runs+int64(inRuns), lists+inLists
	}
	var singles int64
	for _, id := range p.IDs {
		n, err := a.Ledger.Singles.Forget(ctx, id)
		if singles += n; err != nil {
			return err
		}
	}
	beside, err := forgetPseudonyms(ctx, a, p)
	if err != nil {
		return err
	}
	if runs+lists+singles+beside == 0 {
		c.sayf("Drumbeat stores nothing under %q.", typed)
	} else {
		c.sayf("Forgot %q. Runs that had them: %d. Lists: %d. Single messages: %d.", typed, runs, lists, singles)
	}
	if beside > 0 {
		c.sayf("Their opt-outs and suppressions stay in force, under a keyed hash.")
	}
	if !slices.ContainsFunc(p.IDs, func(id string) bool { _, known := audience.MailboxOfContact(id); return known }) {
		c.sayf("No address is known for that ID, so one in a list or a suppression may remain. To remove it: drumbeat forget ADDRESS")
	}
	// An address may be shared, so who to forget among users is not guessed.
	if others := p.UsersAtAddress; len(others) > 0 && (len(others) > 1 || others[0] != typed) {
		c.sayf("That is also the address of these users, who are forgotten only by their ID: %s", strings.Join(others, ", "))
	}
	return nil
}

// forgetPseudonyms returns how many opt-outs and suppressions had an ID or an address.
func forgetPseudonyms(ctx context.Context, a *app.App, p audience.Person) (int64, error) {
	all, err := a.Consent.Pseudonyms(ctx)
	if err != nil {
		return 0, err
	}
	pseudonyms := p.Pseudonyms(all)
	if err := a.Ledger.ForgetDeliveries(ctx, pseudonyms...); err != nil {
		return 0, err
	}
	return a.Consent.Forget(ctx, pseudonyms...)
}

func forgetBetweenCalls(ctx context.Context, a *app.App, userID string) (runs int, err error) {
	clock := a.Clock
	for giveUp := clock.Now().Add(2 * a.Settings.SendTimeout); ; {
		runs, err = a.Ledger.Forget(ctx, userID)
		if !errors.Is(err, ledger.ErrInFlight) || clock.Now().After(giveUp) || clock.Sleep(ctx, inFlightWait) != nil {
			return runs, err
		}
	}
}
