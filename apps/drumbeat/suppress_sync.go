package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

func (c *cli) suppressSyncCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "sync",
		Short: "Add Mailgun's own bounces, complaints and unsubscribes",
		Long: `Adds the bounces, complaints and unsubscribes that Mailgun keeps for the domain.
It removes nothing, and changes nothing at Mailgun. It needs an account key.`,
		Example: `  drumbeat suppress sync`,
		Args:    takes(),
		RunE:    c.withLedger(c.syncSuppressions),
	}
}

func (c *cli) syncSuppressions(ctx context.Context, a *app.App, _ []string) error {
	suppressor, err := a.Suppressor(ctx)
	if err != nil {
		return err
	}
	given := reasonCounts{}
	var added, malformed int64
	err = suppressor.EachSuppressed(ctx, func(page []provider.Suppressed) error {
		var entries []consent.Suppressed
		for _, theirs := range page {
			address, err := channel.ParseEmail(theirs.Address)
			if err != nil {
				malformed++
				continue
			}
			given[theirs.Reason]++
			entries = append(entries, consent.Suppressed{Address: address, Reason: theirs.Reason, Source: "sync", Detail: theirs.Detail, At: theirs.At})
		}
		n, err := a.Consent.Suppress(ctx, a.Consent.Pool, entries...)
		added += n
		return err
	})
	if err != nil && added > 0 {
		return fmt.Errorf("%w\nThe entries added so far (%s) are kept, and it is safe to run this again", err, words.Number(added))
	} else if err != nil {
		return err
	}
	c.sayf("%s", suppressSummary(given, added))
	if malformed > 0 {
		c.sayf("Note: entries left out because their address is malformed, so that Drumbeat never sends to it: %s.", words.Number(malformed))
	}
	return nil
}
