package sheet

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"pgregory.net/rapid"
)

func readAll(content, encoding string) (rows []Row, err error) {
	r, err := NewReader(strings.NewReader(content), int64(len(content)), Options{
		Encoding:  encoding,
		IsHeading: func(cell string) bool { return cell == "email" },
		IsKey:     func(cell string) bool { return strings.HasSuffix(cell, "@x") },
	})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for {
		row, err := r.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return rows, err
		}
		rows = append(rows, row)
	}
}

// wantRows takes rows such as "1:email/name 2:a@x/Ada".
func wantRows(t *testing.T, content, encoding, want string) {
	t.Helper()
	rows, err := readAll(content, encoding)
	var got []string
	for _, row := range rows {
		got = append(got, fmt.Sprintf("%d:%s", row.Line, strings.Join(row.Cells, "/")))
	}
	if err != nil || strings.Join(got, " ") != want {
		t.Errorf("%.80q\n got %q, %v\nwant %q", content, strings.Join(got, " "), err, want)
	}
}

func wantError(t *testing.T, content, encoding string, texts ...string) {
	t.Helper()
	_, err := readAll(content, encoding)
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%.80q: got %v, want an error with %q", content, err, text)
		}
	}
}

func TestTextIsReadAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		"\uFEFFemail,name\r\na@x,Ada\r\n":           "1:email/name 2:a@x/Ada",
		"email;name\ra@x;Lee, Ada, Dr\r":            "1:email/name 2:a@x/Lee, Ada, Dr",
		"email\tname\na@x\t\"Ada\tLee\"":            "1:email/name 2:a@x/Ada\tLee",
		"Guests, May, 2027\n\nname|email\nAda|a@x":  "1:Guests, May, 2027 3:name/email 4:Ada/a@x",
		"sep=:\nemail:name\na@x:A,B;C":              "2:email/name 3:a@x/A,B;C",
		"email\na|b@x\nc@x;d@x":                     "1:email 2:a|b@x 3:c@x;d@x",
		"email,name,,\n,,,\n \u00A0\na@x\n\x1A":     "1:email/name 4:a@x",
		"email,name\na@x, \"Lee, Ada\" \nb@x,Bo":    "1:email/name 2:a@x/Lee, Ada 3:b@x/Bo",
		"email,name\na@x,5'4\" tall\nb@x,\"Bo\" Li": "1:email/name 2:a@x/5'4\" tall 3:b@x/\"Bo\" Li",
		"email,note\na@x,\"ask\nb@x\"\nc@x,":        "1:email/note 2:a@x/ask\nb@x 4:c@x",
		"email" + strings.Repeat(",", 16383):        "1:email",
	} {
		wantRows(t, content, "", want)
	}
}

func TestAQuoteNeverSwallowsRows(t *testing.T) {
	t.Parallel()
	for _, rest := range []string{"", "b@x,Bo\n", "b@x,Bo\"\nc@x,Cy\n", "b@x,\"Bo\",more\n", strings.Repeat("more\n", MaxRowBytes/4) + `"`} {
		wantError(t, "email,name\na@x,\"Ada\n"+rest, "", "line 2 opens a quote")
	}
}

func TestUnicodeIsKnownByItsMarkOrNamed(t *testing.T) {
	t.Parallel()
	const want = "1:email/name 2:a@x/홍길동 Zoë 😀"
	for name, set := range map[string]encoding.Encoding{
		"utf-16le": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "utf-16be": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		"utf-32le": utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), "utf-32be": utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
	} {
		content, err := set.NewEncoder().String("email\tname\r\na@x\t홍길동 Zoë 😀\r\n")
		mark, markErr := set.NewEncoder().String("\uFEFF")
		if err != nil || markErr != nil {
			t.Fatal(err, markErr)
		}
		wantRows(t, content, name, want)
		wantRows(t, mark+content, name, want)
		wantError(t, content, "", "line 1", "--encoding", name)
		wantError(t, content, "cp949", "line 1", "--encoding", name)
		if strings.HasPrefix(name, "utf-16") {
			wantRows(t, mark+content, "", want)
			wantRows(t, mark+content, "cp949", want)
			wantError(t, mark+content[:len(content)-1], "", "is not UTF-16")
		} else {
			wantRows(t, mark+content, "UTF-32", want)
			wantError(t, mark+content, "", "line 1", "--encoding", name)
		}
	}
	wantRows(t, "\uFEFFa@x,Zoë", "windows-1252", "1:a@x/Zoë")
	wantError(t, "\uFEFFa@x\nb@x,Zo\xEB", "windows-1252", "line 2 is not UTF-8", "marked so")
}

