package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

func (c *cli) keysCommand() *cobra.Command {
	return parent("keys", "Manage the keys of the API and the console", c.createKeyCommand(), c.listKeysCommand(), c.revokeKeyCommand())
}

func (c *cli) createKeyCommand() *cobra.Command {
	var typedRate, role string
	var rate pace.Pace
	var limits access.Limits
	command := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a key, and print key:secret",
		Long: "Makes a key, and prints key:secret and nothing else. Only a hash of the secret is stored, so it cannot be shown again.\n" +
			"A sender's key is for the API alone. A viewer's reads the console and /metrics.\n" +
			"In the console, support changes people's choices, an author writes drafts, and an operator does both, publishes and steers runs.\n" +
			"A sender's key may send any template to any address, unless --templates or --users-only limits it.",
		Example: `  KEY=$(drumbeat keys create login-service)
  drumbeat keys create batch-job --rate 600/1m
  drumbeat keys create shop --templates receipt,refund --users-only
  drumbeat keys create ada --role operator`,
		PreRunE: func(command *cobra.Command, _ []string) (err error) {
			if !slices.Contains(access.Roles, access.Role(role)) {
				return fmt.Errorf("--role %q is not sender, viewer, support, author or operator", role)
			}
			if access.Role(role) != access.Sender && (limits.UsersOnly || limits.Templates != nil) {
				return errors.New("--templates and --users-only are for a sender's key; leave out --role")
			}
			if command.Flags().Changed("templates") && len(limits.Templates) == 0 {
				return errors.New("--templates names none; leave it out for a key that may send any")
			}
			if rate, err = pace.Parse(typedRate); err != nil {
				return fmt.Errorf("--rate %q is not requests/period, such as 100/s or 600/1m, or off", typedRate)
			}
			return nil
		},
		RunE: c.withLedger(func(ctx context.Context, a *app.App, args []string) error {
			for i, name := range limits.Templates {
				limits.Templates[i] = strings.TrimSpace(name)
				if _, err := a.Ledger.Singles.Template(ctx, limits.Templates[i]); errors.Is(err, ledger.ErrNotFound) {
					return fmt.Errorf("--templates: %q is not a row of drumbeat.templates; add it first", limits.Templates[i])
				} else if err != nil {
					return err
				}
			}
			id, secret, err := a.Keys.CreateWith(ctx, args[0], access.Role(role), rate, limits)
			return c.sayDone(err, "%s:%s", id, secret)
		}),
	}
	command.Flags().StringVar(&role, "role", string(access.Sender), "what the key may do: sender, viewer, support, author or operator")
	command.Flags().StringVar(&typedRate, "rate", "500/s", "the most requests in a period, which may come as one burst")
	command.Flags().StringSliceVar(&limits.Templates, "templates", nil, "the only templates whose messages it may send, read and cancel")
	command.Flags().BoolVar(&limits.UsersOnly, "users-only", false, "refuse the field to, so that it reaches only the addresses in your contacts")
	return command
}

func (c *cli) listKeysCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "Show every key, without its secret",
		Example: `  drumbeat keys list`,
		RunE: c.withLedger(func(ctx context.Context, a *app.App, _ []string) error {
			keys, err := a.Keys.List(ctx)
			if err != nil || len(keys) == 0 {
				return c.sayDone(err, "There are no keys yet. To make one: drumbeat keys create NAME")
			}
			rows := [][]string{{"KEY", "NAME", "ROLE", "RATE", "CREATED", "REVOKED", "SENDS"}}
			for _, key := range keys {
				rows = append(rows, []string{key.ID, key.Name, string(key.Role), key.Rate, localTime(&key.CreatedAt), localTime(key.RevokedAt), sends(key)})
			}
			c.sayf("%s", table("lllllll", rows))
			return nil
		}),
	}
}

func sends(key access.Key) string {
	what := cmp.Or(strings.Join(key.Templates, ", "), "any template")
	switch {
	case key.Role != access.Sender:
		return "nothing"
	case key.UsersOnly:
		return what + " to users only"
	}
	return what + " to anyone"
}

func (c *cli) revokeKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke KEY",
		Short:   "End a key, given its ID or its name",
		Example: `  drumbeat keys revoke login-service`,
		RunE: c.withLedger(func(ctx context.Context, a *app.App, args []string) error {
			named := args[0]
			if id, _, pasted := strings.Cut(named, ":"); pasted && strings.HasPrefix(id, "dk_") {
				named = id
			}
			key, err := a.Keys.Revoke(ctx, named)
			return c.sayDone(err, "Key %s (%s) is revoked. Every gateway refuses it within %v.", key.ID, key.Name, access.KeptFor)
		}),
	}
}
