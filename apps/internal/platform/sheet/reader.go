package sheet

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// The limits of a Reader.
const (
	MaxFileBytes = 1 << 30 // also for a workbook once unzipped
	MaxRowBytes  = 256 << 10
	MaxCellBytes = 32 << 10
	MaxColumns   = 200
)

// SampleRows is how many rows are looked at to find the table.
const SampleRows = 50

// Row is a row that is not empty.
type Row struct {
	// Line is the row's number in a workbook, or its first line in a text file.
	Line int
	// LastLine is greater than Line when a quoted cell runs over several lines.
	LastLine int
	// Cells ends with the last cell that is not blank.
	Cells []string
	// Width counts the blank cells at the end too. It is 0 in a workbook.
	Width int
	// Hidden means that a spreadsheet would not show the row.
	Hidden bool
}

// Options say what the bytes of a file cannot.
type Options struct {
	// Encoding names the encoding of a text file that is not UTF-8 and has no byte-order mark.
	Encoding string
	// IsHeading and IsKey recognise a cell of the header, and a cell that identifies
	// a person. They choose the separator or the sheet.
	IsHeading, IsKey func(cell string) bool
}

// Reader reads the table in a CSV, TSV or XLSX file, a row at a time.
type Reader struct {
	// Format says how the file is being read, such as "UTF-8 text separated by commas".
	Format string
	// OtherSheets names the sheets that also look like the table, and are not read.
	OtherSheets []string

	rows    rowSource
	closers []io.Closer
}

// rowSource returns rows, empty ones too, and then io.EOF.
type rowSource func() (Row, error)

// NewReader tells the format from the content. The Reader must be closed.
func NewReader(file io.ReaderAt, size int64, options Options) (*Reader, error) {
	if size > MaxFileBytes {
		return nil, tooLarge("the file is")
	}
	content := io.NewSectionReader(file, 0, size)
	head, err := io.ReadAll(io.NewSectionReader(content, 0, headBytes))
	if err != nil {
		return nil, err
	}
	if err := refuseOtherFormats(head); err != nil {
		return nil, err
	}
	r := &Reader{}
	if strings.HasPrefix(string(head), zipMagic) {
		err = r.openWorkbook(content, options)
	} else {
		err = r.openText(content, head, options)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Read returns the next row, or io.EOF after the last.
func (r *Reader) Read() (Row, error) { return nextFilled(r.rows) }

// Close removes the Reader's temporary files. It does not close the file.
func (r *Reader) Close() {
	for _, closer := range slices.Backward(r.closers) {
		_ = closer.Close() // nothing in them is wanted
	}
}

func nextFilled(rows rowSource) (Row, error) {
	for {
		row, err := rows()
		if err != nil {
			return Row{}, err
		}
		for len(row.Cells) > 0 && isBlank(row.Cells[len(row.Cells)-1]) {
			row.Cells = row.Cells[:len(row.Cells)-1]
		}
		if len(row.Cells) > 0 {
			return row, checkLimits(row)
		}
	}
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

func checkLimits(row Row) error {
	if len(row.Cells) > MaxColumns {
		return fmt.Errorf("line %d has more than the limit of %d columns; put each person on a line, and remove the columns that no campaign uses", row.Line, MaxColumns)
	}
	size := 0
	for i, cell := range row.Cells {
		size += len(cell)
		if size > MaxRowBytes {
			return tooLong(row.Line)
		} else if len(cell) > MaxCellBytes {
			return fmt.Errorf("line %d: the cell in column %d is over the limit of %d KiB; shorten it, or remove the column", row.Line, i+1, MaxCellBytes>>10)
		}
	}
	return nil
}

func tooLarge(what string) error {
	return fmt.Errorf("%s over the limit of %d GiB; remove the columns that no campaign uses, or split it into several lists", what, MaxFileBytes>>30)
}

func tooLong(line int) error {
	return fmt.Errorf("line %d is over the limit of %d KiB for a row; put each person on a line, and remove the columns that no campaign uses", line, MaxRowBytes>>10)
}

// tableScore is how much the first rows look like the table, with one separator or in one sheet.
type tableScore struct {
	evidence int
	width    int
}

const (
	noEvidence = iota
	hasKey
	hasHeading
)

func (s tableScore) beats(other tableScore) bool {
	return s.evidence > other.evidence || s.evidence == other.evidence && s.width > other.width
}

// score ignores an error, which a wrong separator or another sheet may cause. A true one comes again with Read.
func (o Options) score(rows rowSource) (best tableScore) {
	for range SampleRows {
		row, err := nextFilled(rows)
		if err != nil {
			break
		}
		this := tableScore{noEvidence, len(row.Cells)}
		for _, cell := range row.Cells {
			if o.IsHeading(cell) {
				this.evidence = hasHeading
			} else if o.IsKey(cell) {
				this.evidence = max(this.evidence, hasKey)
			}
		}
		if this.beats(best) {
			best = this
		}
	}
	return best
}
