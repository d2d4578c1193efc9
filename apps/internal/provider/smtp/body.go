package smtp

import (
	"bytes"
	"crypto/rand"
	"io"
	"mime/multipart"
	"mime/quotedprintable"
	"net/textproto"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// RFC 2045 section 6.7, rule 5.
const longestEncodedLine = 76

// part is the body of a call's messages, or a part of that. What everyone gets is encoded once, when the part is made.
type part struct {
	header textproto.MIMEHeader
	pieces []piece
}

// piece is bytes that are ready to send, or else text that differs between people.
type piece struct {
	shared []byte
	own    func(message.Recipient) string
}

func (p piece) bytesFor(r message.Recipient) []byte {
	if p.own != nil {
		return encodeText(p.own(r))
	}
	return p.shared
}

// bodyOf returns a body in which the images sit beside the HTML that shows them (RFC 2387), and the other files after both texts.
func bodyOf(m *message.Message, files []*encoded) part {
	var images, others []part
	for i, file := range m.Attachments {
		if file.Inline && len(m.HTML) > 0 {
			images = append(images, filePart(file, files[i]))
		} else {
			others = append(others, filePart(file, files[i]))
		}
	}
	body := textPart("text/plain", m.Text, beginsCharacter, func(text string) string { return text })
	if len(m.HTML) > 0 {
		html := textPart("text/html", m.HTML, beginsTag, m.WithContentIDs)
		body = group("multipart/alternative", body, group(`multipart/related; type="text/html"`, html, images...))
	}
	return group("multipart/mixed", body, others...)
}

func group(kind string, first part, rest ...part) part {
	if len(rest) == 0 {
		return first
	}
	boundary := rand.Text()
	all := part{header: textproto.MIMEHeader{"Content-Type": {kind + "; boundary=" + boundary}}}
	var between bytes.Buffer // it takes any write
	w := multipart.NewWriter(&between)
	_ = w.SetBoundary(boundary)
	for _, inner := range append([]part{first}, rest...) {
		_, _ = w.CreatePart(inner.header)
		all.pieces = slices.Concat(all.pieces, []piece{{shared: bytes.Clone(between.Bytes())}}, inner.pieces)
		between.Reset()
	}
	_ = w.Close()
	all.pieces = append(all.pieces, piece{shared: between.Bytes()})
	return all
}

// A line feed may be the end of a CRLF, and a stray byte that of a character.
func beginsCharacter(r rune) bool { return r != '\n' && r != utf8.RuneError }

// No link to an inline image reaches across this.
func beginsTag(r rune) bool { return r == '<' }

// textPart shares the middle of each long stretch of the author's text. The ends stay with the values beside them, so that
// the text is cut only before a character that mayCut allows, and its pieces come out of rewrite and encodeText as the whole would.
func textPart(kind string, text message.Template, mayCut func(rune) bool, rewrite func(string) string) part {
	own := func(t message.Template) piece {
		return piece{own: func(r message.Recipient) string { return rewrite(t.Render(r)) }}
	}
	var pieces []piece
	var unshared message.Template
	for _, p := range text {
		from, to := strings.IndexFunc(p.Text, mayCut), strings.LastIndexFunc(p.Text, mayCut)
		if to-from < longestEncodedLine {
			unshared = append(unshared, p)
			continue
		}
		pieces = append(pieces, own(append(unshared, message.Part{Text: p.Text[:from]})), piece{shared: encodeText(rewrite(p.Text[from:to]))})
		unshared = message.Template{{Text: p.Text[to:]}}
	}
	header := textproto.MIMEHeader{"Content-Type": {kind + "; charset=utf-8"}, "Content-Transfer-Encoding": {"quoted-printable"}}
	return part{header, append(pieces, own(unshared))}
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func cleanText(text string) string { return lineBreaks.Replace(strings.ToValidUTF8(text, "\ufffd")) }

// encodeText returns whole lines of quoted-printable that are ready to send. A soft line break, which
// adds nothing to the text, ends the last if need be. So pieces can be encoded apart and then joined.
func encodeText(text string) []byte {
	var out bytes.Buffer // it takes any write
	out.Grow(len(text) + len(text)/8 + len("=\r\n"))
	w := quotedprintable.NewWriter(&out)
	_, _ = io.WriteString(w, cleanText(text))
	_ = w.Close()
	if out.Len() > 0 && !bytes.HasSuffix(out.Bytes(), []byte("\n")) {
		out.WriteString("=\r\n")
	}
	return doubleDots(out.Bytes())
}

// doubleDots keeps a line that starts with a dot from ending the message (RFC 5321 section 4.5.2).
func doubleDots(lines []byte) []byte {
	lines = bytes.ReplaceAll(lines, []byte("\n."), []byte("\n.."))
	if bytes.HasPrefix(lines, []byte(".")) {
		return slices.Insert(lines, 0, '.')
	}
	return lines
}
