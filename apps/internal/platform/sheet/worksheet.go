package sheet

import (
	"fmt"
	"strconv"
	"strings"
)

// sheetRows reads a worksheet.
type sheetRows struct {
	*part
	book   *workbook
	number int
}

func (w *workbook) rows(sheet worksheet) (*sheetRows, error) {
	p, err := w.open(sheet.part)
	return &sheetRows{part: p, book: w}, err
}

func (s *sheetRows) next() (Row, error) {
	var row Row
	for column, size := 0, 0; ; {
		t, err := s.nextTag()
		switch {
		case err != nil:
			return Row{}, err
		case t.opens("row"):
			// Lines must rise, because they tell rows apart.
			stated, _ := strconv.ParseInt(t.attribute("r"), 10, 32)
			s.number = max(s.number+1, int(stated))
			row, column = Row{Line: s.number, LastLine: s.number, Hidden: t.isTrue("hidden")}, 0
		case t.closes("row") && row.Line > 0:
			return row, nil
		case t.opens("c"):
			if column++; t.attribute("r") != "" {
				column = columnOf(t.attribute("r"))
			}
			cell, err := s.cell(t)
			switch size += len(cell); {
			case err != nil:
				return Row{}, err
			case size > MaxRowBytes:
				return Row{}, tooLong(s.number)
			case isBlank(cell):
				continue
			case column > MaxColumns:
				return Row{}, tooWide(s.number)
			case column == 0:
				return Row{}, damage{fmt.Errorf("a cell of row %d has no column", s.number)}
			}
			for len(row.Cells) < column {
				row.Cells = append(row.Cells, "")
			}
			row.Cells[column-1] = cell
		}
	}
}

// columnOf returns 28 for AB7.
func columnOf(reference string) (column int) {
	for _, letter := range strings.ToUpper(reference) {
		if letter < 'A' || letter > 'Z' || column > MaxColumns {
			break
		}
		column = 26*column + int(letter-'A') + 1
	}
	return column
}

func (s *sheetRows) cell(start tag) (string, error) {
	text, err := s.textUntil("c")
	if err != nil || text == "" {
		return "", err
	}
	switch start.attribute("t") {
	case "s":
		return s.book.strings.at(text)
	case "e":
		return "", nil // nobody wants to be greeted as #N/A
	case "b":
		if text == "0" || text == "false" {
			return "FALSE", nil
		}
		return "TRUE", nil
	case "d":
		return strings.Replace(strings.TrimSuffix(strings.TrimSuffix(text, "Z"), "T00:00:00"), "T", " ", 1), nil
	case "", "n":
		var format numberFormat
		if style, _ := strconv.Atoi(start.attribute("s")); 0 <= style && style < len(s.book.formats) {
			format = s.book.formats[style]
		}
		return format.show(text, s.book.from1904), nil
	}
	return text, nil
}
