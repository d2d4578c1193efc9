package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// The first separator wins a tie.
var separators = []string{",", ";", "\t", "|"}

var separatorNames = map[string]string{",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes"}

// Excel takes such a first line as the choice of separator.
var separatorLine = lazyregexp.New(`(?i)^"?sep=([^"\r\n])"?[,;\t]*[\r\n]*$`)

func (r *Reader) openText(content *io.SectionReader, head []byte, options Options) error {
	set, err := charsetFor(options.Encoding, head)
	if err != nil {
		return err
	}
	if err := set.checkFlag(content); err != nil {
		return err
	}
	open := func(separator string) *textRows {
		lines := newLineReader(io.NewSectionReader(content, 0, content.Size()), set, MaxRowBytes)
		return &textRows{lineReader: lines, separator: separator, isKey: options.IsKey}
	}
	rows := open(separators[0])
	first, _ := rows.readLine() // an error comes again with Read
	if declared := separatorLine.FindStringSubmatch(first); declared != nil {
		rows.separator = declared[1]
	} else {
		chosen, best := separators[0], tableScore{width: 1}
		for _, separator := range separators {
			if this := options.score(open(separator).next); this.beats(best) {
				chosen, best = separator, this
			}
		}
		rows = open(chosen)
	}
	r.rows = rows.next
	r.Format = fmt.Sprintf("%s text separated by %s", set.name, cmp.Or(separatorNames[rows.separator], fmt.Sprintf("%q", rows.separator)))
	return nil
}

// textRows reads CSV by RFC 4180, but takes a misplaced quote within one line as text.
// encoding/csv does not serve: it knows no bare CR, has no bound on a row, and with
// LazyQuotes lets an unclosed quote swallow the rest of the file.
type textRows struct {
	*lineReader
	separator string
	isKey     func(string) bool

	// rest is what is left of the line being read.
	rest string
	// firstLine and rowBytes are those of the row being read.
	firstLine string
	rowBytes  int
}

func (t *textRows) next() (row Row, err error) {
	if t.rest, err = t.readLine(); err != nil {
		return Row{}, err
	}
	t.firstLine, t.rowBytes = t.rest, len(t.rest)
	row = Row{Line: t.number, Cells: make([]string, 0, strings.Count(t.rest, t.separator)+1)}
	for more := true; more; t.rest, more = strings.CutPrefix(t.rest, t.separator) {
		cell, err := t.cell()
		if err != nil {
			return Row{}, err
		}
		row.Cells = append(row.Cells, cell)
	}
	row.LastLine, row.Width = t.number, len(row.Cells)
	return row, nil
}

// cell leaves t.rest at the separator or line end after the cell.
func (t *textRows) cell() (string, error) {
	if inside, ok := strings.CutPrefix(t.skipSpaces(t.rest), `"`); ok {
		if cell, wellFormed, err := t.quotedCell(inside); wellFormed || err != nil {
			return cell, err
		}
	}
	end := strings.Index(t.rest, t.separator)
	if end < 0 {
		end = len(strings.TrimRight(t.rest, "\r\n"))
	}
	cell := t.rest[:end]
	t.rest = t.rest[end:]
	return cell, nil
}

func (t *textRows) skipSpaces(text string) string {
	if t.separator == " " {
		return text
	}
	return strings.TrimLeft(text, " \u00A0")
}

func (t *textRows) quotedCell(rest string) (text string, wellFormed bool, err error) {
	var cell strings.Builder
	opened := t.number
	for {
		before, after, found := strings.Cut(rest, `"`)
		cell.WriteString(before)
		if !found {
			if rest, err = t.continueCell(opened); err != nil {
				return "", false, err
			}
			continue
		}
		if strings.HasPrefix(after, `"`) {
			cell.WriteByte('"')
			rest = after[1:]
			continue
		}
		after = t.skipSpaces(after)
		switch {
		case strings.HasPrefix(after, t.separator) || strings.TrimRight(after, "\r\n") == "":
			t.rest = after
			return cell.String(), true, nil
		case t.number > opened:
			return "", false, unclosedQuote(opened)
		}
		return "", false, nil
	}
}

func (t *textRows) continueCell(opened int) (string, error) {
	line, err := t.readLine()
	t.rowBytes += len(line)
	if errors.Is(err, io.EOF) || err == nil && (t.rowBytes > MaxRowBytes || t.isRowLikeFirst(line)) {
		return "", unclosedQuote(opened)
	}
	return line, err
}

// isRowLikeFirst finds the rows between two stray quotes, which RFC 4180 reads as one good cell.
func (t *textRows) isRowLikeFirst(line string) bool {
	if strings.Count(line, t.separator) != strings.Count(t.firstLine, t.separator) {
		return false
	}
	isKey := func(cell string) bool { return t.isKey(strings.Trim(cell, "\" \r\n")) }
	first := strings.Split(t.firstLine, t.separator)
	for i, cell := range strings.Split(line, t.separator) {
		if isKey(cell) && isKey(first[i]) {
			return true
		}
	}
	return false
}

func unclosedQuote(line int) error {
	return fmt.Errorf(`line %d opens a quote (") that is not closed, and would swallow the rows after it; close the quote or remove it`, line)
}
