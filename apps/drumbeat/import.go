package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/lists"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/sheet"
)

func (c *cli) importCommand() *cobra.Command {
	var encoding string
	command := &cobra.Command{
		Use:   "import LIST FILE",
		Short: "Make or replace a list from a CSV, TSV or XLSX file",
		Long: `Makes a list that a campaign can name in its list column, or replaces the list's members.

The file needs a column of addresses (email) or of user IDs (user_id). A row that
matches one of your users stands for that user; the rest become contacts of the list.
The other columns become variables. Each refused row is reported by its line.
If the file cannot be read or has no usable row, nothing is changed.`,
		Example: `  drumbeat import webinar guests.xlsx
  drumbeat import partners partners.csv --encoding cp949`,
		Args: takes("LIST", "FILE"),
		RunE: c.withLedger(func(ctx context.Context, a *app.App, args []string) error {
			if err := c.importList(ctx, a.Audience, args[0], args[1], encoding); err != nil {
				return fmt.Errorf("%s was not imported: %w", args[1], err)
			}
			return nil
		}),
	}
	addEncodingFlag(command, &encoding)
	return command
}

func addEncodingFlag(command *cobra.Command, encoding *string) {
	command.Flags().StringVar(encoding, "encoding", "", "for a text file that is not UTF-8 or marked UTF-16: windows-1252, cp949, shift_jis, utf-16le, ...")
}

func (c *cli) importList(ctx context.Context, source *audience.Source, name, path, encoding string) error {
	file, done, err := openList(path, encoding)
	if err != nil {
		return err
	}
	defer done()
	result, err := lists.Import(ctx, source, name, file, c.sayRefused)
	if err != nil {
		return err
	}
	c.sayf("%s\n%s", importSummary(name, result), layoutTable(file))
	for _, note := range importNotes(file, result, source.Contacts) {
		c.sayf("Note: %s.", note)
	}
	return nil
}

func (c *cli) sayRefused(line int, reason string) { c.sayf("line %d refused: %s", line, reason) }

func openList(path, encoding string) (file *lists.File, done func(), err error) {
	content, size, closeContent, err := openSeekable(path)
	if err != nil {
		return nil, nil, err
	}
	if file, err = lists.Open(content, size, encoding); err != nil {
		closeContent()
		return nil, nil, err
	}
	return file, func() { file.Close(); closeContent() }, nil
}

// openSeekable copies a pipe to a temporary file, because a file's start is read more than once.
func openSeekable(path string) (content io.ReaderAt, size int64, done func(), err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		return file, info.Size(), func() { _ = file.Close() }, nil
	}
	defer func() { _ = file.Close() }()
	if err == nil && info.IsDir() {
		return nil, 0, nil, errors.New("it is a folder; name the file in it")
	}
	copied, err := os.CreateTemp("", "drumbeat-")
	if err != nil {
		return nil, 0, nil, err
	}
	// Where an open file can be removed, not even a crash leaves people's addresses behind.
	_ = os.Remove(copied.Name())
	done = func() { _, _ = copied.Close(), os.Remove(copied.Name()) }
	if size, err = io.Copy(copied, io.LimitReader(file, sheet.MaxFileBytes+1)); err != nil {
		done()
		return nil, 0, nil, err
	}
	return copied, size, done, nil
}

func importSummary(name string, r lists.Imported) string {
	summary := fmt.Sprintf("List %s now has %s", words.Argument(name), words.People(r.Users+r.Contacts))
	if r.Replaced > 0 {
		summary += fmt.Sprintf(", in place of %s", words.Number(r.Replaced))
	}
	return summary + ".\n" + indent(table("lr", [][]string{
		{"matched to users", words.Number(r.Users)},
		{"contacts of the list", words.Number(r.Contacts)},
		{"rows refused", words.Number(r.Refused)},
	}))
}

func layoutTable(file *lists.File) string {
	header := "no header"
	if file.Header.Cells != nil {
		header = fmt.Sprintf("the header on line %d", file.Header.Line)
	}
	var rows [][]string
	if file.UserID != nil {
		rows = append(rows, []string{file.UserID.String(), "the user ID"})
	}
	if file.Address != nil {
		rows = append(rows, []string{file.Address.String(), "the address"})
	}
	for _, column := range file.Variables {
		row := []string{column.String(), "{{ " + column.Variable + " }}"}
		if example := file.Examples[column.Variable]; example != "" {
			row = append(row, fmt.Sprintf("such as %.40q", example))
		}
		rows = append(rows, row)
	}
	return fmt.Sprintf("Read as %s, with %s:\n%s", file.Format, header, indent(table("lll", rows)))
}

// importNotes lists what was taken but may not be what the file's author meant.
func importNotes(file *lists.File, r lists.Imported, view string) (notes []string) {
	if r.NoView {
		notes = append(notes, fmt.Sprintf("there is no contacts view %s, so no row was matched to a user", view))
	}
	notes = appendTally(notes, r.UnknownIDs, "that went by their address, because no user has their ID")
	notes = appendTally(notes, r.OtherAddresses, "whose user ID has another address in "+view+", which is the one that is used")
	return append(notes, fileNotes(file)...)
}

func appendTally(notes []string, rows lists.Tally, which string) []string {
	if rows.Rows == 0 {
		return notes
	}
	return append(notes, fmt.Sprintf("rows %s: %s, from line %d", which, words.Number(rows.Rows), rows.FirstLine))
}

func fileNotes(file *lists.File) (notes []string) {
	notes = appendTally(notes, file.Hidden, "that are hidden or filtered out in the sheet, and were read all the same")
	notes = appendTally(notes, file.Multiline, "with a quoted cell of several lines")
	notes = appendTally(notes, file.Misconverted, "that look garbled by an earlier conversion, as ZoÃ« is for Zoë")
	if len(file.OtherSheets) > 0 {
		notes = append(notes, fmt.Sprintf("other sheets look like lists too, and were not read: %.200s", strings.Join(file.OtherSheets, ", ")))
	}
	return notes
}
