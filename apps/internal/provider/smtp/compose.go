package smtp

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-message/textproto"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// RFC 5322 section 2.1.1.
const longestLine = 998

// outgoing is one recipient's message, with its envelope. Only an address can put anything but ASCII in it.
type outgoing struct {
	from, to        message.Address
	senderNeedsUTF8 bool
	// chunks are all that is sent between DATA and the final dot. Most are shared with the other recipients.
	chunks [][]byte
	// files keeps their encodings in use.
	files  []*encoded
	upload *email.Upload
}

func (m outgoing) size() (size int) {
	for _, chunk := range m.chunks {
		size += len(chunk)
	}
	return size
}

// composer makes the messages of one call.
type composer struct {
	call provider.Call
	// shared is each message but for its recipient and chunks.
	shared outgoing
	// header has the fields that everyone gets.
	header []byte
	body   []piece
}

func newComposer(call provider.Call, files []*encoded, now time.Time) (composer, error) {
	m := call.Message
	body := bodyOf(m, files)
	header, err := foldFields(
		message.Header{Name: "From", Value: m.From},
		message.Header{Name: "Reply-To", Value: m.ReplyTo},
		message.Header{Name: "Date", Value: now.UTC().Format(time.RFC1123Z)},
		message.Header{Name: "X-Tags", Value: strings.Join(m.Tags, ", ")},
		message.Header{Name: "Mime-Version", Value: "1.0"},
		message.Header{Name: "Content-Type", Value: body.header.Get("Content-Type")},
		message.Header{Name: "Content-Transfer-Encoding", Value: body.header.Get("Content-Transfer-Encoding")})
	for _, field := range m.Headers {
		header = append(header, field.Name+": "+field.Value+"\r\n"...) // it fits a line, and the library panics when it folds after a long name
	}
	shared := outgoing{from: message.Address(email.Bare(m.From)), senderNeedsUTF8: !email.IsASCII(m.From + m.ReplyTo), files: files}
	return composer{call, shared, doubleDots(header), body.pieces}, err
}

func (c composer) compose(i int) (outgoing, error) {
	m, r := c.shared, c.call.Recipients[i]
	ownHeader, err := foldFields(append([]message.Header{
		{Name: "To", Value: string(r.Address)},
		{Name: "Subject", Value: subject(c.call.Message.Subject.Render(r))},
		{Name: "Message-Id", Value: fmt.Sprintf("<%s.%d@%s>", c.call.ID, i, m.from.Domain())},
	}, email.OneClick(c.call.Message, r)...)...)
	m.to, m.chunks = r.Address, append(make([][]byte, 0, 2+len(c.body)), c.header, append(ownHeader, "\r\n"...))
	for _, piece := range c.body {
		m.chunks = append(m.chunks, piece.bytesFor(r))
	}
	return m, err
}

// foldFields returns the lines of those that have a value, without the empty line that ends a header.
func foldFields(fields ...message.Header) ([]byte, error) {
	var header textproto.Header
	// The library puts each field above the last.
	for _, field := range slices.Backward(fields) {
		if field.Value != "" {
			header.Add(field.Name, field.Value)
		}
	}
	var out bytes.Buffer
	err := textproto.WriteHeader(&out, header)
	return bytes.TrimSuffix(out.Bytes(), []byte("\r\n")), err
}

// subject leaves alone only what a mail reader would show as it is, since spam filters count needless encoding against a message.
func subject(text string) string {
	if len("Subject: "+text) > longestLine || email.LooksEncoded(text) || strings.Join(strings.Fields(text), " ") != text ||
		strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return email.EncodedWords(text)
	}
	return text
}
