package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
)

func (c *cli) planCommand() *cobra.Command {
	var noLinks bool
	command := &cobra.Command{
		Use:   "plan CAMPAIGN",
		Short: "Do a dry run over the whole audience",
		Long: `Reads a campaign's whole audience as a run would now, and sends nothing. It shows
who would be skipped and why, empty variables, how long it would take, a sample in
each language, and the links that are broken. It exits 1 if the run would fail, or
be paused by check_links.`,
		Example: `  drumbeat plan new-terms`,
		Args:    takes("CAMPAIGN"),
		RunE:    c.withLedger(func(ctx context.Context, a *app.App, args []string) error { return c.plan(ctx, a, args[0], !noLinks) }),
	}
	command.Flags().BoolVar(&noLinks, "no-links", false, "do not fetch its links")
	return command
}

func (c *cli) plan(ctx context.Context, a *app.App, name string, checkLinks bool) error {
	campaign, err := a.Report.Campaigns.Find(ctx, name)
	if err != nil {
		return err
	}
	timing, err := a.Operator.Timing(ctx, campaign)
	if err != nil {
		return fmt.Errorf("campaign %q would fail: %w", name, err)
	}
	progress := c.progressLine()
	plan, err := a.Operator.Plan(ctx, campaign.Definition, func(people int64) {
		progress.show("Read so far: " + words.People(people))
	})
	if progress.erase(); err != nil {
		return fmt.Errorf("campaign %q would fail: %w", name, err)
	}
	page := planPage{Plan: plan, name: name, timing: timing, ruleWarnings: a.Operator.RuleWarnings(campaign.Definition, plan, timing)}
	if checkLinks {
		if page.links, err = c.checkLinks(ctx, a, campaign.Definition.Content); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			page.ruleWarnings = append(page.ruleWarnings, "its links could not be checked: "+err.Error())
		}
	}
	c.sayf("%s", page)
	if limit := campaign.Definition.MaxAudience; limit != nil && plan.Audience > *limit {
		return fmt.Errorf("campaign %q would fail: its audience of %s is over its max_audience of %s; check the audience, or raise max_audience",
			name, words.Number(plan.Audience), words.Number(*limit))
	}
	if campaign.Definition.CheckLinks {
		return brokenLinks(name, page.links)
	}
	return nil
}
