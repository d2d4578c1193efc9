package fetch

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
)

// RFC 1952, 2.3.1.
const gzipMagic = "\x1f\x8b\x08"

func startsGzip(r *bufio.Reader) bool {
	start, _ := r.Peek(len(gzipMagic))
	return string(start) == gzipMagic
}

// gunzipper unpacks gzip members. Like a browser, and unlike gzip.Reader, it
// forgives what follows the last, such as a script's stray newline.
type gunzipper struct {
	packed   *bufio.Reader
	member   gzip.Reader
	inMember bool
}

func (g *gunzipper) Read(p []byte) (int, error) {
	for {
		if !g.inMember {
			if !startsGzip(g.packed) {
				_, err := io.Copy(io.Discard, g.packed)
				return 0, cmp.Or(err, io.EOF)
			}
			if err := g.member.Reset(g.packed); err != nil {
				return 0, err
			}
			g.member.Multistream(false)
			g.inMember = true
		}
		n, err := g.member.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		g.inMember = false
		if n > 0 {
			return n, nil
		}
	}
}
