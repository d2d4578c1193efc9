package sheet

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const encodingExamples = "windows-1252 (Western European), cp949 (Korean), shift_jis (Japanese), gbk (Chinese) or windows-1251 (Cyrillic)"

// charset is how a text file's bytes are read.
type charset struct {
	name string
	// encoding is nil for UTF-8, which is checked and not converted.
	encoding encoding.Encoding
	// mark is the byte-order mark, if the file has one.
	mark string
}

var (
	plainUTF8 = charset{name: "UTF-8"}
	utf16LE   = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	utf16BE   = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	// UTF-32's mark begins with UTF-16's, and so comes first.
	markedCharsets = []charset{
		{"UTF-8", nil, "\xEF\xBB\xBF"},
		{"UTF-32", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), "\xFF\xFE\x00\x00"},
		{"UTF-32", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), "\x00\x00\xFE\xFF"},
		{"UTF-16", utf16LE, "\xFF\xFE"},
		{"UTF-16", utf16BE, "\xFE\xFF"},
	}
	// Names from Windows and Python that the registries lack.
	encodingAliases = map[string]string{
		"cp949": "euc-kr", "ms949": "euc-kr", "uhc": "euc-kr", "cp932": "shift_jis", "cp936": "gbk", "cp950": "big5",
		"cp874": "windows-874", "latin-1": "latin1", "macroman": "macintosh", "mac-roman": "macintosh", "utf-8-sig": "utf-8",
	}
)

// chooseCharset trusts what the file shows over what the user says, and never guesses a legacy encoding.
func chooseCharset(content *io.SectionReader, head []byte, name string) (charset, error) {
	named, err := namedCharset(name)
	if err != nil {
		return charset{}, err
	}
	for _, marked := range markedCharsets {
		if bytes.HasPrefix(head, []byte(marked.mark)) {
			return marked, nil
		}
	}
	// Addresses, digits and line ends are ASCII, which in UTF-16 puts a zero in every other byte.
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	switch enough := len(head) / 16; {
	case zeros[1] > enough && zeros[1] > 4*zeros[0]:
		return charset{name: "UTF-16", encoding: utf16LE}, nil
	case zeros[0] > enough && zeros[0] > 4*zeros[1]:
		return charset{name: "UTF-16", encoding: utf16BE}, nil
	case named.encoding != nil && isUTF8BeyondASCII(content):
		return charset{}, fmt.Errorf("the file is UTF-8, and reading it as %s would garble it; leave out --encoding", name)
	}
	return named, nil
}

func namedCharset(name string) (charset, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	label := cmp.Or(encodingAliases[name], name, "utf-8")
	found, err := htmlindex.Get(label)
	if err != nil {
		found, _ = ianaindex.IANA.Encoding(label) // nil when unknown
	}
	switch found {
	case nil, encoding.Replacement:
		return charset{}, fmt.Errorf("--encoding %.40q is not known; use a name such as %s", name, encodingExamples)
	case unicode.UTF8:
		return plainUTF8, nil
	}
	return charset{name: name, encoding: found}, nil
}

// isUTF8BeyondASCII reads the whole file, unless it meets a byte that is not UTF-8.
func isUTF8BeyondASCII(content *io.SectionReader) (beyond bool) {
	runes := bufio.NewReaderSize(io.NewSectionReader(content, 0, content.Size()), 64<<10)
	for {
		r, size, err := runes.ReadRune()
		if err != nil {
			return beyond && errors.Is(err, io.EOF)
		}
		if r == utf8.RuneError && size == 1 {
			return false
		}
		beyond = beyond || size > 1
	}
}

// decode returns the file from its start, as UTF-8.
func (c charset) decode(content *io.SectionReader) io.Reader {
	text := io.NewSectionReader(content, int64(len(c.mark)), content.Size()-int64(len(c.mark)))
	if c.encoding == nil {
		return text
	}
	return c.encoding.NewDecoder().Reader(text)
}

// check refuses a decoded line that is garbled. Decoders put U+FFFD for what they cannot read.
func (c charset) check(line string, number int) error {
	readable := utf8.ValidString(line) && (c.encoding == nil || !strings.Contains(line, "\uFFFD"))
	switch {
	case strings.Contains(line, "\x00"):
		return fmt.Errorf("line %d has a zero byte, so the file is damaged or is not text; %s", number, saveAs)
	case readable:
		return nil
	case c.mark != "":
		return fmt.Errorf("line %d is not %s, though the file is marked so and --encoding cannot change that; retype the line, or %s", number, c.name, saveAs)
	}
	return fmt.Errorf("line %d is not %s; name the file's encoding with --encoding, such as %s, or %s", number, c.name, encodingExamples, saveAs)
}

// DecodeText reads a small Unicode file as a table's text is read, and ends its
// lines with LF. badLine is the first line that is not such text, or 0.
func DecodeText(content []byte) (text string, badLine int) {
	file := io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
	set, _ := chooseCharset(file, content[:min(len(content), headBytes)], "") // only a name can be wrong
	decoded, _ := io.ReadAll(set.decode(file))                                // it is in memory
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(string(decoded), "\uFEFF"))
	text = strings.TrimSuffix(text, "\x1A")
	number := 0
	for line := range strings.Lines(text) {
		if number++; set.check(line, number) != nil {
			return "", number
		}
	}
	return text, 0
}
