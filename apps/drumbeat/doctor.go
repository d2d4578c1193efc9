package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/app/doctor"
)

func (c *cli) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check the whole set-up, and mail nobody",
		Long: `Checks the database, the contacts view and its index, Redis, the provider's key
and logs, Slack and the gateway, and gives the fix for each fault. It exits 1 if
there is one.`,
		Example: `  drumbeat doctor`,
		Args:    takes(),
		RunE: c.withApp(func(ctx context.Context, a *app.App, _ []string) error {
			faults := 0
			doctor.Check(ctx, a, func(f doctor.Finding) {
				label := fmt.Sprintf("%-4s  %-13s  ", f.Grade, f.Name)
				c.sayf("%s%s", label, strings.ReplaceAll(f.Text, "\n", "\n"+strings.Repeat(" ", len(label))))
				if f.Grade == doctor.Fault {
					faults++
				}
			})
			if faults > 0 && ctx.Err() == nil {
				return fmt.Errorf("faults to mend before a send: %d", faults)
			}
			return ctx.Err()
		}),
	}
}
