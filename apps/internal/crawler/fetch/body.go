package fetch

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	mostInMemory  = 256 << 10
	mostExpansion = 200
	// Below this size, a body may expand as much as it likes.
	harmlessSize = 1 << 20
	// RFC 1952, 2.3.1.
	gzipMagic = "\x1f\x8b\x08"
	// One for Content-Encoding, and one for a file such as sitemap.xml.gz.
	mostGzipLayers = 2
	// Room for gzip's own bytes, and for reading ahead, before the last layer.
	packingSlack = 64 << 10
	// After slowGrace, a body must have averaged 1 KB a second.
	slowGrace   = 5 * time.Second
	timePerByte = time.Millisecond
)

var (
	errBomb    = &Failure{Trap, fmt.Sprintf("the body expands more than %d-fold when decompressed", mostExpansion)}
	errTooSlow = &Failure{Trap, "the body arrives too slowly: under 1 KB a second"}

	// Browsers ignore a Content-Encoding that they do not know, such as "none" or "utf-8".
	unaskedEncodings = strings.Fields(`br zstd deflate compress`)
)

// Body is a decoded body. A large one lies in a temporary file that has no
// name, so many fetches take little memory and a kill leaves nothing behind.
type Body struct {
	content io.ReaderAt
	file    *os.File
	// Size is the number of decoded bytes.
	Size int64
}

// Reader returns a new reader from the start, which is good until Close.
func (b *Body) Reader() io.Reader {
	return io.NewSectionReader(b.content, 0, b.Size)
}

// Close frees the body. It is safe on nil, and to call twice.
func (b *Body) Close() {
	if b != nil && b.file != nil {
		_ = b.file.Close()
	}
}

// download decodes and keeps the answer's body, which it reads from wire.
func download(answer *http.Response, wire io.Reader, limit int64, truncate bool) (*Body, error) {
	if answer.ContentLength > limit && !truncate {
		return nil, tooLarge(limit)
	}
	if encoding := strings.ToLower(answer.Header.Get("Content-Encoding")); slices.Contains(unaskedEncodings, encoding) {
		return nil, &Failure{Unreachable, "the body is compressed with " + encoding + ", which was not asked for"}
	}
	// Every layer is metered, since gzip can take in bytes without end and give out none.
	received := &meter{from: wire, limit: limit, slack: packingSlack}
	received.wire = received
	decoded := io.Reader(received)
	for range mostGzipLayers {
		// The first bytes decide, as servers get the header wrong in both directions.
		packed := bufio.NewReader(decoded)
		decoded = packed
		if !startsGzip(packed) {
			break
		}
		member, err := gzip.NewReader(packed)
		if err != nil {
			return nil, err
		}
		decoded = &meter{from: gzipReader{member, packed}, wire: received, limit: limit, slack: packingSlack}
	}
	if truncate {
		return keep(io.LimitReader(decoded, limit))
	}
	return keep(&meter{from: decoded, wire: received, limit: limit})
}

func startsGzip(r *bufio.Reader) bool {
	start, _ := r.Peek(len(gzipMagic))
	return string(start) == gzipMagic
}

// gzipReader ignores what follows the last member, such as a script's stray newline. Browsers do, and gzip.Reader does not.
type gzipReader struct {
	member *gzip.Reader
	packed *bufio.Reader
}

func (g gzipReader) Read(p []byte) (int, error) {
	g.member.Multistream(false)
	n, err := g.member.Read(p)
	switch {
	case !errors.Is(err, io.EOF):
		return n, err
	case startsGzip(g.packed):
		return n, g.member.Reset(g.packed)
	}
	_, err = io.Copy(io.Discard, g.packed)
	return n, cmp.Or(err, io.EOF)
}

// keep reads r to its end.
func keep(r io.Reader) (*Body, error) {
	start, err := io.ReadAll(io.LimitReader(r, mostInMemory+1))
	if err != nil {
		return nil, err
	}
	if len(start) <= mostInMemory {
		return &Body{content: bytes.NewReader(start), Size: int64(len(start))}, nil
	}
	file, err := os.CreateTemp("", "drumbeat-body-")
	if err != nil {
		return nil, err
	}
	body := &Body{content: file, file: file}
	err = os.Remove(file.Name())
	if err == nil {
		body.Size, err = io.Copy(file, io.MultiReader(bytes.NewReader(start), r))
	}
	if err != nil {
		body.Close()
		return nil, err
	}
	return body, nil
}

// minSpeedReader moves a deadline on with each byte that it reads.
type minSpeedReader struct {
	from     io.Reader
	began    time.Time
	earned   time.Duration
	deadline *time.Timer
}

func (r *minSpeedReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	r.earned += time.Duration(n) * timePerByte
	r.deadline.Reset(max(r.earned, slowGrace) - time.Since(r.began))
	return n, err
}

// meter fails once too much has passed through it. Its error lasts, so a peek cannot lose it.
type meter struct {
	from         io.Reader
	wire         *meter
	limit, slack int64
	count        int64
	err          error
}

func (m *meter) Read(p []byte) (n int, _ error) {
	if m.err != nil {
		return 0, m.err
	}
	n, m.err = m.from.Read(p)
	m.count += int64(n)
	switch {
	case m.count > harmlessSize && m.count > mostExpansion*m.wire.count:
		m.err = errBomb
	case m.count-m.slack > m.limit:
		m.err = tooLarge(m.limit)
	}
	return n, m.err
}

func tooLarge(limit int64) *Failure {
	return &Failure{Trap, "the body is larger than " + inUnits(limit)}
}

func inUnits(size int64) string {
	switch {
	case size%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", size>>20)
	case size%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", size>>10)
	}
	return fmt.Sprintf("%d bytes", size)
}
