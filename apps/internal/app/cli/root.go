package cli

import "github.com/spf13/cobra"

func (c *cli) root() *cobra.Command {
	root := &cobra.Command{
		Use:     "drumbeat",
		Version: c.version,
		Long: `Drumbeat sends one message to millions of people at a steady pace, straight from
your PostgreSQL, and can say what happened to each of them.

A campaign is a row in drumbeat.campaigns. Settings come from the environment:
every command needs DRUMBEAT_DATABASE_URL, and sending needs a provider's, such as
DRUMBEAT_MAILGUN_API_KEY and DRUMBEAT_MAILGUN_DOMAIN. On AWS, set
DRUMBEAT_ADMIN_FUNCTION alone, and every command that needs the database, but serve,
runs in that function.`,
		Example: `  drumbeat migrate
  drumbeat serve
  drumbeat status --watch
  drumbeat recipients new-terms --outcome skipped > skipped.csv`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("drumbeat {{.Version}}\n")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Set up and run",
		c.migrateCommand(),
		c.doctorCommand(),
		c.serveCommand(),
		c.keysCommand(),
	)
	group("Before a send",
		c.renderCommand(),
		c.campaignCommand(),
		c.importCommand(),
		c.suppressCommand(),
		c.preferencesCommand(),
		c.planCommand(),
		c.checkCommand(),
		c.testCommand(),
		c.startCommand(),
	)
	group("During a send",
		c.statusCommand(),
		c.pauseCommand(),
		c.resumeCommand(),
		c.cancelCommand(),
		c.winnerCommand(),
		c.paceCommand(),
	)
	group("After a send",
		c.whoCommand(),
		c.recipientsCommand(),
		c.redriveCommand(),
		c.settleCommand(),
		c.resolveCommand(),
		c.forgetCommand(),
	)
	root.AddCommand(c.crawlCommand(), c.adoptCommand(), c.blocklistCommand(), c.eventsSecretCommand())
	takeArgsOfUse(root.Commands())
	return root
}

func init() { cobra.EnableCommandSorting = false }

// parent is a command that only holds others.
func parent(name, short string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(children...)
	return command
}
