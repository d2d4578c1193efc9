package sheet

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	htmlcharset "golang.org/x/net/html/charset"
)

// excelize holds each of these whole in memory.
const (
	maxElementBytes     = 2 << 20   // a row or a shared string, as XML
	maxDescriptionBytes = 32 << 20  // a part that describes the workbook
	maxOtherBytes       = 256 << 20 // all parts but the sheets and their text, such as pictures
)

var (
	descriptionParts = regexp.MustCompile(`(styles|workbook|theme1|types\])\.xml$|\.rels$`)
	streamedParts    = regexp.MustCompile(`^xl/(worksheets/sheet|sharedstrings\.xml$)`)
	cellParts        = regexp.MustCompile(`^xl/.*(sheet|sharedstrings).*\.xml$`)
)

// checkArchive refuses a zip file that is not a sound workbook within the limits.
func checkArchive(content *io.SectionReader) error {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		return damaged(err)
	}
	// The sizes can be trusted, because archive/zip fails a part that outgrows its own.
	room, isWorkbook := uint64(MaxFileBytes), false
	var otherBytes uint64
	var withCells []*zip.File
	for _, part := range archive.File {
		name := strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))
		switch {
		case part.UncompressedSize64 > room:
			return tooLarge("unzipped, the file is")
		case otherArchives[name] != nil:
			return otherArchives[name]
		case part.UncompressedSize64 > maxDescriptionBytes && descriptionParts.MatchString(name):
			return damaged(fmt.Errorf("%.100q is over %d MiB", name, maxDescriptionBytes>>20))
		case cellParts.MatchString(name):
			withCells = append(withCells, part)
		case name == "_rels/.rels":
			isWorkbook = true
		}
		room -= part.UncompressedSize64
		if !streamedParts.MatchString(name) {
			otherBytes += part.UncompressedSize64
		}
	}
	if !isWorkbook {
		return notATable("a zip archive", unpack)
	} else if otherBytes > maxOtherBytes {
		return fmt.Errorf("the workbook has over %d MiB beside its cells; copy the list into a new workbook, or save it as \"CSV UTF-8\"", maxOtherBytes>>20)
	}
	for _, part := range withCells {
		if err := checkPart(part); err != nil {
			return err
		}
	}
	return nil
}

// checkPart reads a part through, because excelize takes broken XML for the end of the rows, and ignores checksums.
func checkPart(part *zip.File) error {
	content, err := part.Open()
	if err != nil {
		return damaged(err)
	}
	defer func() { _ = content.Close() }()
	limited := &io.LimitedReader{R: content}
	decoder := xml.NewDecoder(limited)
	decoder.CharsetReader = htmlcharset.NewReaderLabel
	for {
		limited.N = maxElementBytes
		token, err := decoder.Token()
		if start, ok := token.(xml.StartElement); ok && (start.Name.Local == "row" || start.Name.Local == "si") {
			err = decoder.Skip()
		}
		switch {
		case limited.N == 0:
			return fmt.Errorf("a cell is far over the limit of %d KiB; shorten it, or remove its column", MaxCellBytes>>10)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return damaged(err)
		}
	}
}