func TestALegacyEncodingIsNamedAndNeverGuessed(t *testing.T) {
	t.Parallel()
	wantRows(t, "a@x,Zo\xEB", "Windows-1252", "1:a@x/Zoë")
	wantRows(t, "a@x,\xC8\xAB\xB1\xE6\xB5\xBF \x8C\x63", "cp949", "1:a@x/홍길동 똠")
	wantRows(t, "a@x,Zo\x89", "cp850", "1:a@x/Zoë")
	wantError(t, strings.Repeat("a@x,Ada\n", 20000)+"z@x,Zo\xEB", "", "line 20001 is not UTF-8", "--encoding")
	wantError(t, "a@x,Zo\xEB\n", "cp949", "line 1 is not cp949", "--encoding")
	wantError(t, "a@x,Zoë", "windows-1252", "the file is UTF-8", "leave out --encoding")
	wantError(t, "a@x", "klingon", "is not known", "windows-1252")
	for alias := range encodingAliases {
		if _, err := charsetFor(alias, nil); err != nil {
			t.Errorf("%s: %v", alias, err)
		}
	}
}

func TestOtherFormatsAreNamedWithAFix(t *testing.T) {
	t.Parallel()
	wantError(t, "\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1", "", ".xls", "save it")
	wantError(t, "\x1F\x8B\x08\x00", "", "gzip", "unpack")
	wantError(t, "%PDF-1.7\n", "", "PDF", "export")
	wantError(t, "\n<html>\n<table>", "", "HTML", "save it")
	wantError(t, `[{"email": "a@x"}]`, "", "JSON", "convert")
	wantError(t, "\x7FELF\x02\x01\x00\x00", "", "not text")
}

func TestTextPastALimitIsRefused(t *testing.T) {
	t.Parallel()
	if _, err := NewReader(nil, MaxFileBytes+1, Options{}); err == nil || !strings.Contains(err.Error(), "1 GiB") {
		t.Errorf("a file past the limit: %v", err)
	}
	cell, row := strings.Repeat("y", MaxCellBytes), strings.Repeat(",y", MaxColumns-1)
	if rows, err := readAll("email,b\n"+cell+row, ""); err != nil || len(rows) != 2 {
		t.Errorf("a row at the limits: %v", err)
	}
	wantError(t, "email,b\na@x,y"+cell, "", "line 2", "column 2", "32 KiB")
	wantError(t, "email,b\na@x,y"+row, "", "line 2", "200 columns")
	wantError(t, "email,b\na@x"+strings.Repeat(","+cell, 8), "", "line 2", "256 KiB")
}

func TestTextAgreesWithCSVSpectrum(t *testing.T) {
	t.Parallel()
	const folder = "../../../../../shared/data/csv-spectrum"
	names, _ := filepath.Glob(folder + "/csvs/*.csv")
	if len(names) == 0 {
		t.Skip("csv-spectrum is not beside the checkout")
	}
	for _, name := range names {
		content, readErr := os.ReadFile(name)
		answer, answerErr := os.ReadFile(folder + "/json/" + strings.TrimSuffix(filepath.Base(name), "csv") + "json")
		var got, want []map[string]string
		rows, err := readAll(string(content), "")
		if err := errors.Join(readErr, answerErr, err, json.Unmarshal(answer, &want)); err != nil {
			t.Fatal(name, err)
		}
		for _, row := range rows[1:] {
			record := map[string]string{}
			for i, heading := range rows[0].Cells {
				record[heading] = ""
				if i < len(row.Cells) {
					record[heading] = row.Cells[i]
				}
			}
			got = append(got, record)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestWellFormedTextIsReadBackExactly(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		cell := rapid.StringOfN(rapid.RuneFrom([]rune("ab한 ,;|\t\"\n\r")), 0, 6, -1)
		want := [][]string{{"email", "note", "end"}}
		for _, note := range rapid.SliceOfN(cell, 0, 5).Draw(t, "notes") {
			want = append(want, []string{"someone", note, "."})
		}
		var content strings.Builder
		writer := csv.NewWriter(&content)
		writer.Comma = rune(rapid.SampledFrom(separators).Draw(t, "separator")[0])
		writeErr := writer.WriteAll(want)
		rows, err := readAll(content.String(), "")
		if writeErr != nil || err != nil || !slices.EqualFunc(rows, want, func(row Row, cells []string) bool { return slices.Equal(row.Cells, cells) }) {
			t.Fatalf("%q became %v, %v", content.String(), rows, err)
		}
	})
}

func checkRows(t *testing.T, rows []Row) {
	t.Helper()
	previous := 0
	for _, row := range rows {
		text := strings.Join(row.Cells, "")
		if row.Line <= previous || row.LastLine < row.Line || len(row.Cells) > MaxColumns || isBlank(text) || !utf8.ValidString(text) {
			t.Fatalf("after line %d came %+v", previous, row)
		}
		previous = row.LastLine
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"email,name\r\na@x,\"A\"\"\nb\"\n", "sep=;\ra;b", "\xFF\xFEa\x00\t\x00b\x00", "a@x|\"b\" c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		rows, _ := readAll(content, "")
		checkRows(t, rows)
	})
}
