package cli

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

const (
	finishedRunsShown = 20
	watchEvery        = time.Second
	homeAndClear      = "\x1b[H\x1b[2J"
)

type statusOptions struct {
	operate.StatusQuery
	json, watch bool
}

func (c *cli) statusCommand() *cobra.Command {
	o := statusOptions{StatusQuery: operate.StatusQuery{Upcoming: upcomingShown}}
	command := &cobra.Command{
		Use:   "status [CAMPAIGN]",
		Short: "Show runs, their progress and what is to come",
		Long: `Shows unfinished runs and the latest finished ones, newest first. For one
campaign it adds the reasons and the timeline of its current run: each step,
hold and unsuccessful attempt. For a sequence it adds up each campaign's runs, and
for an experiment it compares the variants. --run shows any one run, with its whole timeline.`,
		Example: `  drumbeat status
  drumbeat status new-terms --watch
  drumbeat status --run 42
  drumbeat status new-terms --json | jq '.[0].pending'`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			} else if command.Flags().Changed("run") {
				return errors.New("give a CAMPAIGN or --run ID, not both")
			}
			return takes("CAMPAIGN")(command, args)
		},
		RunE: c.withLedger(func(ctx context.Context, a *app.App, args []string) error {
			if len(args) == 1 {
				o.Campaign = args[0]
			} else if o.RunID != 0 {
				run, err := a.Report.Runs.Find(ctx, o.RunID)
				if err != nil {
					return err
				}
				o.Campaign = run.Campaign
			}
			return c.status(ctx, a, o)
		}),
	}
	command.Flags().Int64Var(&o.RunID, "run", 0, "the `ID` of one run")
	command.Flags().BoolVar(&o.json, "json", false, "print an array of the rows of drumbeat.run_status, with those of run_delivery, on one line")
	command.Flags().BoolVar(&o.watch, "watch", false, "show each change, until no run is due or sending")
	command.Flags().IntVar(&o.Finished, "limit", finishedRunsShown, "how many finished runs to show")
	return command
}

func (c *cli) status(ctx context.Context, a *app.App, o statusOptions) error {
	if o.watch {
		ctx = postgres.Allow(ctx, postgres.Usual) // it looks again after an error
	}
	shown := c.resumeState
	for {
		// Asked first, so that the last view shows the end.
		busy, err := a.Report.Campaigns.Busy(ctx, o.Campaign)
		view := ""
		if err == nil {
			view, err = statusView(ctx, a, o)
		}
		switch {
		case o.watch && c.handOver(ctx, shown):
			return nil
		case o.watch && ctx.Err() != nil:
			return nil //nolint:nilerr // Ctrl-C is how a watch ends
		case err != nil && shown == "":
			return err
		case err != nil:
			c.notef("drumbeat: %s", err)
			busy = true
		case digest(view) != shown:
			if o.watch && !o.json && isTerminal(c.out) {
				_, _ = io.WriteString(c.out, homeAndClear)
			} else if shown != "" && !o.json {
				c.sayf("")
			}
			if _, err := io.WriteString(c.out, view+"\n"); err != nil {
				return err
			}
			shown = digest(view)
		}
		if !o.watch || !busy {
			return nil
		}
		_ = a.Clock.Sleep(ctx, watchEvery) // an interruption is seen above
	}
}

// digest tells one view from another, in few enough bytes to pass between invocations.
func digest(view string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(view))) }

func statusView(ctx context.Context, a *app.App, o statusOptions) (string, error) {
	status, err := a.Operator.Status(ctx, o.StatusQuery)
	if err != nil {
		return "", err
	} else if o.json {
		text, err := json.Marshal(status.Runs)
		return string(text), err
	}
	page := statusPage{Status: status, now: a.Clock.Now(), current: ledger.Run{ID: o.RunID}, whole: o.RunID != 0}
	page.troubles, err = a.Operator.LaneTroubles(ctx)
	if err == nil && o.Campaign != "" && len(status.Runs) > 0 {
		err = page.readCurrent(ctx, a.Report, o.Campaign)
	}
	if err == nil && o.RunID == 0 {
		page.sequence, err = a.Report.Sequences.Of(ctx, o.Campaign)
	}
	return printable(page.String()), err
}
