package page

import (
	"bufio"
	"encoding/xml"
)

const (
	mostTokenBytes = 8 << 20
	mostTagBytes   = 64 << 10 // outside quotes, so an image in an attribute does not count
)

// A tokenGuard stands before an xml.Decoder and refuses an endless text or tag. The decoder holds each whole,
// and a tag's attributes at many times their size in the body.
type tokenGuard struct {
	in       *bufio.Reader
	previous byte
	read     int // bytes of this token
	tagBytes int
	quote    byte
}

func (g *tokenGuard) nextToken() { g.read, g.tagBytes, g.quote = 0, 0, 0 }

// Read only makes the guard an io.Reader. The decoder calls ReadByte.
func (g *tokenGuard) Read(p []byte) (int, error) { return g.in.Read(p) }

func (g *tokenGuard) ReadByte() (byte, error) {
	c, err := g.in.ReadByte()
	switch g.read++; {
	case g.read > mostTokenBytes:
		return 0, &xml.SyntaxError{Msg: "a text is over 8 MiB long"}
	case g.tagBytes == 0:
		// The decoder may have read the < already, to find the end of the text before it.
		if g.read <= 2 && g.previous == '<' && c != '!' {
			g.tagBytes = 1
		}
	case g.quote != 0:
		if c == g.quote {
			g.quote = 0
		}
	case c == '"' || c == '\'':
		g.quote = c
	default:
		if g.tagBytes++; g.tagBytes > mostTagBytes {
			return 0, &xml.SyntaxError{Msg: "a tag is over 64 KiB long"}
		}
	}
	g.previous = c
	return c, err
}
