package channel

import (
	"regexp"
	"strings"
	"testing"
)

func TestPhoneNumbersAsPeopleWriteThem(t *testing.T) {
	for _, typed := range []string{
		"010-1234-5678", " 01012345678\t", "010.1234.5678", "+82 10-1234-5678", "+82 (0)10 1234 5678", "821012345678", "1012345678",
		"tel:+82-10-1234-5678", "\u202a+82\u00a010\u20111234\u20115678\u202c", "＋８２１０１２３４５６７８",
	} {
		if got, err := ParsePhone(typed, "KR"); got != "+821012345678" {
			t.Errorf("%q reads as %q, %v", typed, got, err)
		}
	}
	for _, typed := range []string{"010", "010-1234-5678, 010-1234-5679", "010-1234-5678 / 010-1234-5679", "+1 800 FLOWERS", "+1 415 555 0100 x12", "8.21012E+11", "+999123456789"} {
		if got, err := ParsePhone(typed, "KR"); err == nil {
			t.Errorf("%q reads as %q", typed, got)
		}
	}
	if got, err := ParsePhone("010-1234-5678", ""); err == nil {
		t.Errorf("with no region it guesses %q", got)
	}
}

func FuzzParsePhone(f *testing.F) {
	f.Add("+82 (0)10-1234-5678")
	form := regexp.MustCompile(`^\+[1-9]\d{4,19}$`)
	f.Fuzz(func(t *testing.T, typed string) {
		if got, err := ParsePhone(typed, "US"); err == nil && !form.MatchString(string(got)) {
			t.Fatalf("%q reads as %q", typed, got)
		}
	})
}

func TestSegments(t *testing.T) {
	a, korean := func(n int) string { return strings.Repeat("a", n) }, func(n int) string { return strings.Repeat("가", n) }
	for text, want := range map[string]int{
		a(160): 1, a(161): 2, a(306): 2, a(307): 3, a(158) + "€": 1, a(159) + "€": 2, a(152) + "€" + a(152): 3, a(159) + "é": 1,
		korean(70): 1, korean(71): 2, korean(134): 2, korean(135): 3, a(69) + "’": 1, a(69) + "🎉": 2, a(66) + "🎉" + a(66): 3,
	} {
		if got, _ := Segments(text); got != want {
			t.Errorf("%q is %d segments, want %d", text, got, want)
		}
	}
}
