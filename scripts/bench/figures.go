package main

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

var english = message.NewPrinter(language.English) // for the commas in numbers

func say(format string, args ...any) { fmt.Println(english.Sprintf(format, args...)) }

// against sets a figure beside its target.
func against(target string, met bool) string {
	if met {
		return "target " + target + ": met"
	}
	return "target " + target + ": MISSED"
}

const samples = 9

// timeEach returns a summary of how long do takes.
func timeEach(do func(sample int)) string { return summary(timesOf(samples, do)) }

// timesOf returns how long do takes, each of so many times.
func timesOf(n int, do func(sample int)) []time.Duration {
	times := make([]time.Duration, n)
	for i := range times {
		began := time.Now()
		do(i)
		times[i] = time.Since(began)
	}
	return times
}

// medianAgainst sets a summary of some times beside the target for their median.
func medianAgainst(times []time.Duration, target time.Duration) string {
	return summary(times) + "; " + against(target.String(), percentile(times, 50) < milliseconds(target))
}

func summary(times []time.Duration) string {
	return fmt.Sprintf("%.1f ms (median of %d; slowest %.1f ms)", percentile(times, 50), len(times), percentile(times, 100))
}

func percentiles(times []time.Duration) string {
	return fmt.Sprintf("p50 %.1f ms, p99 %.1f ms, slowest %.1f ms", percentile(times, 50), percentile(times, 99), percentile(times, 100))
}

// percentile is in milliseconds. It sorts times.
func percentile(times []time.Duration, percent int) float64 {
	slices.Sort(times)
	return milliseconds(times[min(len(times)*percent/100, len(times)-1)])
}

func milliseconds(d time.Duration) float64 { return 1000 * d.Seconds() }
