package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
)

func (c *cli) recipientsCommand() *cobra.Command {
	outcomes := strings.Join(tally.Outcomes, ", ")
	var outcome string
	var results bool
	command := &cobra.Command{
		Use:   "recipients CAMPAIGN",
		Short: "Write what happened to each person, as CSV",
		Long:  "Writes user_id, outcome, reason and at for each person in a campaign's current run, as CSV.",
		Example: `  drumbeat recipients new-terms > everyone.csv
  drumbeat recipients spring-sale --results
  drumbeat recipients --run 42 --outcome failed`,
		PreRunE: func(*cobra.Command, []string) error {
			if outcome != "" && !slices.Contains(tally.Outcomes, outcome) {
				return fmt.Errorf("--outcome %q is not one of: %s", outcome, outcomes)
			}
			return nil
		},
	}
	command.Flags().StringVar(&outcome, "outcome", "", "only those with this outcome: "+outcomes)
	command.Flags().BoolVar(&results, "results", false, "add the columns variant, delivered, opened, clicked and converted")
	return c.onRun(command, func(ctx context.Context, a *app.App, run ledger.Run) error {
		if results {
			return a.Operator.WriteResults(ctx, c.out, run, outcome)
		}
		return a.Operator.WriteOutcomes(ctx, c.out, run, outcome)
	}, nil)
}
