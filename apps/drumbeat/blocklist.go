package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/filter"
)

func (c *cli) blocklistCommand() *cobra.Command {
	return parent("blocklist", "Manage the blocked domains in Redis", &cobra.Command{
		Use:   "accept",
		Short: "Take the Redis set as it is now, even if it is empty",
		Long: `When the set ` + filter.RedisKey + ` vanishes, its last copy stays in force.
If it was emptied on purpose, this drops that copy.`,
		Example: `  drumbeat blocklist accept`,
		Args:    takes(),
		RunE: c.withLedger(func(ctx context.Context, a *app.App, _ []string) error {
			inRedis, err := a.RedisDomains()
			if err != nil {
				return err
			}
			domains, err := inRedis.Accept(ctx)
			if err == nil {
				c.sayf("Domains now blocked through Redis: %d.", domains)
			}
			return err
		}),
	})
}
