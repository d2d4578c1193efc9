package fetch

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"
)

const mostInMemory = 256 << 10

var errNoRoom = &Failure{Passing, "the body could not be written to a temporary file"}

// Body is a decoded body. A large one lies in a temporary file that has no
// name, so many fetches take little memory and a kill leaves nothing behind.
type Body struct {
	memory []byte
	file   *os.File
	size   int64
	hash   [sha256.Size]byte
}

// Size is the number of decoded bytes.
func (b *Body) Size() int64 { return b.size }

// Hash is the SHA-256 of the decoded bytes.
func (b *Body) Hash() [32]byte { return b.hash }

// Reader returns a new reader from the start, which is good until Close.
func (b *Body) Reader() io.Reader {
	if b.file != nil {
		return io.NewSectionReader(b.file, 0, b.size)
	}
	return bytes.NewReader(b.memory)
}

// Close frees the body. It is safe on nil, and to call twice.
func (b *Body) Close() {
	if b != nil && b.file != nil {
		_ = b.file.Close()
	}
}

// keep reads r to its end.
func keep(r io.Reader) (*Body, error) {
	hash := sha256.New()
	r = io.TeeReader(r, hash)
	start, err := io.ReadAll(io.LimitReader(r, mostInMemory+1))
	if err != nil {
		return nil, err
	}
	body := &Body{size: int64(len(start))}
	if len(start) <= mostInMemory {
		body.memory = start
	} else if err := body.spill(io.MultiReader(bytes.NewReader(start), r)); err != nil {
		body.Close()
		return nil, err
	}
	body.hash = [sha256.Size]byte(hash.Sum(nil))
	return body, nil
}

func (b *Body) spill(r io.Reader) (err error) {
	if b.file, err = os.CreateTemp("", "drumbeat-body-"); err != nil || os.Remove(b.file.Name()) != nil {
		return errNoRoom
	}
	b.size, err = io.Copy(fileWriter{b.file}, r)
	return err
}

// fileWriter keeps a full disk from being blamed on the server.
type fileWriter struct{ file *os.File }

func (w fileWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	if err != nil {
		return n, errNoRoom
	}
	return n, nil
}
