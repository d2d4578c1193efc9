package fetch

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

const (
	mostExpansion = 200
	// Below this size, a body may expand as much as it likes.
	harmlessSize = 1 << 20
	// One for Content-Encoding, and one for a file such as sitemap.xml.gz.
	mostGzipLayers = 2
	// Room for gzip's own bytes, and for reading ahead, before the last layer.
	packingSlack = 64 << 10
)

var (
	errOutOfTime = errors.New("the request's time ran out")
	errBomb      = &Failure{Trap, fmt.Sprintf("the body expands more than %d-fold when decompressed", mostExpansion)}

	// Browsers ignore a Content-Encoding that they do not know, such as "none" or "utf-8".
	unaskedEncodings = wordSet(`br zstd deflate compress`)
)

// download decodes and keeps the answer's body, which it reads from wire.
func download(answer *http.Response, wire io.Reader, limit int64, truncate bool) (*Body, error) {
	if answer.ContentLength > limit && !truncate {
		return nil, tooLarge(limit)
	}
	if encoding := strings.ToLower(answer.Header.Get("Content-Encoding")); unaskedEncodings[encoding] {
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
		decoded = &meter{from: &gunzipper{packed: packed}, wire: received, limit: limit, slack: packingSlack}
	}
	if truncate {
		return keep(io.LimitReader(decoded, limit))
	}
	return keep(&meter{from: decoded, wire: received, limit: limit})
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

// bodyFailure explains an error from download.
func (c *Client) bodyFailure(ctx context.Context, err error) *Failure {
	cause := context.Cause(ctx)
	switch {
	case errors.Is(cause, errDrip):
		return errDrip.copy()
	case errors.Is(cause, errOutOfTime):
		return &Failure{Trap, fmt.Sprintf("the body arrives too slowly: it was not done after %s", c.timeout)}
	case cause != nil:
		return requestFailure(context.Canceled)
	case errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader), errors.As(err, new(flate.CorruptInputError)):
		return &Failure{Passing, "the compressed body is damaged"}
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.copy()
	}
	return &Failure{Passing, "the body was cut short"}
}
