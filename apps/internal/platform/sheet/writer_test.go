package sheet

import (
	"strings"
	"testing"
)

func TestNoCellRunsAsAFormula(t *testing.T) {
	var out strings.Builder
	w := NewWriter(&out)
	if err := w.Write("=1+1", "+1", "-1+1", "@SUM(A1)", "\tx", " =1", "-42", "42", "a=b", ""); err != nil {
		t.Fatal(err)
	}
	want := "'=1+1,'+1,'-1+1,'@SUM(A1),'\tx,' =1,-42,42,a=b,\n"
	if err := w.Flush(); err != nil || out.String() != want {
		t.Errorf("got %q, %v; want %q", &out, err, want)
	}
}
