package main

import (
	"errors"
	"io"
	"mime"
	"mime/multipart"
	netmail "net/mail"
	"strings"
)

// smtpMessage is as a mail reader shows it, with \n between lines.
type smtpMessage struct{ to, subject, text, html string }

// decodeSMTP reads a text and its HTML from what was sent between DATA and the final dot.
func decodeSMTP(sent string) (smtpMessage, error) {
	if strings.Contains(sent, "\r\n.\r\n") {
		return smtpMessage{}, errors.New("a line that is only a dot would have ended it early")
	}
	parsed, err := netmail.ReadMessage(strings.NewReader(strings.ReplaceAll(sent, "\r\n.", "\r\n")))
	if err != nil {
		return smtpMessage{}, err
	}
	m := smtpMessage{to: parsed.Header.Get("To"), subject: parsed.Header.Get("Subject")}
	_, parameters, _ := mime.ParseMediaType(parsed.Header.Get("Content-Type")) // without a boundary, NextPart fails
	parts := multipart.NewReader(parsed.Body, parameters["boundary"])
	for _, into := range []*string{&m.text, &m.html} {
		part, err := parts.NextPart() // which undoes quoted-printable
		if err != nil {
			return m, err
		}
		decoded, err := io.ReadAll(part)
		if err != nil {
			return m, err
		}
		*into = strings.ReplaceAll(string(decoded), "\r\n", "\n")
	}
	return m, nil
}
