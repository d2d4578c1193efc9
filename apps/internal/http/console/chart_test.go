package console

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
)

func TestAChartHoldsEveryBarAndThePace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		began := time.Unix(0, 0)
		took := time.Duration(rapid.Int64Range(0, int64(3*365*24*time.Hour)).Draw(t, "took"))
		secondsEach := rapid.SampledFrom([]float64{0, 0.0001, 0.005, 1.728, 3600}).Draw(t, "pace")
		length := periodLength(took, time.Duration(1000*secondsEach*float64(time.Second)))
		sent := rapid.Int64Range(1, 20_000_000)
		periods := []report.Period{{Began: began, Sent: sent.Draw(t, "first")}, {Began: began.Add(took / length * length), Sent: sent.Draw(t, "last")}}
		ch := draw(periods, began, began.Add(took), length, secondsEach)
		if ch.Width > (mostBars+1)*barStep || ch.PaceY < 0 || ch.Top != 2*ch.Half() || ch.Top > 2*max(ch.Busiest, ch.Allowed) {
			t.Fatalf("%+v", ch)
		}
		for _, b := range ch.Bars {
			if b.X < 0 || b.X >= ch.Width || b.Y < 0 || b.Height <= 0 {
				t.Fatalf("%+v is outside %+v", b, ch)
			}
		}
	})
}
