// Package pace does the arithmetic of a sending rate such as 1000/5s.
package pace

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

const (
	maxCount  = 1_000_000_000
	maxPeriod = 366 * 24 * time.Hour
)

// Pace allows Count recipients in each Period. The zero value is no limit.
type Pace struct {
	Count  int
	Period time.Duration
}

var paceForm = lazyregexp.New(`^(\d+) */ *(\d*\.?\d*)([a-z][a-z0-9.]*)$`)

// Parse reads "1000/5s", "10000/s", "50000/1d" or "off".
func Parse(text string) (Pace, error) {
	clean := strings.ToLower(strings.TrimSpace(text))
	if clean == "off" {
		return Pace{}, nil
	}
	if match := paceForm.FindStringSubmatch(clean); match != nil {
		count, err := strconv.Atoi(match[1])
		period := parsePeriod(match[2], match[3])
		if err == nil && count > 0 && count <= maxCount && period >= time.Millisecond && period <= maxPeriod {
			return Pace{Count: count, Period: period}, nil
		}
	}
	return Pace{}, fmt.Errorf("%q is not a pace; write recipients/period, such as 1000/5s or 50000/24h, or off", text)
}

// parsePeriod returns 0 for what is not a period.
func parsePeriod(number, unit string) time.Duration {
	scale := time.Duration(1)
	if unit == "d" {
		unit, scale = "h", 24
	}
	period, err := time.ParseDuration(cmp.Or(number, "1") + unit)
	if err != nil || period > maxPeriod {
		return 0
	}
	return period * scale
}

// Off reports whether there is no limit.
func (p Pace) Off() bool { return p.Count == 0 }

// Cost is the time from the start of a call to n recipients until the next may
// start. It is rounded up to PostgreSQL's microsecond, so the pace stays a ceiling.
func (p Pace) Cost(n int) time.Duration {
	if p.Off() {
		return 0
	}
	micros := math.Ceil(float64(n) * float64(p.Period.Microseconds()) / float64(p.Count))
	return time.Duration(min(micros, math.MaxInt64/2000)) * time.Microsecond
}

// CallLimit is the most recipients that one call may carry.
func (p Pace) CallLimit() int { return cmp.Or(p.Count, math.MaxInt32) }

// SecondsEach is the time that one recipient takes, or 0 when the pace is off.
func (p Pace) SecondsEach() float64 {
	if p.Off() {
		return 0
	}
	return p.Period.Seconds() / float64(p.Count)
}

// String returns a form that Parse reads.
func (p Pace) String() string {
	if p.Off() {
		return "off"
	}
	period := p.Period.String()
	if p.Period%time.Minute == 0 {
		period = strings.TrimSuffix(period, "0s")
	}
	if p.Period%time.Hour == 0 {
		period = strings.TrimSuffix(period, "0m")
	}
	return fmt.Sprintf("%d/%s", p.Count, period)
}

// Slower returns whichever of two paces allows fewer.
func (p Pace) Slower(other Pace) Pace {
	if other.SecondsEach() > p.SecondsEach() {
		return other
	}
	return p
}
