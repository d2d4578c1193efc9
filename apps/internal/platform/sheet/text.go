package sheet

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// The first wins a tie.
var separators = []string{",", ";", "\t", "|"}

var separatorNames = map[string]string{",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes"}

// Excel takes such a first line as the choice of separator.
var separatorLine = regexp.MustCompile(`(?i)^"?sep=([^"\r\n])"?[,;\t]*[\r\n]*$`)

func (r *Reader) openText(content *io.SectionReader, head []byte, options Options) error {
	set, err := chooseCharset(content, head, options.Encoding)
	if err != nil {
		return err
	}
	open := func(separator string) *textRows {
		lines := bufio.NewScanner(set.decode(content))
		lines.Buffer(make([]byte, 64<<10), MaxRowBytes)
		lines.Split(scanLine)
		return &textRows{lines: lines, charset: set, separator: separator, isKey: options.IsKey}
	}
	rows := open(separators[0])
	first, _ := rows.nextLine() // an error comes again when the rows are read
	if declared := separatorLine.FindStringSubmatch(first); declared != nil {
		rows.separator = declared[1]
	} else {
		chosen, best := separators[0], likeness{width: 1}
		for _, separator := range separators {
			// A wrong separator may well cause an error, and the right one's comes again.
			if this, _ := options.judge(open(separator)); this.beats(best) {
				chosen, best = separator, this
			}
		}
		rows = open(chosen)
	}
	r.rows = rows
	r.Format = fmt.Sprintf("%s text separated by %s", set.name, cmp.Or(separatorNames[rows.separator], fmt.Sprintf("%q", rows.separator)))
	return nil
}

// scanLine splits after LF, CRLF or CR, and keeps the line's end.
func scanLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n") + 1
	switch {
	case !atEOF && (end == 0 || end == len(data) && data[end-1] == '\r'), len(data) == 0:
		return 0, nil, nil
	case end == 0:
		end = len(data)
	case data[end-1] == '\r' && end < len(data) && data[end] == '\n':
		end++
	}
	return end, data[:end], nil
}

// textRows follows RFC 4180, and takes a quote that breaks it within one line
// as text. encoding/csv knows no bare CR, has no bound on a row, and with
// LazyQuotes lets an unclosed quote swallow the rest of the file.
type textRows struct {
	lines     *bufio.Scanner
	charset   charset
	separator string
	isKey     func(string) bool

	number int
	// rest is what is left of the line being read.
	rest string
	// firstLine and rowBytes are those of the row being read.
	firstLine string
	rowBytes  int
}

func (t *textRows) nextLine() (string, error) {
	if !t.lines.Scan() {
		if errors.Is(t.lines.Err(), bufio.ErrTooLong) {
			return "", tooLong(t.number + 1)
		}
		return "", cmp.Or(t.lines.Err(), io.EOF)
	}
	t.number++
	// Files that were joined have marks inside, and DOS ends a file with Ctrl-Z.
	line := strings.TrimSuffix(strings.TrimLeft(t.lines.Text(), "\uFEFF"), "\x1A")
	t.rowBytes += len(line)
	return line, t.charset.check(line, t.number)
}

func (t *textRows) next() (row Row, err error) {
	t.rowBytes = 0
	if t.rest, err = t.nextLine(); err != nil {
		return Row{}, err
	}
	t.firstLine = t.rest
	row = Row{Line: t.number, Cells: make([]string, 0, min(strings.Count(t.rest, t.separator), MaxColumns)+1)}
	for more := true; more; t.rest, more = strings.CutPrefix(t.rest, t.separator) {
		cell, err := t.cell()
		if err != nil {
			return Row{}, err
		}
		if row.Width++; row.Width <= MaxColumns {
			row.Cells = append(row.Cells, cell)
		} else if !isBlank(cell) {
			return Row{}, tooWide(row.Line)
		}
	}
	if t.rowBytes > MaxRowBytes {
		return Row{}, tooLong(row.Line)
	}
	row.LastLine = t.number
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
		if rest, found = strings.CutPrefix(after, `"`); found {
			cell.WriteByte('"')
			continue
		}
		switch after = t.skipSpaces(after); {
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
	line, err := t.nextLine()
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
