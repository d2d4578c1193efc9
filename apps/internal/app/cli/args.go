package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
)

type runAction func(context.Context, *app.App, ledger.Run) error

// onEveryRun is onRun for which a CAMPAIGN stands for all its runs that are in progress, if it has several.
func (c *cli) onEveryRun(command *cobra.Command, do runAction, forAll action) *cobra.Command {
	return c.onRun(command, func(ctx context.Context, a *app.App, current ledger.Run) error {
		runs, err := a.Report.Runs.Unfinished(ctx, command.Flags().Arg(0))
		if err != nil {
			return err
		} else if len(runs) < 2 {
			return do(ctx, a, current)
		}
		for _, run := range runs {
			err = errors.Join(err, do(ctx, a, run))
		}
		return err
	}, forAll)
}

// onRun makes a command act on the run that a CAMPAIGN argument or --run names.
// Given forAll, the command also takes --all in their place.
func (c *cli) onRun(command *cobra.Command, do runAction, forAll action) *cobra.Command {
	runID := command.Flags().Int64("run", 0, "the `ID` of a run, instead of the campaign's current one")
	all, choices := new(bool), "a CAMPAIGN or --run ID"
	if forAll != nil {
		all, choices = command.Flags().Bool("all", false, "every campaign"), "a CAMPAIGN, --run ID or --all"
	}
	command.Args = func(command *cobra.Command, args []string) error {
		byID := command.Flags().Changed("run")
		if len(args) > 1 {
			return takes("CAMPAIGN")(command, args)
		}
		if named := len(args) == 1; named == (byID || *all) || byID && *all {
			return errors.New("give one of " + choices)
		}
		return nil
	}
	command.RunE = c.withLedger(func(ctx context.Context, a *app.App, args []string) (err error) {
		var run ledger.Run
		switch {
		case *all:
			return forAll(ctx, a, args)
		case len(args) == 1:
			run, err = a.Report.Runs.Current(ctx, args[0])
		default:
			run, err = a.Report.Runs.Find(ctx, *runID)
		}
		if err != nil {
			return err
		}
		return do(ctx, a, run)
	})
	return command
}

// takeArgsOfUse has each command that checks no arguments of its own take those that its Use names.
func takeArgsOfUse(commands []*cobra.Command) {
	for _, command := range commands {
		if command.Args == nil {
			beforeFlags, _, _ := strings.Cut(command.Use, " --")
			command.Args = takes(strings.Fields(beforeFlags)[1:]...)
		}
		takeArgsOfUse(command.Commands())
	}
}

// takes refuses any arguments but the named ones.
func takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return errors.New(names[len(args)] + " is missing")
		}
		if len(args) > len(names) {
			return fmt.Errorf("%q is one argument too many; put a name that has spaces in quotes", args[len(names)])
		}
		return nil
	}
}
