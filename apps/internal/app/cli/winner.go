package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
)

func (c *cli) winnerCommand() *cobra.Command {
	var runID int64
	command := &cobra.Command{
		Use:   "winner CAMPAIGN VARIANT",
		Short: "End an experiment's test, and send a variant to the rest",
		Long: `Chooses the winner of a run's test yourself, without waiting for test_wait. A run
that is paused for want of a winner goes on. The choice cannot be changed.`,
		Example: `  drumbeat winner spring-sale b
  drumbeat winner --run 42 b`,
		Args: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("run") {
				return takes("VARIANT")(command, args)
			}
			return takes("CAMPAIGN", "VARIANT")(command, args)
		},
		RunE: c.withLedger(func(ctx context.Context, a *app.App, args []string) (err error) {
			var run ledger.Run
			if len(args) == 1 {
				run, err = a.Report.Runs.Find(ctx, runID)
			} else {
				run, err = a.Report.Runs.Current(ctx, args[0])
			}
			if err != nil {
				return err
			}
			variant := args[len(args)-1]
			rest, err := a.Ledger.Runs.ChooseWinner(ctx, run, variant)
			return c.sayDone(err, "%s has the winner %s, which goes to %s more.", run, variant, words.People(rest))
		}),
	}
	command.Flags().Int64Var(&runID, "run", 0, "the `ID` of a run, instead of the campaign's current one")
	return command
}
