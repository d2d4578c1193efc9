package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

func (r *Reader) openWorkbook(content *io.SectionReader, options Options) error {
	if err := checkArchive(content); err != nil {
		return err
	}
	file, err := excelize.OpenReader(content, excelize.Options{UnzipSizeLimit: MaxFileBytes})
	if file != nil { // even with an error
		r.closers = append(r.closers, file)
	}
	if err == nil {
		err = markFormats(file)
	}
	if err != nil {
		return damaged(err)
	}
	from1904 := file.WorkBook.WorkbookPr != nil && file.WorkBook.WorkbookPr.Date1904
	open := func(name string) (rowSource, error) {
		rows, err := file.Rows(name)
		raw, rawErr := file.Rows(name)
		if err := cmp.Or(err, rawErr); err != nil {
			return nil, damaged(err)
		}
		r.closers = append(r.closers, rows, raw)
		return (&sheetRows{rows: rows, raw: raw, from1904: from1904}).next, nil
	}
	chosen, best := "", -1
	for _, sheet := range file.WorkBook.Sheets.Sheet {
		if sheet.State != "" && sheet.State != "visible" {
			continue
		}
		rows, err := open(sheet.Name)
		if err != nil {
			return err
		}
		this := options.score(rows)
		switch rank := 2*this.evidence + min(this.width, 1); {
		case rank > best:
			chosen, best, r.OtherSheets = sheet.Name, rank, nil
		case rank == best && this.evidence != noEvidence:
			r.OtherSheets = append(r.OtherSheets, sheet.Name)
		}
	}
	if err := checkTempSpace(); err != nil {
		return fmt.Errorf("cannot keep the workbook's text in a temporary file: %w; set TMPDIR to a folder with room", err)
	}
	if best < 0 {
		return errors.New("the workbook has no visible sheet; unhide the one with the list, or " + saveAs)
	}
	r.Format = fmt.Sprintf("sheet %.100q of a workbook", chosen)
	r.rows, err = open(chosen)
	return err
}

// checkTempSpace follows the first read of a sheet, when excelize writes a large workbook's text to
// temporary files. It ignores a failed write, and the cells would then read as empty.
func checkTempSpace() error {
	probe, err := os.CreateTemp("", "drumbeat-")
	if err != nil {
		return err
	}
	_, err = probe.Write(make([]byte, MaxRowBytes))
	return errors.Join(err, probe.Close(), os.Remove(probe.Name()))
}

// sheetRows streams a worksheet.
type sheetRows struct {
	// raw is the same sheet, and is read only for numbers of over 15 digits, which excelize otherwise rounds.
	rows, raw     *excelize.Rows
	line, rawLine int
	from1904      bool
}

// Nobody wants to be greeted as #N/A.
var errorValues = []string{"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"}

func (s *sheetRows) next() (Row, error) {
	if !s.rows.Next() {
		if err := s.rows.Error(); err != nil {
			return Row{}, damaged(err)
		}
		return Row{}, io.EOF
	}
	s.line++
	cells, err := s.rows.Columns()
	var rawCells []string
	for i := 0; err == nil && i < len(cells); i++ {
		number, format, marked := strings.Cut(cells[i], formatMark)
		switch value, notNumber := strconv.ParseFloat(number, 64); {
		case notNumber == nil && math.Abs(value) >= exactBelow:
			if rawCells == nil {
				rawCells, err = s.rawRow()
			}
			if i < len(rawCells) {
				cells[i] = rawCells[i]
			}
		case notNumber == nil && marked:
			cells[i] = numberFormat(format).show(value, s.from1904)
		case isBlank(cells[i]) || slices.Contains(errorValues, cells[i]):
			cells[i] = ""
		}
	}
	if err != nil {
		return Row{}, damaged(err)
	}
	return Row{Line: s.line, LastLine: s.line, Cells: cells, Hidden: s.rows.GetRowOpts().Hidden}, nil
}

func (s *sheetRows) rawRow() ([]string, error) {
	for s.rawLine < s.line && s.raw.Next() {
		s.rawLine++
	}
	return s.raw.Columns(excelize.Options{RawCellValue: true})
}

func damaged(cause error) error {
	return fmt.Errorf("the workbook is damaged or cut short (%.200s); download it again, or %s", cause.Error(), saveAs)
}
