package smtp

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"mime/quotedprintable"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// RFC 5322 section 2.1.1 allows 998, and RFC 2047 section 2 allows 76 in a line with an encoded word.
const longestLine, foldAt = 998, 76

// letter is one recipient's message. Only an address can put anything but ASCII in its text.
type letter struct {
	from, to        message.Address
	senderNeedsUTF8 bool
	text            []byte
}

func compose(call provider.Call, i int, now time.Time) letter {
	m, r := call.Message, call.Recipients[i]
	l := letter{from: email.Bare(m.From), to: r.Address, senderNeedsUTF8: !email.IsASCII(m.From + m.ReplyTo)}
	var out bytes.Buffer
	for _, h := range append([]email.Header{
		{Name: "From", Value: m.From},
		{Name: "To", Value: string(r.Address)},
		{Name: "Reply-To", Value: m.ReplyTo},
		{Name: "Subject", Value: subject(m.Subject.Render(r))},
		{Name: "Date", Value: now.UTC().Format(time.RFC1123Z)},
		{Name: "Message-Id", Value: fmt.Sprintf("<%s.%d@%s>", call.ID, i, l.from.Domain())},
		{Name: "MIME-Version", Value: "1.0"},
	}, email.OneClick(m, r)...) {
		writeHeader(&out, h)
	}
	if len(m.HTML) == 0 {
		writePart(&out, "plain", m.Text.Render(r))
	} else {
		boundary := "=_" + rand.Text() // quoted-printable never has "=_"
		fmt.Fprintf(&out, "Content-Type: multipart/alternative; boundary=\"%s\"\r\n\r\n--%[1]s\r\n", boundary)
		writePart(&out, "plain", m.Text.Render(r))
		fmt.Fprintf(&out, "\r\n--%s\r\n", boundary)
		writePart(&out, "html", m.HTML.Render(r))
		fmt.Fprintf(&out, "\r\n--%s--\r\n", boundary)
	}
	l.text = out.Bytes()
	return l
}

// subject leaves alone only what a mail reader would show as it is, since filters frown on needless encoding.
func subject(text string) string {
	if len("Subject: "+text) > longestLine || email.LooksEncoded(text) || strings.Join(strings.Fields(text), " ") != text ||
		strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return email.EncodedWords(text)
	}
	return text
}

// writeHeader folds at spaces.
func writeHeader(out *bytes.Buffer, h email.Header) {
	if h.Value == "" {
		return
	}
	out.WriteString(h.Name + ":")
	length := len(h.Name) + 1
	for i, word := range strings.Split(h.Value, " ") {
		if length += 1 + len(word); i > 0 && word != "" && length > foldAt {
			out.WriteString("\r\n")
			length = 1 + len(word)
		}
		out.WriteString(" " + word)
	}
	out.WriteString("\r\n")
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func writePart(out *bytes.Buffer, subtype, text string) {
	out.WriteString("Content-Type: text/" + subtype + "; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n")
	text = lineBreaks.Replace(strings.ToValidUTF8(text, "\ufffd"))
	w := quotedprintable.NewWriter(out)
	_, _ = w.Write([]byte(text)) // a buffer takes any write
	_ = w.Close()
	if !strings.HasSuffix(text, "\n") {
		out.WriteString("=\r\n") // ends the line without adding to the text
	}
}
