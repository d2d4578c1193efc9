package sheet

import "testing"

func TestMoneyKeepsTheDecimalsThatItsFormatShows(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		format numberFormat
		stored float64
		want   string
	}{
		{builtInFormat(4), 1200.5, "1200.50"},
		{builtInFormat(2), 35, "35.00"},
		{builtInFormat(2), 1.00499999999999989, "1.01"},
		{builtInFormat(10), 0.33333333333333331, "33.33%"},
		{parseFormat(`"$"#,##0.00_);[Red]\("$"#,##0.00\)`), -3.3333333333333335, "-3.33"},
		{parseFormat(`#,##0.000\ [$€-407]`), 7.25, "7.250"},
		{parseFormat("0.0#"), 7.25, "7.25"},
		{parseFormat("0.00E+00"), 0.00012, "0.00012"},
		{parseFormat("000.000.000"), 123456789, "123456789"},
	} {
		if got := c.format.show(c.stored, false); got != c.want {
			t.Errorf("%v as %+v is %s, want %s", c.stored, c.format, got, c.want)
		}
	}
}
