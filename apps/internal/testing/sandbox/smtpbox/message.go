package smtpbox

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/mail"
	"net/textproto"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox/mailfile"
)

// Envelope is what a session said of a message.
type Envelope struct {
	From, To, Hello     string
	SMTPUTF8, Encrypted bool
}

// Message is as a mail reader shows it, with \n between lines.
type Message struct {
	Envelope
	Header              mail.Header
	Subject, Text, HTML string
	Files               []mailfile.File
}

// decode refuses what a strict server would.
func decode(envelope Envelope, raw []byte) (m Message, err error) {
	for line := range bytes.SplitSeq(raw, []byte("\r\n")) {
		if len(line) > 998 || bytes.ContainsAny(line, "\r\n\x00") {
			return m, errors.New("a line is too long, or has a bare CR, LF or NUL")
		} else if !envelope.SMTPUTF8 && bytes.ContainsFunc(line, func(r rune) bool { return r > 127 }) {
			return m, errors.New("8-bit text was not announced")
		}
	}
	parsed, err := mail.ReadMessage(bytes.NewReader(raw))
	if err != nil {
		return m, err
	}
	m = Message{Envelope: envelope, Header: parsed.Header}
	_, badFrom := m.Header.AddressList("From")
	_, badDate := m.Header.Date()
	m.Subject, err = new(mime.WordDecoder).DecodeHeader(m.Header.Get("Subject"))
	err = errors.Join(err, badFrom, badDate, m.readPart(textproto.MIMEHeader(m.Header), parsed.Body, ""))
	return m, err
}

func (m *Message) readPart(header textproto.MIMEHeader, body io.Reader, within string) error {
	kind, parameters, err := mime.ParseMediaType(header.Get("Content-Type"))
	if err != nil {
		return err
	}
	if header.Get("Content-Disposition") != "" {
		return m.readFile(header, body, within)
	}
	if kind == "multipart/alternative" || kind == "multipart/mixed" || kind == "multipart/related" && parameters["type"] == "text/html" {
		for parts := multipart.NewReader(body, parameters["boundary"]); err == nil; {
			var part *multipart.Part
			if part, err = parts.NextRawPart(); err == nil {
				err = m.readPart(part.Header, part, kind)
			} else if err == io.EOF { //nolint:errorlint // a wrapped EOF is a missing last boundary
				return nil
			}
		}
		return err
	}
	into := map[string]*string{"text/plain": &m.Text, "text/html": &m.HTML}[kind]
	if into == nil || parameters["charset"] != "utf-8" || header.Get("Content-Transfer-Encoding") != "quoted-printable" {
		return errors.New("this server reads only UTF-8 text and HTML in quoted-printable")
	}
	lines, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	// The decoder forgives these, but a server on the way may not (RFC 2045 section 6.7).
	for line := range bytes.SplitSeq(lines, []byte("\r\n")) {
		if len(line) > 76 || len(bytes.TrimRight(line, " \t")) < len(line) {
			return errors.New("a line of quoted-printable is longer than 76 characters, or ends in white space")
		}
	}
	text, err := io.ReadAll(quotedprintable.NewReader(bytes.NewReader(lines)))
	*into = strings.ReplaceAll(string(text), "\r\n", "\n")
	return err
}
