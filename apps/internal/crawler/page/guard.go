package page

import (
	"bufio"
	"encoding/xml"
	"html"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

const (
	mostTokenBytes = 8 << 20
	mostTagBytes   = 64 << 10 // outside quotes, so an image in an attribute does not count
)

// controlReference is what follows the & of a control character. XML forbids &#8;, and HTML reads &#146; as an apostrophe.
var controlReference = lazyregexp.New(`(?i)^#(0*([0-8]|1[124-9]|2\d|3[01]|12[89]|1[3-5]\d|6553[45])|x0*([0-8bcef]|[189][\da-f]|fff[ef]));`)

// A tokenGuard feeds an xml.Decoder. It drops the control characters that feeds often hold and that even a lenient
// decoder refuses. It refuses an endless text or tag, which the decoder would hold whole in memory.
// It reads no further ahead than the decoder, so that the XML declaration can change the encoding of what follows.
type tokenGuard struct {
	*bufio.Reader
	pending         []byte // the rest of a character
	buffer          [utf8.UTFMax]byte
	previous, quote byte
	read, tagBytes  int // of this token
}

func (g *tokenGuard) nextToken() { g.read, g.tagBytes, g.quote = 0, 0, 0 }

// ReadByte is the only method that the decoder calls.
func (g *tokenGuard) ReadByte() (byte, error) {
	for len(g.pending) == 0 {
		r, _, err := g.ReadRune()
		if err != nil {
			return 0, err
		}
		g.pending = g.allowed(r)
	}
	c := g.pending[0]
	g.pending = g.pending[1:]
	g.read++
	switch {
	case g.read > mostTokenBytes:
		return 0, &xml.SyntaxError{Msg: "a text is over 8 MiB long"}
	case g.tagBytes > mostTagBytes:
		return 0, &xml.SyntaxError{Msg: "a tag is over 64 KiB long"}
	case g.tagBytes == 0:
		// The decoder may have read the < already, to find the end of the text before it.
		if g.read <= 2 && g.previous == '<' && c != '!' {
			g.tagBytes = 1
		}
	case g.quote == 0 && (c == '"' || c == '\''):
		g.quote = c
	case g.quote == 0:
		g.tagBytes++
	case g.quote == c:
		g.quote = 0
	}
	g.previous = c
	return c, nil
}

// allowed returns what the decoder gets for r, which may be nothing.
func (g *tokenGuard) allowed(r rune) []byte {
	switch {
	case r == '\v' || r == '\f':
		r = ' ' // a word processor's line or page break
	case r < ' ' && r != '\t' && r != '\n' && r != '\r', r == '\uFFFE', r == '\uFFFF':
		return nil
	case r == '&':
		ahead, _ := g.Peek(len("#x000000;"))
		if reference := controlReference.Find(ahead); reference != nil {
			r, _ = utf8.DecodeRuneInString(html.UnescapeString("&" + string(reference)))
			_, _ = g.Discard(len(reference)) // it is buffered
			return g.allowed(r)
		}
	}
	return utf8.AppendRune(g.buffer[:0], r)
}
