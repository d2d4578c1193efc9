package sheet

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

const encodingExamples = "windows-1252 (Western European), cp949 (Korean), shift_jis (Japanese), gbk (Chinese), " +
	"windows-1251 (Cyrillic) or utf-16le"

// Names from Windows and Python that the registries lack.
var encodingAliases = map[string]string{
	"cp949": "euc-kr", "ms949": "euc-kr", "uhc": "euc-kr", "cp932": "shift_jis", "cp936": "gbk", "cp950": "big5",
	"cp874": "windows-874", "latin-1": "latin1", "macroman": "macintosh", "mac-roman": "macintosh", "utf-8-sig": "utf-8",
}

// charset is how a text file's bytes are decoded, and what messages call that.
type charset struct {
	decoder transform.Transformer
	name    string
	marked  bool
}

// charsetFor takes the value of --encoding, which a byte-order mark overrides unless it names UTF-32. Nothing is guessed.
func charsetFor(flag string, head []byte) (charset, error) {
	name := cmp.Or(strings.ToLower(strings.TrimSpace(flag)), "utf-8")
	switch name { // BOMOverride would take UTF-32's mark for UTF-16's
	case "utf-32", "utf-32le":
		return charset{decoder: utf32.UTF32(utf32.LittleEndian, utf32.UseBOM).NewDecoder(), name: "UTF-32"}, nil
	case "utf-32be":
		return charset{decoder: utf32.UTF32(utf32.BigEndian, utf32.UseBOM).NewDecoder(), name: "UTF-32"}, nil
	}
	label := cmp.Or(encodingAliases[name], name)
	named, err := htmlindex.Get(label)
	if err != nil {
		named, _ = ianaindex.IANA.Encoding(label) // nil when unknown
	}
	switch named {
	case nil, encoding.Replacement:
		return charset{}, fmt.Errorf("--encoding %.40q is not known; use a name such as %s", name, encodingExamples)
	case unicode.UTF8:
		named, name = encoding.Nop, "UTF-8" // invalid bytes must reach readLine
	}
	c := charset{decoder: unicode.BOMOverride(named.NewDecoder()), name: name}
	for mark, markName := range markNames {
		if bytes.HasPrefix(head, []byte(mark)) {
			c.name, c.marked = markName, true
		}
	}
	return c, nil
}

// markNames is for messages, since BOMOverride does not say which mark it met.
var markNames = map[string]string{"\uFEFF": "UTF-8", "\xFF\xFE": "UTF-16", "\xFE\xFF": "UTF-16"}

// checkFlag refuses a legacy --encoding for a file that is UTF-8, which would be garbled with no invalid byte to show it.
func (c charset) checkFlag(content io.Reader) error {
	if c.marked || strings.HasPrefix(strings.ToUpper(c.name), "UTF-") {
		return nil
	}
	runes, beyondASCII := bufio.NewReader(content), false
	for {
		r, size, err := runes.ReadRune()
		if err != nil && beyondASCII {
			return fmt.Errorf("the file is UTF-8, and reading it as %s would garble it; leave out --encoding", c.name)
		} else if err != nil || r == utf8.RuneError && size == 1 {
			return nil //nolint:nilerr // a failed read comes again with the lines
		}
		beyondASCII = beyondASCII || size > 1
	}
}

// lineReader reads a text file's lines as UTF-8, and refuses any that is garbled.
type lineReader struct {
	charset
	scanner *bufio.Scanner
	number  int // of the latest line
}

func newLineReader(content io.Reader, c charset, maxLineBytes int) *lineReader {
	scanner := bufio.NewScanner(transform.NewReader(content, c.decoder))
	scanner.Buffer(nil, maxLineBytes)
	scanner.Split(scanLine)
	return &lineReader{charset: c, scanner: scanner}
}

// scanLine splits after LF, CRLF or CR, and keeps the line's end.
func scanLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n") + 1
	switch {
	case !atEOF && (end == 0 || end == len(data) && data[end-1] == '\r'), len(data) == 0:
		return 0, nil, nil
	case end == 0:
		end = len(data)
	case data[end-1] == '\r' && end < len(data) && data[end] == '\n':
		end++
	}
	return end, data[:end], nil
}

// readLine returns a line with its end, or io.EOF after the last.
func (l *lineReader) readLine() (string, error) {
	if !l.scanner.Scan() {
		if errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
			return "", tooLong(l.number + 1)
		}
		return "", cmp.Or(l.scanner.Err(), io.EOF)
	}
	l.number++
	// Files that were joined have marks inside, and DOS ends a file with Ctrl-Z.
	line := strings.TrimSuffix(strings.TrimLeft(l.scanner.Text(), "\uFEFF"), "\x1A")
	switch {
	case strings.Contains(line, "\x00"):
		return "", fmt.Errorf("line %d has a zero byte, so the file is damaged or is not text, unless it is UTF-32 or unmarked UTF-16; "+
			"name those with --encoding utf-16le, utf-16be, utf-32le or utf-32be, or %s", l.number, saveAs)
	case utf8.ValidString(line) && (l.name == "UTF-8" || !strings.Contains(line, "\uFFFD")): // decoders write U+FFFD for invalid bytes
		return line, nil
	case l.marked:
		return "", fmt.Errorf("line %d is not %s, though the file is marked so and --encoding cannot change that; retype the line, or %s", l.number, l.name, saveAs)
	}
	return "", fmt.Errorf("line %d is not %s; name the file's encoding with --encoding, such as %s, or %s", l.number, l.name, encodingExamples, saveAs)
}

// DecodeText reads a small file that is UTF-8, or UTF-16 with a byte-order mark, and ends its
// lines with LF. badLine is the first line that is not such text, or 0.
func DecodeText(content []byte) (text string, badLine int) {
	c, _ := charsetFor("", content) // only a flag can be wrong
	lines := newLineReader(bytes.NewReader(content), c, math.MaxInt)
	var all strings.Builder
	for {
		line, err := lines.readLine()
		if errors.Is(err, io.EOF) {
			return LineEnds.Replace(all.String()), 0
		} else if err != nil {
			return "", lines.number
		}
		all.WriteString(line)
	}
}

// LineEnds turns CRLF and CR into LF.
var LineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
