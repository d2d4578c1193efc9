package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
)

const progressEvery = 200 * time.Millisecond

func (c *cli) planCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "plan CAMPAIGN",
		Short: "Do a dry run over the whole audience",
		Long: `Reads a campaign's whole audience as a run would now, and sends nothing. It shows
who would be skipped and why, empty variables, how long it would take, and a sample
in each language. It exits 1 if the run would fail.`,
		Example: `  drumbeat plan new-terms`,
		Args:    takes("CAMPAIGN"),
		RunE:    c.withLedger(c.plan),
	}
}

func (c *cli) plan(ctx context.Context, a *app.App, args []string) error {
	campaign, err := a.Ledger.Campaign(ctx, args[0])
	if err != nil {
		return err
	}
	timing, err := a.Timing(ctx, campaign)
	if err != nil {
		return fmt.Errorf("campaign %q would fail: %w", args[0], err)
	}
	progress, clearProgress := c.progressLine()
	plan, err := a.Sender(campaign.Definition.Channel).Plan(ctx, campaign.Definition, progress)
	if clearProgress(); err != nil {
		return fmt.Errorf("campaign %q would fail: %w", args[0], err)
	}
	c.sayf("%s", planPage{Plan: plan, name: args[0], timing: timing, ruleWarnings: a.RuleWarnings(campaign.Definition, plan, timing)})
	if limit := campaign.Definition.MaxAudience; limit != nil && plan.Audience > *limit {
		return fmt.Errorf("campaign %q would fail: its audience of %s is over its max_audience of %s; check the audience, or raise max_audience",
			args[0], ledger.Number(plan.Audience), ledger.Number(*limit))
	}
	return nil
}

// progressLine keeps a count up to date on a terminal, and is silent elsewhere.
func (c *cli) progressLine() (show func(people int64), erase func()) {
	const eraseLine = "\r\x1b[K"
	if !isTerminal(c.options.Log) {
		return func(int64) {}, func() {}
	}
	shownAt := time.Now()
	show = func(people int64) {
		if time.Since(shownAt) > progressEvery {
			shownAt = time.Now()
			_, _ = fmt.Fprintf(c.options.Log, "%sRead so far: %s", eraseLine, ledger.People(people))
		}
	}
	return show, func() { _, _ = fmt.Fprint(c.options.Log, eraseLine) }
}
