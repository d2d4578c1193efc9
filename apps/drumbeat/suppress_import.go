package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/lists"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/sheet"
)

func (c *cli) suppressImportCommand() *cobra.Command {
	var encoding string
	reason := reasonFlag{message.ByHand}
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Add the addresses in a CSV, TSV or XLSX file",
		Long: `Adds the addresses in a file, such as an export from Mailgun or the output of list.

The columns reason, detail (or error) and created_at are used if they are there.
Each refused row is reported by its line. If the file cannot be read to its end,
nothing is changed. It is safe to import a file twice.`,
		Example: `  drumbeat suppress import bounces.csv --reason bounce
  drumbeat suppress import opted-out.xlsx --reason unsubscribe`,
		Args: takes("FILE"),
		RunE: c.withLedger(func(ctx context.Context, a *app.App, args []string) error {
			if err := c.importSuppressions(ctx, a.Consent, args[0], encoding, reason.Suppression); err != nil {
				return fmt.Errorf("%s was not imported: %w", args[0], err)
			}
			return nil
		}),
	}
	command.Flags().Var(&reason, "reason", "for rows that name none: "+reasonNames)
	addEncodingFlag(command, &encoding)
	return command
}

func (c *cli) importSuppressions(ctx context.Context, store *consent.Store, path, encoding string, reason message.Suppression) error {
	file, done, err := openList(path, encoding)
	if err != nil {
		return err
	}
	defer done()
	if file.Address == nil {
		return errors.New("it has user IDs but no addresses; add a column headed email")
	}
	// To refuse a row for a flaw beside its address would leave that address open to mail.
	file.TakeFlawedRows = true
	rows := suppressionRows{reason: reason, given: reasonCounts{}}
	var added int64
	err = pgx.BeginFunc(ctx, store.Pool, func(tx pgx.Tx) error {
		for {
			chunk, err := file.NextChunk()
			if err != nil || len(chunk) == 0 {
				return err
			}
			var entries []consent.Suppressed
			for _, row := range chunk {
				if row.Address == "" {
					rows.refused.Add(row.Line)
					c.sayRefused(row.Line, cmp.Or(row.Refusal, row.AddressFault))
				} else {
					entries = append(entries, rows.entryOf(row))
				}
			}
			n, err := store.Suppress(ctx, tx, entries...)
			if err != nil {
				return err
			}
			added += n
		}
	})
	if err != nil {
		return err
	}
	if len(rows.given) == 0 && rows.refused.Rows > 0 {
		return errors.New("no row can be used; each needs a well-formed address")
	}
	c.sayf("%s\nRead as %s, with the addresses in %s.", suppressSummary(rows.given, added), file.Format, file.Address)
	for _, note := range append(rows.notes(), fileNotes(file)...) {
		c.sayf("Note: %s.", note)
	}
	return nil
}

// suppressionRows turns a file's rows into suppressions, and counts them.
type suppressionRows struct {
	// reason is for the rows that name none.
	reason message.Suppression

	given                                 reasonCounts
	refused, unknownReasons, unknownTimes lists.Tally
}

func (r *suppressionRows) entryOf(row lists.Entry) consent.Suppressed {
	detail := cmp.Or(row.Values["detail"], row.Values["error"])
	reason := reasonFlag{r.reason}
	// Other programs' exports have their own words under this heading.
	if named := row.Values["reason"]; named != "" {
		if err := reason.Set(named); err != nil {
			r.unknownReasons.Add(row.Line)
			detail = cmp.Or(detail, named)
		}
	}
	at, known := parseCreatedAt(row.Values["created_at"])
	if !known {
		r.unknownTimes.Add(row.Line)
	}
	r.given[reason.Suppression]++
	return consent.Suppressed{
		Address: message.Address(sheet.Unguarded(string(row.Address))), Reason: reason.Suppression, Source: "import", At: at,
		Detail: fmt.Sprintf("%.*s", consent.LongestDetail, sheet.Unguarded(detail)),
	}
}

// These are our own times, Mailgun's, a workbook's and PostgreSQL's, but none that could be day or month first.
var createdAtLayouts = []string{
	time.RFC3339, "Mon, 2 Jan 2006 15:04:05 -0700", "Mon, 2 Jan 2006 15:04:05 MST", time.DateTime, time.DateOnly, "2006-01-02 15:04",
	"2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07", "2006-01-02 15:04:05Z07:00",
}

func parseCreatedAt(text string) (at time.Time, known bool) {
	if text == "" {
		return at, true
	}
	for _, layout := range createdAtLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	return at, false
}

func (r *suppressionRows) notes() []string {
	var notes []string
	if r.refused.Rows > 0 {
		notes = append(notes, "rows refused: "+words.Number(r.refused.Rows))
	}
	notes = appendTally(notes, r.unknownReasons, fmt.Sprintf("taken as %s, because their reason is not %s", r.reason, reasonNames))
	return appendTally(notes, r.unknownTimes, "dated now, because their created_at is not written like 2027-03-01 09:30:00")
}
