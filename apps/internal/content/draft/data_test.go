package draft

import (
	"maps"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
)

var dataField = Field{Column: "data"}

func FuzzAnEditOfDataKeepsItsOtherLines(f *testing.F) {
	for _, pair := range [][2]string{
		{"og:title", "Sale"}, {"note", "one\ntwo: three"}, {" padded ", " padded "}, {`"a"`, `"b"`}, {"empty", ""}, {"cr", "a\r\nb"}, {"path", `C:\new`},
	} {
		f.Add(pair[0], pair[1])
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		if both := name + " " + text; name == "added" || !utf8.ValidString(both) || strings.ContainsRune(both, 0) {
			t.Skip()
		}
		row := Row{"channel": "push", "data": Row{name: text}}
		typed := dataField.Normal(row.Texts()[dataField] + "\r\nadded: 1")
		edited, faults := row.With(campaign.KindTemplate, Texts{dataField: typed})
		if want := (Row{name: text, "added": "1"}); len(faults) > 0 || !maps.Equal(mapOf(edited["data"]), want) {
			t.Errorf("%q is read as %q with the faults %v, want %q", typed, edited["data"], faults, want)
		}
	})
}

func TestDataThatOnlyBeginsWithAQuoteIsAsItWasTyped(t *testing.T) {
	for _, text := range []string{`"Hi," she said`, `"open`, `"\x00"`, `"\xff"`, `'a'`} {
		if data, err := parseData("note: " + text); err != nil || mapOf(data)["note"] != text {
			t.Errorf("%s is read as %q (error: %v)", text, data, err)
		}
	}
}
