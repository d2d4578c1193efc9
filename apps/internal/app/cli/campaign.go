package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/schedule"
)

func (c *cli) campaignCommand() *cobra.Command {
	var (
		options ledger.ApplyOptions
		folder  *campaign.Folder
	)
	work := c.withLedger(func(ctx context.Context, a *app.App, _ []string) error {
		applied, err := a.Ledger.Apply(ctx, folder, options)
		if err == nil {
			c.sayApplied(applied, folder.IsOneFile, options.DryRun, a.Clock.Now())
		}
		return err
	})
	apply := &cobra.Command{
		Use:   "apply FILE|DIR",
		Short: "Create or update a campaign from a YAML file, or all that is in a folder",
		Long: `Makes the campaign that the file names match the file. Its keys are the columns of
drumbeat.campaigns. audience_sql_file, text_body_file and html_body_file take a text
from a file beside it. A key that is left out goes back to its default, except
enabled, which is left as it is. If the file has a fault, nothing is changed.

  name: new-terms
  topic: service
  audience_sql: SELECT id FROM users
  from_address: Example <legal@example.com>
  subject: Our terms are changing
  html_body_file: terms.html

A folder is applied as a whole or not at all. Nothing is ever deleted.

  *.yaml, campaigns/*.yaml   campaigns
  templates/*.yaml           templates
  segments/*.yaml            segments, for authors to choose
  partials/footer.html       the partial footer; footer.ko.html is its Korean
  files/*                    attachments and inline images`,
		Example: `  drumbeat campaign apply campaigns/new-terms.yaml
  drumbeat campaign apply mail --dry-run`,
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			c.began = true
			folder, err = campaign.ReadFileOrFolder(c.files, args[0])
			return err
		},
		// A folder with faults still goes to the database, which may find more. They are shown even if it is out of reach.
		RunE: func(command *cobra.Command, args []string) error {
			err := work(command, args)
			if _, shown := errors.AsType[exited](err); shown || len(folder.Faults) == 0 {
				return err
			}
			if errors.Is(err, ledger.ErrNothingApplied) && folder.IsOneFile {
				err = nil
			}
			return errors.Join(errors.Join(folder.Faults...), err)
		},
	}
	apply.Flags().BoolVar(&options.Again, "again", false, "take a new send_at even if the audience then gets the message twice")
	apply.Flags().BoolVar(&options.DryRun, "dry-run", false, "check everything and show what would change, but change nothing")
	return parent("campaign", "Keep campaigns in files", apply)
}

func (c *cli) sayApplied(applied ledger.Applied, isOneFile, dryRun bool, now time.Time) {
	was, keeps, inEffect := "was", "keeps", "is"
	if dryRun {
		was, keeps, inEffect = "would be", "would keep", "would be"
	}
	var created, updated, unchanged int64
	for _, change := range applied.Changes {
		kind := change.Kind.String()
		line := fmt.Sprintf("%s%s %q", strings.ToUpper(kind[:1]), kind[1:], change.Name)
		for _, warning := range change.Warnings {
			c.notef("Warning: %s %q: %s", kind, change.Name, words.Sentence(warning))
		}
		switch {
		case change.Created:
			created++
			line += " " + was + " created."
		case change.Changed:
			updated++
			line += " " + was + " updated."
		default:
			if unchanged++; isOneFile {
				c.sayf("%s is unchanged.", line)
			}
			continue
		}
		if change.Kind == campaign.KindCampaign {
			line += " " + whenItSends(change, now)
		}
		c.sayf("%s", line)
		onlyLive := liveColumnsOnly(change)
		if change.RunID != 0 && onlyLive != nil {
			c.sayf("The change of %s %s in effect at once, for run %d too.", strings.Join(onlyLive, ", "), inEffect, change.RunID)
		}
		if change.OtherAudience {
			c.sayf("Warning: run %d %s its earlier audience, which is fixed. To stop it: drumbeat pause %s", change.RunID, keeps, words.Argument(change.Name))
		} else if change.RunID != 0 && onlyLive == nil {
			c.sayf("Run %d %s its earlier content. %s", change.RunID, keeps, howToSendTheRest(change.Name, change.Paused))
		}
		if dryRun {
			c.sayf("%s\n", indent(diffOf(change)))
		}
	}
	for _, run := range applied.RunsBehind {
		c.sayf("Run %d of %q %s the earlier %s. %s", run.ID, run.Campaign, keeps, strings.Join(run.Parts, ", "), howToSendTheRest(run.Campaign, run.Paused))
	}
	if !isOneFile {
		c.sayf("In all: %s created, %s updated, %s unchanged.", words.Number(created), words.Number(updated), words.Number(unchanged))
	}
	if dryRun {
		c.sayf("This was a dry run, so nothing was changed.")
	}
}

// liveColumnsOnly returns the columns that changed, or nil if a run has its own copy of any of them.
func liveColumnsOnly(change ledger.Change) (names []string) {
	for _, column := range campaign.Columns {
		if string(change.Before[column.Name]) == string(change.After[column.Name]) {
			continue
		} else if column.Timing != campaign.Live {
			return nil
		}
		names = append(names, column.Name)
	}
	return names
}

func howToSendTheRest(campaignName string, paused bool) string {
	name := words.Argument(campaignName)
	commands := "drumbeat resume " + name
	if !paused {
		commands = "drumbeat pause " + name + " && " + commands
	}
	return "To send the rest as it now is: " + commands
}

// whenItSends says when the campaign will send, so that a wrong day or zone is seen at once.
func whenItSends(change ledger.Change, now time.Time) string {
	s, name := change.Schedule, words.Argument(change.Name)
	show := func(at time.Time) string { return at.In(zoneOf(s)).Format("Mon 2006-01-02 15:04 MST") }
	switch {
	case !s.Enabled:
		return "It is disabled, and sends nothing until enabled is true."
	case s.ExpiresAt != nil && !s.ExpiresAt.After(now):
		return "Its expires_at has passed, so it sends nothing."
	case change.Columns["follows"] != nil:
		return fmt.Sprintf("It follows %q, and goes to those whose time is still to come. To see the sequence: drumbeat plan %s", change.Columns["follows"], name)
	case s.Cron != nil:
		cron, err := campaign.ParseCron(*s.Cron, s.Timezone)
		if err != nil {
			return err.Error()
		}
		next := cron.Next(now)
		if s.ExpiresAt != nil && !next.Before(*s.ExpiresAt) {
			return "It expires before its next start, so it starts nothing."
		}
		return fmt.Sprintf("It next starts on %s.", show(next))
	case s.SendAt == nil:
		return "It has no schedule. To see what it would send: drumbeat plan " + name
	case change.HadItsRun:
		return fmt.Sprintf("It has had its run of %s, and does not start again.", show(*s.SendAt))
	case s.SendAt.After(now):
		return fmt.Sprintf("It starts on %s.", show(*s.SendAt))
	case now.Sub(*s.SendAt) <= schedule.Lateness:
		return fmt.Sprintf("Its send_at, %s, has just passed, so it starts now.", show(*s.SendAt))
	}
	return fmt.Sprintf("Its send_at, %s, is over an hour ago, so that start is missed. To send it now: drumbeat start %s", show(*s.SendAt), name)
}

// zoneOf is the campaign's time zone, or UTC if it names none that is known.
func zoneOf(s ledger.Schedule) *time.Location {
	if zone, err := time.LoadLocation(strings.TrimSpace(s.Timezone)); err == nil {
		return zone
	}
	return time.UTC
}
