package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
)

func (c *cli) redriveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "redrive CAMPAIGN",
		Short: "Send again to the people whose send failed",
		Long:  "Sends again to a run's failed people alone, and closes its dead letters. It is safe to run twice.",
		Example: `  drumbeat redrive new-terms --dry-run
  drumbeat redrive --run 42 --unknown`,
	}
	var o ledger.RedriveOptions
	command.Flags().BoolVar(&o.Unknown, "unknown", false, "also send to the unknown, who may then get two copies")
	command.Flags().BoolVar(&o.Again, "again", false, "send even if a later run of the campaign may have reached them")
	command.Flags().BoolVar(&o.DryRun, "dry-run", false, "count them, and change nothing")
	return c.onRun(command, func(ctx context.Context, a *app.App, run ledger.Run) error {
		r, err := a.Ledger.Runs.Redrive(ctx, run, o)
		if err != nil || r.Failed+r.Unknown == 0 {
			return c.sayDone(err, "%s has nobody to send to again.", run)
		}
		verb := "will send"
		if o.DryRun {
			verb = "would send"
		}
		c.sayf("%s %s again to %s: %s failed and %s unknown.", run, verb, words.People(r.Failed+r.Unknown), words.Number(r.Failed), words.Number(r.Unknown))
		if loose, err := a.Report.Runs.Loose(ctx, run.ID); err != nil {
			return err
		} else if o.Unknown && loose.Sought > 0 {
			c.sayf("Drumbeat is still looking for %s. To spare them a second copy, wait until it has finished.", words.People(loose.Sought))
		}
		if r.Disabled {
			c.sayf("Its campaign is disabled, so they wait for enabled = true.")
		} else if r.Paused {
			c.sayf("It is paused, so they wait for: drumbeat resume --run %d", run.ID)
		}
		return nil
	}, nil)
}

func (c *cli) settleCommand() *cobra.Command {
	return c.onRun(&cobra.Command{
		Use:   "settle CAMPAIGN",
		Short: "Look again for the unknown in the provider's log",
		Long: `Has a run's unknown people looked for once more, as after mending a key that could
not read the log. Those whom the log has become sent, those whom it provably lacks are
sent to, and for the rest the campaign's on_unknown decides.`,
		Example: `  drumbeat settle new-terms`,
	}, func(ctx context.Context, a *app.App, run ledger.Run) error {
		people, err := a.Ledger.Runs.LookAgain(ctx, run)
		if people == 0 {
			return c.sayDone(err, "%s has nobody who is unknown.", run)
		}
		return c.sayDone(err, "%s will look for %s from the next tick. To follow it: drumbeat status --watch --run %d", run, words.People(people), run.ID)
	}, nil)
}

func (c *cli) resolveCommand() *cobra.Command {
	resolve := func(ctx context.Context, a *app.App, run ledger.Run) error {
		closed, err := a.Ledger.DeadLetters.Resolve(ctx, run.ID)
		return c.sayDone(err, "Dead letters closed: %s. Nothing was sent.", words.Number(closed))
	}
	return c.onRun(&cobra.Command{
		Use:   "resolve CAMPAIGN",
		Short: "Close dead letters without sending",
		Long: `Closes a run's dead letters, and so their alarm. Its failed people stay failed,
and can still be redriven. Only --all closes those that belong to no run.`,
		Example: `  drumbeat resolve new-terms
  drumbeat resolve --all`,
	}, resolve, func(ctx context.Context, a *app.App, _ []string) error { return resolve(ctx, a, ledger.Run{}) })
}
