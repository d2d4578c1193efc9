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
	call  provider.Call
	files []*encoded
	body  part
}

func newComposer(call provider.Call, files []*encoded) composer {
	return composer{call, files, bodyOf(call.Message, files)}
}

func (c composer) compose(i int, now time.Time) (outgoing, error) {
	m, r := c.call.Message, c.call.Recipients[i]
	from := message.Address(email.Bare(m.From))
	var header textproto.Header
	// The library puts each field above the last.
	for _, field := range slices.Backward(m.Headers) {
		header.AddRaw([]byte(field.Name + ": " + field.Value + "\r\n")) // it fits a line, and the library panics when it folds after a long name
	}
	for _, field := range slices.Backward(append([]message.Header{
		{Name: "From", Value: m.From},
		{Name: "To", Value: string(r.Address)},
		{Name: "Reply-To", Value: m.ReplyTo},
		{Name: "Subject", Value: subject(m.Subject.Render(r))},
		{Name: "Date", Value: now.UTC().Format(time.RFC1123Z)},
		{Name: "Message-Id", Value: fmt.Sprintf("<%s.%d@%s>", c.call.ID, i, from.Domain())},
		{Name: "X-Tags", Value: strings.Join(m.Tags, ", ")},
	}, email.OneClick(m, r)...)) {
		if field.Value != "" {
			header.Add(field.Name, field.Value)
		}
	}
	header.Set("Mime-Version", "1.0")
	for name := range c.body.header {
		header.Set(name, c.body.header.Get(name))
	}
	var out bytes.Buffer
	err := textproto.WriteHeader(&out, header)
	chunks := append(make([][]byte, 0, 1+len(c.body.pieces)), doubleDots(out.Bytes()))
	for _, piece := range c.body.pieces {
		chunks = append(chunks, piece.bytesFor(r))
	}
	return outgoing{from: from, to: r.Address, senderNeedsUTF8: !email.IsASCII(m.From + m.ReplyTo), chunks: chunks, files: c.files}, err
}

// subject leaves alone only what a mail reader would show as it is, since spam filters count needless encoding against a message.
func subject(text string) string {
	if len("Subject: "+text) > longestLine || email.LooksEncoded(text) || strings.Join(strings.Fields(text), " ") != text ||
		strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return email.EncodedWords(text)
	}
	return text
}
