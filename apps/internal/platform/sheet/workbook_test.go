package sheet

import (
	"archive/zip"
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

type parts map[string]string

// zipped makes an archive. A part in claimed says that it unzips to that size.
func zipped(t testing.TB, files parts, claimed map[string]uint64) string {
	t.Helper()
	var content strings.Builder
	archive := zip.NewWriter(&content)
	for name, text := range files {
		text = namespaces.Replace(text)
		create, header := archive.CreateHeader, &zip.FileHeader{Name: name}
		if size, ok := claimed[name]; ok {
			create, header.UncompressedSize64, header.CompressedSize64 = archive.CreateRaw, size, uint64(len(text))
		}
		part, err := create(header)
		if err == nil {
			_, err = io.WriteString(part, text)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return content.String()
}

const (
	firstSheet = "xl/worksheets/sheet1.xml"
	relations  = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
)

// namespaces keeps what every real workbook declares out of the fixtures.
var namespaces = func() *strings.Replacer {
	const main = ` xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main" xmlns:r="` + relations + `">`
	return strings.NewReplacer("<workbook>", "<workbook"+main, "<worksheet>", "<worksheet"+main, "<sst>", "<sst"+main, "<styleSheet>", "<styleSheet"+main,
		"<Relationships>", `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">`)
}()

func sheetOf(rows string) string { return "<worksheet><sheetData>" + rows + "</sheetData></worksheet>" }

func inline(text string) string { return `<c t="inlineStr"><is><t>` + text + `</t></is></c>` }

func book(rows string, changes parts) parts {
	files := parts{
		"_rels/.rels":     `<Relationships><Relationship Id="w" Type="` + relations + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`,
		"xl/workbook.xml": `<workbook><sheets><sheet name="A" r:id="a"/></sheets></workbook>`,
		"xl/_rels/workbook.xml.rels": `<Relationships>
			<Relationship Id="a" Type="r/worksheet" Target="worksheets/sheet1.xml"/><Relationship Id="b" Type="r/worksheet" Target="/xl/b.xml"/>
			<Relationship Id="c" Type="r/worksheet" Target="c.xml"/><Relationship Id="s" Type="r/sharedStrings" Target="sharedStrings.xml"/>
			<Relationship Id="f" Type="r/styles" Target="styles.xml"/></Relationships>`,
		"xl/sharedStrings.xml": `<sst><si><t>email</t></si><si/>
			<si><r><t>山田</t></r> <r><rPr><b/></rPr><t> &amp; Co_x000A_</t></r><rPh><t>ヤマダ</t></rPh></si></sst>`,
		"xl/styles.xml": `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="yyyy&quot;년&quot;\ m"/><numFmt numFmtId="165" formatCode="00000"/>
			<numFmt numFmtId="166" formatCode="[Red]0&quot; days&quot;"/></numFmts><cellStyleXfs><xf numFmtId="14"/></cellStyleXfs>
			<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/><xf numFmtId="165"/><xf numFmtId="166"/>
			<xf numFmtId="20"/><xf numFmtId="9"/><xf numFmtId="0"/><xf numFmtId="44"/><xf numFmtId="11"/><xf numFmtId="1"/></cellXfs></styleSheet>`,
		firstSheet: sheetOf(rows),
	}
	maps.Copy(files, changes)
	return files
}

func TestACellIsWhatTheSpreadsheetMeans(t *testing.T) {
	t.Parallel()
	for cell, want := range map[string]string{
		inline("Ada"):                                     "Ada",
		`<c t="s"><v>2</v></c>`:                           "山田 & Co\n",
		`<c t="s"><v>1</v></c>`:                           "",
		`<c t="str"><f>A1</f><v>007</v></c>`:              "007",
		`<c t="e"><v>#N/A</v></c>`:                        "",
		`<c t="b"><v>1</v></c>`:                           "TRUE",
		`<c t="d" s="1"><v>2024-03-01T00:00:00Z</v></c>`:  "2024-03-01",
		`<c s="7"><v>821012345678</v></c>`:                "821012345678",
		`<c s="9"><v>8.21012345678E+11</v></c>`:           "821012345678",
		`<c s="10"><v>999999999999999</v></c>`:            "999999999999999",
		`<c s="10"><v>9007199254740993</v></c>`:           "9007199254740993",
		`<c s="8"><v>-1234.5</v></c>`:                     "-1234.50",
		`<c s="8"><v>0</v></c>`:                           "0.00",
		`<c s="8"><v>1.00499999999999989</v></c>`:         "1.01",
		`<c s="3" t="inlineStr"><is><t>1.50</t></is></c>`: "1.50",
		`<c><v>42.0</v></c>`:                              "42",
		`<c><v>1.23E+5</v></c>`:                           "123000",
		`<c><v>9007199254740993</v></c>`:                  "9007199254740993",
		`<c><v>1.23456789012346E+17</v></c>`:              "1.23456789012346E+17", // its last digits are lost, so it must match no ID
		`<c><v>0.30000000000000004</v></c>`:               "0.3",
		`<c s="1"><v>45352</v></c>`:                       "2024-03-01",
		`<c s="1"><v>1</v></c>`:                           "1900-01-01",
		`<c s="2"><v>45352.395833333336</v></c>`:          "2024-03-01 09:30",
		`<c s="3"><v>8123</v></c>`:                        "08123",
		`<c s="4"><v>30</v></c>`:                          "30",
		`<c s="5"><v>0.75</v></c>`:                        "18:00",
		`<c s="6"><v>0.07</v></c>`:                        "7%",
		`<x:c r="C1"><x:v>5</x:v></x:c>`:                  "//5",
	} {
		wantRows(t, zipped(t, book("<row>"+cell+inline(".")+"</row>", nil), nil), "", "1:"+want+"/.")
	}
	from1904 := parts{"xl/workbook.xml": `<workbook><workbookPr date1904="1"/><sheets><sheet name="A" r:id="a"/></sheets></workbook>`}
	wantRows(t, zipped(t, book(`<row r="7"><c s="1"><v>43890</v></c></row>`, from1904), nil), "", "7:2024-03-01")
}

func TestTheVisibleSheetWithTheHeaderIsRead(t *testing.T) {
	t.Parallel()
	header := `<row><c t="s"><v>0</v></c></row>`
	wantRows(t, zipped(t, book("<row>"+inline("Ask")+inline("help@x")+"</row>", parts{
		"xl/workbook.xml": `<workbook><sheets><sheet name="Notes" r:id="a"/><sheet name="Old" state="hidden" r:id="c"/><sheet name="Guests" r:id="b"/></sheets></workbook>`,
		"xl/b.xml":        sheetOf(header + `<row r="2"/><row r="9">` + inline("guest@x") + "</row>"),
		"xl/c.xml":        sheetOf(header + "<row>" + inline("hidden@x") + "</row>"),
	}), nil), "", "1:email 9:guest@x")
}

func TestOnlyACellsValueRefersToASharedString(t *testing.T) {
	t.Parallel()
	const sheet = `<worksheet><sheetData><row><c t="s"><v>0</v></c></row></sheetData><formula1>100</formula1></worksheet>`
	const link = `<externalLink><sheetData><row r="1"><cell r="A1" t="s"><v>Ada</v></cell></row></sheetData></externalLink>`
	wantRows(t, zipped(t, book("", parts{firstSheet: sheet, "xl/externalLinks/externalLink1.xml": link}), nil), "", "1:email")
}

func TestLongIDsKeepTheirDigitsInEveryRow(t *testing.T) {
	t.Parallel()
	var rows, want strings.Builder
	for _, line := range []int{2, 3, 4, 7, 8, 12, 13} {
		id := int64(line)
		if line%4 != 0 {
			id += 1 << 60
		}
		fmt.Fprintf(&rows, `<row r="%d"><c><v>%d</v></c><c><v>%[2]d</v></c></row>`, line, id)
		fmt.Fprintf(&want, " %d:%d/%[2]d", line, id)
	}
	wantRows(t, zipped(t, book(rows.String(), nil), nil), "", want.String()[1:])
}

func TestHiddenRowsAreReadAndFlagged(t *testing.T) {
	t.Parallel()
	cell := inline("a@x") + "</row>"
	rows, err := readAll(zipped(t, book(`<row r="1">`+cell+`<row r="4" hidden="1">`+cell+`<row r="5">`+cell, nil), nil), "")
	if err != nil || len(rows) != 3 || rows[0].Hidden || !rows[1].Hidden || rows[2].Hidden {
		t.Errorf("got %+v, %v", rows, err)
	}
}

func TestSharedStringsOutgrowMemory(t *testing.T) {
	t.Parallel()
	const count = 900
	text := func(i int) string { return strings.Repeat(fmt.Sprintf("%03d ", i), 5000) }
	var items, cells strings.Builder
	for i := range count {
		fmt.Fprintf(&items, "<si><t>%s</t></si>", text(i))
		fmt.Fprintf(&cells, `<row><c t="s"><v>%d</v></c></row>`, i*7%count)
	}
	if items.Len() < excelize.StreamChunkSize {
		t.Fatal("the strings fit in memory")
	}
	rows, err := readAll(zipped(t, book(cells.String(), parts{"xl/sharedStrings.xml": "<sst>" + items.String() + "</sst>"}), nil), "")
	if err != nil || len(rows) != count {
		t.Fatalf("%d rows, %v", len(rows), err)
	}
	for i, row := range rows {
		if row.Cells[0] != text(i*7%count) {
			t.Fatalf("row %d has %.20q", row.Line, row.Cells[0])
		}
	}
}

func TestADamagedOrOversizedWorkbookIsRefused(t *testing.T) {
	t.Parallel()
	row := "<row>" + inline("a@x") + "</row>"
	whole := zipped(t, book(row, nil), nil)
	wantError(t, whole[:len(whole)/2], "", "damaged or cut short")
	wantError(t, strings.Replace(whole, "a@x", "b@x", 1), "", "checksum")
	wantError(t, zipped(t, book("", parts{firstSheet: "<worksheet><sheetData>" + row}), nil), "", "damaged or cut short")
	wantError(t, zipped(t, book(row+"<row>"+inline("\x01")+"</row>"+row, nil), nil), "", "damaged")
	wantError(t, zipped(t, book(row+`<row><c t="s"><v>3</v></c></row>`, nil), nil), "", "damaged", "text of some cells is missing")
	wantError(t, zipped(t, book(row, parts{"xl/b.xml": "<worksheet><sheetData>" + row}), nil), "", "damaged or cut short")
	wantError(t, zipped(t, book(row, nil), map[string]uint64{"xl/styles.xml": maxDescriptionBytes + 1}), "", "32 MiB")
	wantError(t, zipped(t, book(row, nil), map[string]uint64{firstSheet: MaxFileBytes + 1}), "", "unzipped", "1 GiB")
	wantError(t, zipped(t, book(row, nil), map[string]uint64{firstSheet: 30}), "", "damaged")
	wantError(t, zipped(t, book(`<row><c r="XFD1"><v>1</v></c></row>`, nil), nil), "", "200 columns")
	wantError(t, zipped(t, book("<row>"+inline(strings.Repeat("y", MaxCellBytes+1))+"</row>", nil), nil), "", "line 1", "32 KiB")
	wantError(t, zipped(t, book("", parts{"xl/sharedStrings.xml": "<sst>" + strings.Repeat("y", 2*maxTokenBytes)}), nil), "", "32 KiB")
	wantError(t, zipped(t, parts{"list.csv": "email"}, nil), "", "zip archive", "unpack")
	wantError(t, zipped(t, parts{"content.xml": ""}, nil), "", "OpenDocument", "save it")
}

// excelize reports none of these, and would join two people's rows, shift a column, or read an empty or wrong text.
func TestAWorkbookThatWouldBeMisreadIsRefused(t *testing.T) {
	t.Parallel()
	a, b := inline("a@x"), inline("b@x")
	for _, rows := range []string{
		`<row r="2">` + a + `</row><row r="2">` + b + `</row>`,
		`<row r="3">` + a + `</row><row r="2">` + b + `</row>`,
		`<row><c r="B1"><v>1</v></c><c r="A1"><v>2</v></c></row>`,
		`<row><c r="7"><v>1</v></c></row>`,
		`<row>` + a + `</row><row><c t="s"><v>-1</v></c></row>`,
		`<row>` + a + `</row><row><c t="s"><v> 3 </v></c></row>`,
		`<row>` + a + `</row><row><c t="s"><v>x</v></c></row>`,
	} {
		wantError(t, zipped(t, book(rows, nil), nil), "", "damaged")
	}
	elsewhere := parts{"xl/sharedStrings.xml": "<sst></sst>", "xl/strings.xml": "<sst><si><t>b@x</t></si></sst>"}
	wantError(t, zipped(t, book(`<row>`+a+`</row><row><c t="s"><v>0</v></c></row>`, elsewhere), nil), "", "text of some cells is missing")
	formulas := parts{"xl/calcChain.xml": `<calcChain xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><c r="B1"/><c r="A1"/></calcChain>`}
	wantRows(t, zipped(t, book(`<row><c t="s"><v> 0 </v></c></row>`, formulas), nil), "", "1:email")
}

func TestAWorkbookWithoutTemporarySpaceNamesTheFix(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	wantError(t, zipped(t, book(`<row><c t="s"><v>0</v></c></row>`, nil), nil), "", "set TMPDIR")
}

func FuzzWorkbook(f *testing.F) {
	seed := book(`<row r="2"><c r="B2" t="s"><v>2</v></c><c s="2"><v>1.5E3</v></c>`+inline("a_x0041_")+"</row>", nil)
	f.Add(seed[firstSheet], seed["xl/sharedStrings.xml"], seed["xl/styles.xml"])
	f.Fuzz(func(t *testing.T, sheet, texts, styles string) {
		rows, _ := readAll(zipped(t, book("", parts{firstSheet: sheet, "xl/sharedStrings.xml": texts, "xl/styles.xml": styles}), nil), "")
		checkRows(t, rows)
	})
}
