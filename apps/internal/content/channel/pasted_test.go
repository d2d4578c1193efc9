package channel

import "testing"

func TestAnAddressIsFoundInItsUsualForms(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"una@example.com", "Una <una@example.com>", `"O'Hara, Una" <una@example.com>`, "<una@example.com>", "una@example.com (Una)", "una@example.com.",
		"mailto:una@example.com?subject=Hi&cc=bo@example.com", "MAILTO:una%40example.com", "'una@example.com',", "From: Una [mailto:una@example.com]",
		`"bo@example.com" <una@example.com>`, "\u200buna@example.com\u00a0", "una@example.com<mailto:una@example.com>",
	} {
		if got, _ := FindEmail(text); got != "una@example.com" {
			t.Errorf("%q is read as %q", text, got)
		}
	}
	for _, text := range []string{"", "42", "Una", "una@", "una@example.com, bo@example.com", "Una <una@example.com>, Bo <bo@example.com>", "una at example.com"} {
		if got, found := FindEmail(text); found {
			t.Errorf("%q is read as %q", text, got)
		}
	}
}
