package page

import (
	"bufio"
	"encoding/xml"
	"regexp"
)

const (
	mostTokenBytes = 8 << 20
	mostTagBytes   = 64 << 10 // outside quotes, so an image in an attribute does not count
)

// forbiddenReference is what follows the & of a character that isForbidden, as in &#8; or &#x1F;.
var forbiddenReference = regexp.MustCompile(`(?i)^#(0*([0-8]|1[124-9]|2\d|3[01]|6553[45])|x0*([0-8bcef]|1[\da-f]|fff[ef]));`)

// A tokenGuard feeds an xml.Decoder. It drops each forbiddenReference, and refuses an endless text or tag,
// which the decoder would hold whole in memory.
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
	for c == '&' && err == nil {
		ahead, _ := g.in.Peek(len("#x000000;"))
		reference := forbiddenReference.Find(ahead)
		if reference == nil {
			break
		}
		_, _ = g.in.Discard(len(reference)) // it is buffered
		c, err = g.in.ReadByte()
	}
	g.read++
	switch {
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
		g.tagBytes++
		if g.tagBytes > mostTagBytes {
			return 0, &xml.SyntaxError{Msg: "a tag is over 64 KiB long"}
		}
	}
	g.previous = c
	return c, err
}
