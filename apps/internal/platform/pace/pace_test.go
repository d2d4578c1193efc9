package pace

import (
	"strings"
	"testing"
	"time"
)

func TestParseReadsTheUsualForms(t *testing.T) {
	for text, want := range map[string]Pace{
		"1000/5s":     {1000, 5 * time.Second},
		"10000/s":     {10000, time.Second},
		"  10 / 1M  ": {10, time.Minute},
		"50000/24h":   {50000, 24 * time.Hour},
		"50000/d":     {50000, 24 * time.Hour},
		"5/1h30m":     {5, 90 * time.Minute},
		"100/0.5s":    {100, 500 * time.Millisecond},
		"1000/250ms":  {1000, 250 * time.Millisecond},
		"OFF":         {},
	} {
		if got, err := Parse(text); err != nil || got != want {
			t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestParseRefusesWithAnExample(t *testing.T) {
	for _, text := range []string{"", "1000", "0/5s", "-1/s", "1000/0s", "1000/5", "fast", "1/1ns", "1/9999d", "99999999999999999999/s"} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), "1000/5s") {
			t.Errorf("Parse(%q): %v", text, err)
		}
	}
}

func TestCostIsProportionalAndNeverRoundsDown(t *testing.T) {
	if got := (Pace{1000, 5 * time.Second}).Cost(10); got != 50*time.Millisecond {
		t.Errorf("10 of 1000/5s cost %v", got)
	}
	if got := (Pace{3, time.Second}).Cost(1); got != 333334*time.Microsecond {
		t.Errorf("1 of 3/s costs %v", got)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1000/5s", "off", "1/d", "7/1h30m", "3/10m", "1/.s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(p.String()); err != nil || again != p {
			t.Fatalf("%q prints as %q, which reads as %v, %v", text, p, again, err)
		}
		if !p.Off() && p.Cost(1) <= 0 {
			t.Fatalf("%q costs nothing", text)
		}
	})
}
