package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/schema"
)

func (c *cli) migrateCommand() *cobra.Command {
	var printOnly bool
	command := &cobra.Command{
		Use:   "migrate",
		Short: "Make the drumbeat schema, or bring it up to date",
		Long: `Makes the drumbeat schema, or brings it up to date, wholly or not at all.
It is safe to run twice, or from two places at once.`,
		Example: `  drumbeat migrate
  drumbeat migrate --print | psql -v ON_ERROR_STOP=1 "$ADMIN_URL"`,
		Args: takes(),
		RunE: func(command *cobra.Command, args []string) error {
			if !printOnly {
				return c.withApp(c.migrate)(command, args)
			}
			c.began = true
			_, err := fmt.Fprintf(c.out, "BEGIN;\n%sCOMMIT;\n", schema.Script(schema.Version()))
			return err
		},
	}
	command.Flags().BoolVar(&printOnly, "print", false, "print the SQL, which suits a database of any version, and change nothing")
	return command
}

func (c *cli) migrate(ctx context.Context, a *app.App, _ []string) error {
	found, err := a.Schema.Migrate(ctx)
	switch {
	case err != nil:
		return err
	case found >= schema.Version():
		c.sayf("The schema is up to date, at version %d.", found)
	case found == 0:
		c.sayf("Made the drumbeat schema, at version %d.", schema.Version())
	default:
		c.sayf("Migrated the schema from version %d to %d.", found, schema.Version())
	}
	return nil
}
