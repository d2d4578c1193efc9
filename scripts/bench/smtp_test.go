package main

import (
	"fmt"
	"net/smtp"
	"strings"
	"testing"
)

func TestSMTPSinkFindsWhoIsMissedRepeatedOrGivenAnothersMessage(t *testing.T) {
	const format = "To: %s\nSubject: S\nContent-Type: multipart/alternative; boundary=b\n\n--b\n\n.%s\n--b\nContent-Transfer-Encoding: quoted-printable\n\n%s=\n!\n--b--\n"
	filler := strings.Repeat("A line that fills several blocks.\n", 50)
	isOwn := func(m smtpMessage, name string) bool { return m.text == "."+name && m.html == filler+"!" }
	for sent, fault := range map[string]string{
		"ada=Ada bo=Bo":         "",
		"ada=Ada":               "1 of 2 people got nothing",
		"ada=Ada bo=Bo ada=Ada": "mailed twice",
		"ada=Ada bo=Bo cy=Cy":   "not in the audience",
		"ada=Ada bo=Ada":        "not theirs",
	} {
		sink := startSMTPSink(0)
		for pair := range strings.FieldsSeq(sent) {
			to, name, _ := strings.Cut(pair, "=")
			if err := smtp.SendMail(sink.Addr().String(), nil, "news@example.com", []string{to}, fmt.Appendf(nil, format, to, name, filler)); err != nil {
				t.Fatal(err)
			}
		}
		_, err := sink.check(map[string]string{"ada": "Ada", "bo": "Bo"}, isOwn)
		if (err == nil) != (fault == "") || err != nil && !strings.Contains(err.Error(), fault) {
			t.Errorf("%s: got %v, want %q", sent, err, fault)
		}
		if err := sink.Close(); err != nil {
			t.Error(err)
		}
	}
}
