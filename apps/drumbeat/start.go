package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
)

func (c *cli) startCommand() *cobra.Command {
	var again bool
	command := &cobra.Command{
		Use:   "start CAMPAIGN",
		Short: "Run a campaign now",
		Long: `Starts a run now, and leaves the campaign's schedule as it is. The sending is
done by drumbeat serve or by the Lambdas, from their next tick.`,
		Example: `  drumbeat start new-terms`,
		Args:    takes("CAMPAIGN"),
		RunE: c.withLedger(func(ctx context.Context, a *app.App, args []string) error {
			id, err := a.Ledger.Runs.Start(ctx, args[0], again)
			if err == nil {
				c.sayf("%s has started. To follow it: drumbeat status --watch %s", ledger.Run{ID: id, Campaign: args[0]}, words.Argument(args[0]))
			}
			return err
		}),
	}
	command.Flags().BoolVar(&again, "again", false, "start even if its audience then gets the message twice")
	return command
}
