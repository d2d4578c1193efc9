package sheet

import (
	"encoding/csv"
	"io"
	"strings"
)

// Writer writes CSV in which no cell can run as a formula.
type Writer struct{ csv *csv.Writer }

// NewWriter returns a Writer, which must be flushed.
func NewWriter(w io.Writer) Writer { return Writer{csv.NewWriter(w)} }

// Write adds a row. It may change cells.
func (w Writer) Write(cells ...string) error {
	for i, cell := range cells {
		if isFormula(cell) {
			cells[i] = "'" + cell
		}
	}
	return w.csv.Write(cells)
}

// Flush writes what is buffered.
func (w Writer) Flush() error {
	w.csv.Flush()
	return w.csv.Error()
}

// Unguarded undoes what Write does to a cell.
func Unguarded(cell string) string {
	if rest, guarded := strings.CutPrefix(cell, "'"); guarded && isFormula(rest) {
		return rest
	}
	return cell
}

// isFormula follows OWASP's page on CSV injection, but leaves a negative integer as it is.
func isFormula(cell string) bool {
	cell = strings.TrimLeft(cell, " ")
	if cell == "" || len(cell) > 1 && cell[0] == '-' && strings.Trim(cell[1:], "0123456789") == "" {
		return false
	}
	return strings.IndexAny(cell, "=+-@\t\r\n＝＋－＠") == 0
}
