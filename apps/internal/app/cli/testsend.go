package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
)

func (c *cli) testCommand() *cobra.Command {
	var test operate.Test
	var to []string
	var variant string
	command := &cobra.Command{
		Use:   "test CAMPAIGN --to ADDRESS",
		Short: "Send the real message to one address",
		Long: `Sends a campaign's message through the provider to one address alone, and starts
no run. With --as it has that user's variables and language; without, the variables
are empty. Blocked domains, suppressions, opt-outs and DRUMBEAT_ALLOW_RECIPIENTS
apply, and so does the topic's subject prefix, but not its other rules. Its unsubscribe
link is for that address, and never for the user of --as, and stops no later test.
For an SMS, --to is a phone number. For a push or a webhook it is a user ID.`,
		Example: `  drumbeat test new-terms --to me@example.com --as 42
  drumbeat test new-terms --to me@example.com --locale ko`,
		PreRunE: func(*cobra.Command, []string) error {
			if len(to) == 0 {
				return errors.New("--to ADDRESS is missing")
			} else if len(to) > 1 {
				return errors.New("--to takes one address; run the command once for each")
			}
			test.To = to[0]
			return nil
		},
		RunE: c.withLedger(func(ctx context.Context, a *app.App, args []string) error {
			campaign, err := a.Report.Campaigns.Find(ctx, args[0])
			if err != nil {
				return err
			}
			variant = cmp.Or(variant, campaign.Definition.VariantNames()[0])
			if err := campaign.Definition.CheckVariant(variant); err != nil {
				return err
			}
			sent, err := a.Operator.SendTest(ctx, campaign.Definition.WithVariant(variant), &test)
			if errors.Is(err, operate.ErrBadAddress) {
				return usageError{fmt.Errorf("--to %w", err)}
			} else if err != nil {
				return err
			}
			c.sayf("The provider accepted one message to %s, in %s.", test.To, message.LanguageName(sent.Locale))
			if len(campaign.Definition.Variants) > 0 {
				c.sayf("It is the variant %s.", variant)
			}
			if test.As == "" && a.Audience.AddressParser(campaign.Definition.Channel) != nil && len(sent.Names()) > 0 {
				c.sayf("Its variables are empty. For a real user's, add --as USER_ID.")
			}
			rules, skipped, err := a.Operator.RulesOfTest(ctx, campaign.Definition, test)
			if page := topicRules(campaign.Definition.Topic, rules); page != "" {
				c.sayf("%s\nOf these, a test keeps only the subject prefix.", page)
			}
			if skipped != "" {
				c.sayf("A run would skip user %s as %s.", test.As, skipped)
			} else if err != nil {
				c.notef("The test was sent, but its topic's rules could not be read: %v", err)
			}
			return nil
		}),
	}
	command.Flags().StringArrayVar(&to, "to", nil, "the `ADDRESS` that gets it")
	command.Flags().StringVar(&test.As, "as", "", "the `USER_ID` whose message it is")
	command.Flags().StringVar(&test.Locale, "locale", "", "the translation to send, such as ko")
	command.Flags().StringVar(&variant, "variant", "", "the `NAME` of the variant to send, instead of the first")
	return command
}
