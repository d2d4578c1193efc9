package sheet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

// sharedStrings holds the text of a workbook's cells, which refer to it by
// number and in any order. It is as large as the list, and so is kept on disk.
type sharedStrings struct {
	// bounds has the offset in text of each string, and then the end of the last.
	text, bounds spill
	count        int64
}

const boundBytes = 8

func (w *workbook) readStrings(name string) error {
	p, err := w.open(name)
	if err != nil {
		return err
	}
	defer func() { _ = p.Close() }()
	s := w.strings
	if err := errors.Join(s.text.create(), s.bounds.create()); err != nil {
		return noRoom(err)
	}
	// A bufio.Writer keeps its first error for Flush.
	text, bounds := bufio.NewWriter(s.text.file), bufio.NewWriter(s.bounds.file)
	var end [boundBytes]byte
	_, _ = bounds.Write(end[:])
	for size := uint64(0); ; {
		t, err := p.nextTag()
		if errors.Is(err, io.EOF) {
			return noRoom(errors.Join(text.Flush(), bounds.Flush()))
		} else if err != nil {
			return err
		}
		if !t.opens("si") {
			continue
		}
		item, err := p.textUntil("si")
		if err != nil {
			return err
		}
		size, s.count = size+uint64(len(item)), s.count+1
		binary.LittleEndian.PutUint64(end[:], size)
		_, _ = text.WriteString(item)
		_, _ = bounds.Write(end[:])
	}
}

func (s *sharedStrings) at(number string) (string, error) {
	i, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	if err != nil || i < 0 || i >= s.count {
		return "", damage{fmt.Errorf("a cell refers to text %.20q, of %d", number, s.count)}
	}
	var bounds [2 * boundBytes]byte
	if err := s.bounds.read(bounds[:], i*boundBytes); err != nil {
		return "", err
	}
	start, end := binary.LittleEndian.Uint64(bounds[:]), binary.LittleEndian.Uint64(bounds[boundBytes:])
	text := make([]byte, end-start)
	err = s.text.read(text, int64(start))
	return string(text), err
}

func (s *sharedStrings) Close() error { return errors.Join(s.text.close(), s.bounds.close()) }

func noRoom(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot keep the workbook's text in a temporary file: %w; set TMPDIR to a folder with room", err)
}

const (
	pageBytes   = 2 << 10
	cachedPages = 1024
)

// spill is a temporary file that is read through a cache of a fixed size.
type spill struct {
	file  *os.File
	pages [cachedPages]struct {
		number int64
		bytes  []byte
	}
}

func (s *spill) create() (err error) {
	if s.file, err = os.CreateTemp("", "drumbeat-"); err == nil {
		// Where an open file can be removed, not even a crash leaves people's addresses behind.
		_ = os.Remove(s.file.Name())
	}
	return err
}

func (s *spill) read(into []byte, offset int64) error {
	for len(into) > 0 {
		number := offset / pageBytes
		page := &s.pages[number%cachedPages]
		if page.bytes == nil || page.number != number {
			if page.number = number; page.bytes == nil {
				page.bytes = make([]byte, pageBytes)
			}
			if _, err := s.file.ReadAt(page.bytes, number*pageBytes); err != nil && !errors.Is(err, io.EOF) {
				return noRoom(err)
			}
		}
		n := copy(into, page.bytes[offset%pageBytes:])
		into, offset = into[n:], offset+int64(n)
	}
	return nil
}

func (s *spill) close() error {
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	_ = os.Remove(s.file.Name()) // already gone, except on Windows
	return err
}
