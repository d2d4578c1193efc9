package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
)

func (c *cli) pauseCommand() *cobra.Command {
	return c.onRun(&cobra.Command{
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
			c.sayf("Campaign %q will still start by itself. To prevent that: %s", u.Campaign, words.DisableSQL(u.Campaign))
		}
	}
	return err
}

func (c *cli) resumeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "resume CAMPAIGN",
		Short:   "Let a paused run go on, with the campaign's current content",
		Long:    "Lets a paused run go on, with the campaign's current content. Its audience stays as it was when it started.",
		Example: `  drumbeat resume new-terms`,
	}
	keepAudience := command.Flags().Bool("keep-audience", false, "go on to the run's own audience, though the campaign's has been edited")
	return c.onRun(command, func(ctx context.Context, a *app.App, run ledger.Run) error {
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
	return c.onRun(&cobra.Command{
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
		if err == nil {
			c.sayf("%s is cancelled, after sending to %s of %s.", run, words.Number(status.Sent), words.People(status.Audience))
		}
		return err
	}, nil)
}
