package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
)

func (c *cli) startCommand() *cobra.Command {
	var again, past bool
	command := &cobra.Command{
		Use:   "start CAMPAIGN",
		Short: "Run a campaign now",
		Long: `Starts a run now, and leaves the campaign's schedule as it is. The sending is
done by drumbeat serve or by the Lambdas, from their next tick. A step of a sequence
starts by itself, and takes this command only with --past.`,
		Example: `  drumbeat start new-terms
  drumbeat start tips --past`,
		RunE: c.withLedger(func(ctx context.Context, a *app.App, args []string) error {
			if past {
				people, err := a.Ledger.Sequences.IncludePast(ctx, args[0])
				return c.sayDone(err, "Campaign %q now goes also to %s whose time had passed.", args[0], words.People(people))
			}
			id, err := a.Ledger.Runs.Start(ctx, args[0], again)
			return c.sayDone(err, "%s has started. To follow it: drumbeat status --watch %s", ledger.Run{ID: id, Campaign: args[0]}, words.Argument(args[0]))
		}),
	}
	command.Flags().BoolVar(&again, "again", false, "start even if its audience then gets the message twice")
	command.Flags().BoolVar(&past, "past", false, "send a step also to those whose time came before it was added or enabled")
	return command
}

func (c *cli) pauseCommand() *cobra.Command {
	return c.onEveryRun(&cobra.Command{
		Use:   "pause CAMPAIGN",
		Short: "Stop a run before its next call",
		Long:  "Stops a run before its next call. --all stops every run in progress; campaigns that are due later still start.",
		Example: `  drumbeat pause new-terms
  drumbeat pause --all`,
	}, func(ctx context.Context, a *app.App, run ledger.Run) error {
		if err := a.Ledger.Runs.Pause(ctx, run); err != nil {
			return errors.Join(err, a.Report.Campaigns.StillToStart(ctx, run.Campaign))
		}
		c.sayf("%s is paused. To go on: drumbeat resume %s", run, words.Argument(run.Campaign))
		return nil
	}, c.pauseAll)
}

func (c *cli) pauseAll(ctx context.Context, a *app.App, _ []string) error {
	runs, err := a.Ledger.Runs.PauseAll(ctx)
	if err != nil {
		return err
	}
	for _, run := range runs {
		c.sayf("%s is paused. To go on: drumbeat resume %s", run, words.Argument(run.Campaign))
	}
	if len(runs) == 0 {
		c.sayf("No run is in progress.")
	}
	upcoming, err := a.Report.Campaigns.Upcoming(ctx, "", upcomingShown)
	for _, u := range upcoming {
		if u.Enabled && !u.Draft {
			c.sayf("Campaign %q will still start by itself. To prevent that: %s", u.Campaign, words.HowToDisable(u.Campaign))
		}
	}
	return err
}

func (c *cli) resumeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "resume CAMPAIGN",
		Short: "Let a paused run go on, with the campaign's current content",
		Long: "Lets a paused run go on, with the campaign's current content. Its audience stays as it was when it started.\n" +
			"It lifts every cause of the pause, and prints each.",
		Example: `  drumbeat resume new-terms`,
	}
	keepAudience := command.Flags().Bool("keep-audience", false, "go on to the run's own audience, though the campaign's has been edited")
	return c.onEveryRun(command, func(ctx context.Context, a *app.App, run ledger.Run) error {
		resumed, err := a.Ledger.Runs.Resume(ctx, run, *keepAudience)
		if errors.Is(err, ledger.ErrNotPaused) {
			c.sayf("%s is not paused, so nothing has changed. To give it edited content, pause it first.", run)
			return nil
		} else if err != nil {
			return err
		}
		c.sayf("%s goes on, with the campaign's current content.", run)
		for _, pause := range resumed.Lifted {
			c.sayf("Lifted: %s", pause.Detail)
		}
		if resumed.Risk.Since != nil {
			c.sayf("%s To stop it: drumbeat pause --run %d", resumed.Risk, run.ID)
		}
		return nil
	}, nil)
}

func (c *cli) cancelCommand() *cobra.Command {
	return c.onEveryRun(&cobra.Command{
		Use:   "cancel CAMPAIGN",
		Short: "End a run, and skip everyone who is still pending",
		Long:  "Ends a run for good, and skips everyone who is still pending. To stop for a while, use pause.",
		Example: `  drumbeat cancel new-terms
  drumbeat cancel --run 42`,
	}, func(ctx context.Context, a *app.App, run ledger.Run) error {
		if err := a.Ledger.Runs.Cancel(ctx, run); err != nil {
			return errors.Join(err, a.Report.Campaigns.StillToStart(ctx, run.Campaign))
		}
		status, err := a.Report.Runs.Status(ctx, run.ID)
		if err == nil && status.Audience == 0 && status.Detail != nil {
			return c.sayDone(nil, "%s is cancelled: %s.", run, *status.Detail)
		}
		return c.sayDone(err, "%s is cancelled, after sending to %s of %s.", run, words.Number(status.Sent), words.People(status.Audience))
	}, nil)
}
