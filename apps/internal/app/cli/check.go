package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
)

func (c *cli) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check CAMPAIGN",
		Short: "Fetch a campaign's links and images, and name the broken ones",
		Long: `Fetches every link and image in every translation, and exits 1 if any is broken.
A link that has a variable, an unsubscribe link, and a link to a site that refuses
robots are not fetched, and are listed as unchecked.`,
		Example: `  drumbeat check new-terms`,
		Args:    takes("CAMPAIGN"),
		RunE:    c.withLedger(c.check),
	}
}

func (c *cli) check(ctx context.Context, a *app.App, args []string) error {
	campaign, err := a.Report.Campaigns.Find(ctx, args[0])
	if err != nil {
		return err
	}
	variants, err := message.CompileVariants(campaign.Definition.Content)
	if err != nil {
		return fmt.Errorf("campaign %q would fail: %w", args[0], err)
	}
	findings, err := c.checkLinks(ctx, a, campaign.Definition.Content)
	if err != nil {
		return err
	}
	c.sayf("%s", linksPage(findings, variants[0].Message))
	return brokenLinks(args[0], findings)
}

func (c *cli) checkLinks(ctx context.Context, a *app.App, content message.Content) (crawl.Findings, error) {
	progress := c.progressLine()
	defer progress.erase()
	return a.Crawler.Check(ctx, content, func(state crawl.State, _ []crawl.Page) error {
		progress.show(fmt.Sprintf("Checking links: %d of %d", state.Visited, state.Admitted))
		return nil
	})
}

func brokenLinks(campaign string, findings crawl.Findings) error {
	if broken := len(findings.With(crawl.Broken)); broken > 0 {
		return fmt.Errorf("campaign %q has %s; mend the site or the campaign, then run: drumbeat check %s",
			campaign, words.Counted(broken, "broken link"), words.Argument(campaign))
	}
	return nil
}

// linksPage counts the links, and lists those that are not known to work.
func linksPage(findings crawl.Findings, m *message.Message) string {
	lines := []string{findings.Summary()}
	for _, f := range slices.Concat(findings.With(crawl.Broken), findings.With(crawl.Unchecked)) {
		var notes []string
		if f.Image {
			notes = append(notes, "an image")
		}
		for i := 0; len(f.Locales) <= len(m.Translations) && i < len(f.Locales); i++ {
			notes = append(notes, "in "+message.LanguageName(f.Locales[i]))
		}
		line := fmt.Sprintf("  %-9s  %.300s", f.Verdict, strings.Join(strings.Fields(f.Shown()), " "))
		if len(notes) > 0 {
			line += " (" + strings.Join(notes, ", ") + ")"
		}
		lines = append(lines, line, strings.Repeat(" ", 13)+f.Reason)
	}
	if slices.ContainsFunc(append([]*message.Message{m}, m.Translations...), func(t *message.Message) bool { return t.ProviderTemplate != "" }) {
		lines = append(lines, "The links in the provider's template cannot be seen from here. To try them, use drumbeat test.")
	}
	return strings.Join(lines, "\n")
}
