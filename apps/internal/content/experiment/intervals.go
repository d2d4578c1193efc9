package experiment

import (
	"fmt"
	"math"
)

// z is the normal quantile of a two-sided 95% interval.
const z = 1.959963984540054

// Estimate is a share or a difference of shares, with its 95% interval. 1 is 100%.
type Estimate struct{ Value, Low, High float64 }

// Rate is the share of some people who did something, with Wilson's score interval.
func Rate(did, people int64) Estimate {
	// An event can come before its call's answer has been recorded.
	n := float64(max(people, did))
	if n == 0 {
		return Estimate{High: 1}
	}
	p := float64(did) / n
	centre, half := p+z*z/(2*n), z*math.Sqrt(p*(1-p)/n+z*z/(4*n*n))
	return Estimate{p, max((centre-half)/(1+z*z/n), 0), min((centre+half)/(1+z*z/n), 1)}
}

// Minus is the difference of two independent rates, with Newcombe's hybrid score interval (his method 10).
func (e Estimate) Minus(other Estimate) Estimate {
	d := e.Value - other.Value
	return Estimate{d, d - math.Hypot(e.Value-e.Low, other.High-other.Value), d + math.Hypot(e.High-e.Value, other.Value-other.Low)}
}

// Percent writes a rate, as "4.20% (3.90 to 4.52)".
func (e Estimate) Percent() string {
	return fmt.Sprintf("%.2f%% (%.2f to %.2f)", 100*e.Value, 100*e.Low, 100*e.High)
}

// Points writes a difference, as "+1.20 points (+0.40 to +2.01)".
func (e Estimate) Points() string {
	return fmt.Sprintf("%+.2f points (%+.2f to %+.2f)", 100*e.Value, 100*e.Low, 100*e.High)
}
