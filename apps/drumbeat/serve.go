package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/app/serve"
)

func (c *cli) serveCommand() *cobra.Command {
	var o serve.Options
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run all of Drumbeat in this process",
		Long: `Starts campaigns when they are due, sends them and reports on them. It needs
only PostgreSQL and a provider. Several may run at once, and they keep one pace.
On SIGTERM or Ctrl-C it finishes the call in flight; killing it is safe too.`,
		Example: `  drumbeat serve
  DRUMBEAT_PUBLIC_URL=https://mail.example.com drumbeat serve --listen 127.0.0.1:8080
  DRUMBEAT_PACE=500/s drumbeat serve --until-idle`,
		Args: takes(),
		RunE: c.withApp(func(ctx context.Context, a *app.App, _ []string) error { return serve.Run(ctx, a, o) }),
	}
	command.Flags().BoolVar(&o.UntilIdle, "until-idle", false, "exit 0 once no run is due or sending, no source is due and every notice is delivered, whatever the outcomes")
	command.Flags().StringVar(&o.Listen, "listen", "", "serve links, webhooks, the API and the console at this `ADDRESS`, such as 127.0.0.1:8080")
	return command
}
