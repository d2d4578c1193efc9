package audience

import (
	"errors"
	"fmt"
	"os"
	"slices"
)

const spoolChunk = 16 << 10

// spool keeps several streams of records: in memory while they fit, and otherwise all in a temporary file.
type spool struct {
	streams []stream
	// room is how many more bytes of whole chunks may stay in memory.
	room     int
	file     *os.File
	fileSize int64
}

type stream struct {
	chunks []chunk
	tail   []byte
}

// chunk is whole records. Without data, they are in the file.
type chunk struct {
	data   []byte
	offset int64
	size   int
}

func (s *spool) add(to int, record []byte) error {
	st := &s.streams[to]
	if len(st.tail) > 0 && len(st.tail)+len(record) > spoolChunk {
		if err := s.seal(st); err != nil {
			return fmt.Errorf("a large audience needs temporary space; free some, or name another place in TMPDIR: %w", err)
		}
	}
	st.tail = append(st.tail, record...)
	return nil
}

func (s *spool) seal(st *stream) error {
	size := max(len(st.tail), spoolChunk) // one record may be larger than a chunk
	if s.file == nil && s.room >= size {
		s.room -= size
		st.chunks, st.tail = append(st.chunks, chunk{data: st.tail}), make([]byte, 0, spoolChunk)
		return nil
	}
	if s.file == nil {
		if err := s.spill(); err != nil {
			return err
		}
	}
	stored, err := s.store(st.tail)
	st.chunks, st.tail = append(st.chunks, stored), st.tail[:0]
	return err
}

// spill makes the file, and moves the chunks there, which frees their memory for the rest of the snapshot.
func (s *spool) spill() (err error) {
	if s.file, err = os.CreateTemp("", "drumbeat-"); err != nil {
		return err
	}
	// Without a name it goes with the process, however that ends.
	err = os.Remove(s.file.Name())
	for _, st := range s.streams {
		for i := 0; err == nil && i < len(st.chunks); i++ {
			st.chunks[i], err = s.store(st.chunks[i].data)
		}
	}
	return err
}

func (s *spool) store(records []byte) (chunk, error) {
	stored := chunk{offset: s.fileSize, size: len(records)}
	s.fileSize += int64(len(records))
	_, err := s.file.Write(records)
	return stored, err
}

// read gives do a stream's records in order, some at a time, in a buffer that it must not keep.
func (s *spool) read(from int, do func(records []byte) error) error {
	var buffer []byte
	for _, c := range s.streams[from].chunks {
		if c.data == nil {
			buffer = slices.Grow(buffer, max(c.size, spoolChunk))
			c.data = buffer[:c.size]
			if _, err := s.file.ReadAt(c.data, c.offset); err != nil {
				return errors.Join(errors.New("cannot read the audience back from temporary space"), err)
			}
		}
		if err := do(c.data); err != nil {
			return err
		}
	}
	return do(s.streams[from].tail)
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is wanted
	}
}
