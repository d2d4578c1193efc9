package sheet

import (
	"bytes"
	"fmt"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

const (
	headBytes = 4096
	zipMagic  = "PK\x03\x04"
	saveAs    = `save it from a spreadsheet as "CSV UTF-8" or .xlsx`
	unpack    = "unpack it, and import the file inside"
)

var otherFormats = []struct{ magic, what, fix string }{
	{"\xD0\xCF\x11\xE0", "an old .xls workbook, or one with a password", saveAs + ", with no password"},
	{"\x1F\x8B", "compressed with gzip", unpack},
	{"BZh91AY", "compressed with bzip2", unpack},
	{"\xFD7zXZ", "compressed with xz", unpack},
	{"\x28\xB5\x2F\xFD", "compressed with zstd", unpack},
	{"7z\xBC\xAF", "a 7-Zip archive", unpack},
	{"Rar!\x1A", "a RAR archive", unpack},
	{"%PDF-", "a PDF", "export the table from where it came, as CSV or .xlsx"},
	{"\x89PNG", "a picture", "export the table from where it came, as CSV or .xlsx"},
	{"\xFF\xD8\xFF", "a picture", "export the table from where it came, as CSV or .xlsx"},
	{"SQLite format", "an SQLite database", "export the table as CSV"},
	{"PAR1\x15", "a Parquet file", "export the table as CSV"},
	{`{\rtf`, "rich text", "save it as plain text"},
	{"BEGIN:VCARD", "a vCard file", "export the contacts as CSV"},
}

var (
	markupStart = lazyregexp.New(`(?i)^\x{FEFF}?\s*<(\?xml|!doctype|html|table|meta|head|body)[\s>]`)
	jsonStart   = lazyregexp.New(`^\x{FEFF}?\s*(\[\s*[\[{"]|\{\s*")`)
)

// otherArchives are the zip files that are not XLSX, each known by one of its parts.
var otherArchives = map[string]error{
	"xl/workbook.bin":    notATable("a binary .xlsb workbook", saveAs),
	"content.xml":        notATable("an OpenDocument file", saveAs),
	"index/document.iwa": notATable("a Numbers or Pages document", saveAs),
	"word/document.xml":  notATable("a Word document", "paste the table into a spreadsheet, and save that as .xlsx"),
}

func refuseOtherFormats(head []byte) error {
	for _, format := range otherFormats {
		if bytes.HasPrefix(head, []byte(format.magic)) {
			return notATable(format.what, format.fix)
		}
	}
	switch {
	case markupStart.Match(head):
		return notATable("HTML or XML", saveAs)
	case jsonStart.Match(head):
		return notATable("JSON", "convert it to CSV")
	}
	return nil
}

func notATable(what, fix string) error {
	return fmt.Errorf("the file is %s, and only CSV, TSV and XLSX can be read; %s", what, fix)
}
