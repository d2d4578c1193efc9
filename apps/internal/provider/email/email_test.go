package email

import (
	"mime"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestReasonIsTheSameForEveryone(t *testing.T) {
	for said, want := range map[string]string{
		"5.1.1 <ada@example.com>: Recipient address rejected":                        "5.1.1 … Recipient address rejected",
		"5.1.1 No such user. See\nhttps://example.com/?p=1 d9443c01a7336si1 - gsmtp": "5.1.1 No such user. See … - gsmtp",
		"5.1.10 'Ada' unknown [AM4PEPF00027A5F.example.com 2027-01-05T09:00:00Z]":    "5.1.10 … unknown …",
		"limit of 50000 in region US-EAST-1 \x1b[2J":                                 "limit of 50000 in region US-EAST-1 [2J",
	} {
		if got := Reason(said, "ada"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add(strings.Repeat("서울😀 =?", 20))
	f.Add("a@b\xff\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := new(mime.WordDecoder).DecodeHeader(EncodedWords(text)); err != nil || got != strings.ToValidUTF8(text, "\ufffd") {
			t.Errorf("decoded as %q, %v", got, err)
		}
		if got := Reason(text); strings.Contains(got, "@") || strings.ContainsFunc(got, unicode.IsControl) || !utf8.ValidString(got) {
			t.Errorf("the reason is %q", got)
		}
	})
}
