package sheet

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
	htmlcharset "golang.org/x/net/html/charset"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// excelize holds each of these whole in memory.
const (
	maxTokenBytes       = 2 << 20  // a cell's text, as XML
	maxDescriptionBytes = 32 << 20 // a part that describes the workbook
)

var descriptionParts = lazyregexp.New(`(styles|workbook|theme1|types\])\.xml$|\.rels$`)

// checkArchive refuses a zip file that is not a sound workbook within the limits. It has to read the XML through,
// because excelize ignores checksums, takes broken XML for the end of the rows, reads a missing text as empty,
// and joins rows or shifts cells that are out of order.
func checkArchive(content *io.SectionReader) error {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		return damaged(err)
	}
	// The sizes can be trusted, because archive/zip fails a part that outgrows its own.
	room, isWorkbook := uint64(MaxFileBytes), false
	var xmlParts []*zip.File
	for _, part := range archive.File {
		switch name := partName(part); {
		case part.UncompressedSize64 > room:
			return tooLarge("unzipped, the file is")
		case otherArchives[name] != nil:
			return otherArchives[name]
		case part.UncompressedSize64 > maxDescriptionBytes && descriptionParts.MatchString(name):
			return damaged(fmt.Errorf("%.100q is over %d MiB", name, maxDescriptionBytes>>20))
		case strings.HasPrefix(name, "xl/") && strings.HasSuffix(name, ".xml"):
			xmlParts = append(xmlParts, part)
		case name == "_rels/.rels":
			isWorkbook = true
		}
		room -= part.UncompressedSize64
	}
	if !isWorkbook {
		return notATable("a zip archive", unpack)
	}
	var cells cellChecker
	for _, part := range xmlParts {
		if err := cells.read(part); err != nil {
			return err
		}
	}
	if cells.textsNeeded > cells.texts {
		return damaged(errors.New("the text of some cells is missing"))
	}
	return nil
}

func partName(part *zip.File) string { return strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/")) }

// cellChecker follows the cells of a workbook, and the shared texts that they refer to by number.
type cellChecker struct{ texts, textsNeeded, row, column int }

// read reads a part to its end, and fails if it is not well formed.
func (c *cellChecker) read(part *zip.File) error {
	content, err := part.Open()
	if err != nil {
		return damaged(err)
	}
	defer func() { _ = content.Close() }()
	limited := &io.LimitedReader{R: content}
	decoder := xml.NewDecoder(limited)
	decoder.CharsetReader = htmlcharset.NewReaderLabel
	hasTexts := partName(part) == "xl/sharedstrings.xml" // excelize looks nowhere else
	var isSheet, isSharedCell, isIndex bool
	c.row = 0
	for {
		limited.N = maxTokenBytes
		token, err := decoder.Token()
		switch {
		case limited.N == 0:
			return fmt.Errorf("a cell is far over the limit of %d KiB; shorten it, or remove its column", MaxCellBytes>>10)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return damaged(err)
		}
		if start, ok := token.(xml.StartElement); ok {
			isIndex = isSharedCell && start.Name.Local == "v"
			isSharedCell = isSheet && slices.Contains(start.Attr, xml.Attr{Name: xml.Name{Local: "t"}, Value: "s"})
			isSheet = isSheet || start.Name.Local == "worksheet"
			if hasTexts && start.Name.Local == "si" {
				c.texts++
			} else if isSheet {
				err = c.advance(start)
			}
		} else if text, ok := token.(xml.CharData); ok && isIndex && len(bytes.TrimSpace(text)) > 0 {
			var index uint64
			index, err = strconv.ParseUint(string(bytes.TrimSpace(text)), 10, 31)
			c.textsNeeded = max(c.textsNeeded, int(index)+1)
		}
		if err != nil {
			return damaged(err)
		}
	}
}

// advance moves to a row or a cell, which must come after the last one.
func (c *cellChecker) advance(start xml.StartElement) (err error) {
	row, column, place := c.row, c.column+1, ""
	if i := slices.IndexFunc(start.Attr, func(a xml.Attr) bool { return a.Name.Local == "r" }); i >= 0 {
		place = start.Attr[i].Value
	}
	switch {
	case start.Name.Local == "row":
		stated, _ := strconv.Atoi(place)
		row, column = cmp.Or(stated, row+1), 0
	case start.Name.Local != "c":
		return nil
	case place != "":
		column, _, err = excelize.CellNameToCoordinates(place)
	}
	if row < c.row || row == c.row && column <= c.column {
		return cmp.Or(err, fmt.Errorf("the cells of row %d are out of order", row))
	}
	c.row, c.column = row, column
	return err
}
