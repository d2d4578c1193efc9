package console

import (
	"math"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
)

const (
	mostBars   = 60
	fewestBars = 12
	// The drawing is stretched to its box, so these are only its units.
	barStep, chartHeight = 10, 100
)

var periodLengths = []time.Duration{
	time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute,
	15 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour,
}

// chart is how many were sent to in each period of a run.
type chart struct {
	Began, Ended time.Time
	Length       time.Duration
	Bars         []bar
	Width        int
	// Top is the count at the top edge, Busiest that of the highest bar, and Allowed what the pace allows in a period, or 0.
	Top, Busiest, Allowed int64
	PaceY                 float64
}

type bar struct {
	report.Period
	X         int
	Y, Height float64
}

// periodLength is long enough for a whole call, or a run that keeps its pace would seem to break it.
func periodLength(took, betweenCalls time.Duration) time.Duration {
	least := max(took/mostBars, min(betweenCalls, took))
	for _, length := range periodLengths {
		if length >= least {
			return length
		}
	}
	return least.Truncate(24*time.Hour) + 24*time.Hour
}

// chart is nil for a run that has no calls to show.
func (c *Console) chart(v *visit, s report.RunStatus, secondsEach float64) (*chart, error) {
	if s.StartedAt == nil || s.Sent == 0 {
		return nil, nil
	}
	end := v.Now
	if s.FinishedAt != nil {
		end = *s.FinishedAt
	}
	call := float64(min(int64(c.BatchSize), s.Audience))
	length := periodLength(end.Sub(*s.StartedAt), time.Duration(min(call*secondsEach, 1e9)*float64(time.Second)))
	periods, err := c.Report.Runs.SentOverTime(v.ctx, s.RunID, *s.StartedAt, length)
	if err != nil || len(periods) == 0 {
		return nil, err
	}
	return draw(periods, *s.StartedAt, end, length, secondsEach), nil
}

func draw(periods []report.Period, began, ended time.Time, length time.Duration, secondsEach float64) *chart {
	// Another process's clock may put a call just outside the run.
	if first := periods[0].Began; first.Before(began) {
		began = first
	}
	places := max(int(ended.Sub(began)/length), int(periods[len(periods)-1].Began.Sub(began)/length), fewestBars-1) + 1
	ch := &chart{Began: began, Ended: began.Add(time.Duration(places) * length), Length: length, Width: places * barStep}
	if secondsEach > 0 {
		ch.Allowed = int64(math.Round(length.Seconds() / secondsEach))
	}
	for _, p := range periods {
		ch.Busiest = max(ch.Busiest, p.Sent)
	}
	ch.Top = roundUp(max(ch.Busiest, ch.Allowed))
	height := func(n int64) float64 { return math.Ceil(float64(n)*chartHeight*2/float64(ch.Top)) / 2 }
	ch.PaceY = chartHeight - height(ch.Allowed)
	for _, p := range periods {
		ch.Bars = append(ch.Bars, bar{p, int(p.Began.Sub(began)/length)*barStep + 1, chartHeight - height(p.Sent), height(p.Sent)})
	}
	return ch
}

// Half is the count at the middle line.
func (ch *chart) Half() int64 { return ch.Top / 2 }

// roundUp returns an even, round number that leaves room above n.
func roundUp(n int64) int64 {
	step := int64(2)
	for step*10 <= n {
		step *= 10
	}
	if n < step*5/2 {
		step = max(step/2, 2)
	}
	return (n/step + 1) * step
}
