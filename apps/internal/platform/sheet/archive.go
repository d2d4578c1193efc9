package sheet

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	htmlcharset "golang.org/x/net/html/charset"
)

// excelize holds each of these whole in memory.
const (
	maxTokenBytes       = 2 << 20  // a cell's text, as XML
	maxDescriptionBytes = 32 << 20 // a part that describes the workbook
)

var descriptionParts = regexp.MustCompile(`(styles|workbook|theme1|types\])\.xml$|\.rels$`)

// checkArchive refuses a zip file that is not a sound workbook within the limits. It has to read the XML through,
// because excelize ignores checksums, takes broken XML for the end of the rows, and reads a missing text as empty.
func checkArchive(content *io.SectionReader) error {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		return damaged(err)
	}
	// The sizes can be trusted, because archive/zip fails a part that outgrows its own.
	room, isWorkbook := uint64(MaxFileBytes), false
	var xmlParts []*zip.File
	for _, part := range archive.File {
		switch name := strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/")); {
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
	var shared sharedStrings
	for _, part := range xmlParts {
		if err := shared.count(part); err != nil {
			return err
		}
	}
	if shared.needed > shared.present {
		return damaged(errors.New("the text of some cells is missing"))
	}
	return nil
}

// sharedStrings counts the texts that a workbook's cells refer to by number.
type sharedStrings struct{ present, needed int }

// count reads a part to its end, and fails if it is not well formed.
func (s *sharedStrings) count(part *zip.File) error {
	content, err := part.Open()
	if err != nil {
		return damaged(err)
	}
	defer func() { _ = content.Close() }()
	limited := &io.LimitedReader{R: content}
	decoder := xml.NewDecoder(limited)
	decoder.CharsetReader = htmlcharset.NewReaderLabel
	var isSharedCell, isIndex bool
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
			isSharedCell = slices.Contains(start.Attr, xml.Attr{Name: xml.Name{Local: "t"}, Value: "s"})
			if start.Name.Local == "si" {
				s.present++
			}
		} else if text, ok := token.(xml.CharData); ok && isIndex {
			index, _ := strconv.Atoi(string(text)) // excelize too takes anything else for 0
			s.needed = max(s.needed, index+1)
		}
	}
}
