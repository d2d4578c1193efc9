package operate

import (
	"math"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

const (
	// Stands for a pace that is off, in people a second.
	unlimitedRate = 1e15
	// A forecast takes a step for each night in each zone. After so many, it goes on at its average rate.
	mostSteps = 5000
	// No forecast goes further, so that it fits a time.Duration.
	longestForecast = 250 * 365 * 24 * time.Hour
)

// cohort is the recipients whom the same rules keep waiting. Its domain is empty unless that has a pace.
type cohort struct{ zone, domain string }

// forecast works out when a run's people would be sent to, with the lane to itself.
type forecast struct {
	pace    pace.Pace
	domains pace.Domains
	quiet   campaign.QuietHours
	people  map[cohort]int64
	local   campaign.LocalTime
	// samples is a canary, a test, both in that order, or neither.
	samples []sample
}

// sample is a wait that begins once a share of all the people, from 0 to 1, has been sent to.
type sample struct {
	share float64
	wait  time.Duration
}

// outlook is how far a forecast has come.
type outlook struct {
	at   time.Time
	left map[cohort]float64
	// metQuietHours and metDomainPace mean that the rule has kept the lane below its pace.
	metQuietHours, metDomainPace bool
}

// run sends from start until everyone has been sent to, or until the deadline.
func (f forecast) run(start, deadline time.Time) outlook {
	o := outlook{at: start, left: map[cohort]float64{}}
	var added float64
	for _, s := range f.samples {
		o.add(f.people, max(s.share-added, 0))
		// The wait begins without a minority who are in quiet hours or at a slow domain.
		f.send(&o, deadline, o.total()/2)
		o.at, added = o.at.Add(s.wait), max(added, s.share)
		f.local = f.local.NoSoonerThan(o.at.Add(-time.Hour))
	}
	o.add(f.people, 1-added)
	f.send(&o, deadline, 0)
	o.at = o.at.Round(time.Millisecond)
	return o
}

func (o *outlook) add(people map[cohort]int64, share float64) {
	for c, n := range people {
		o.left[c] += float64(n) * share
	}
}

func (o *outlook) total() (people float64) {
	for _, n := range o.left {
		people += n
	}
	return people
}

// send stops early once those who are left are at most minority, and all kept waiting by a rule.
func (f forecast) send(o *outlook, deadline time.Time, minority float64) {
	began, all := o.at, o.total()
	for step := 0; len(o.left) > 0 && o.at.Before(deadline); step++ {
		if step == mostSteps {
			o.goOnAt((all-o.total())/o.at.Sub(began).Seconds(), deadline)
			return
		}
		awake, until := f.awake(o, deadline)
		due := map[string]float64{}
		for _, c := range awake {
			due[c.domain] += o.left[c]
		}
		if due[""] == 0 && o.total() <= minority {
			return
		}
		rates, spare := f.share(due)
		o.metQuietHours = o.metQuietHours || spare && len(awake) < len(o.left)
		o.metDomainPace = o.metDomainPace || spare && len(awake) > 0
		seconds := until.Sub(o.at).Seconds()
		for domain, rate := range rates {
			seconds = min(seconds, due[domain]/rate)
		}
		for _, c := range awake {
			o.left[c] *= 1 - rates[c.domain]*seconds/due[c.domain]
			if o.left[c] < 1e-6 {
				delete(o.left, c)
			}
		}
		o.at = o.at.Add(time.Duration(math.Ceil(seconds * float64(time.Second))))
	}
}

// awake returns the cohorts whose local time has come and that are not in quiet hours, and when that next changes, if it does before the deadline.
func (f forecast) awake(o *outlook, deadline time.Time) (awake []cohort, until time.Time) {
	until = deadline
	for c := range o.left {
		changes := f.local.In(c.zone)
		if !changes.After(o.at) {
			changes = f.quiet.End(o.at, c.zone)
		}
		if changes.IsZero() {
			awake, changes = append(awake, c), f.quiet.NextStart(o.at, c.zone)
		}
		if !changes.IsZero() && changes.Before(until) {
			until = changes
		}
	}
	return awake, until
}

// share divides the lane's rate among the domains that have people due. Those with a pace come first, and "" gets what is left.
func (f forecast) share(due map[string]float64) (rates map[string]float64, spare bool) {
	rates = map[string]float64{}
	var paced float64
	for domain := range due {
		if domain != "" {
			rates[domain] = perSecond(f.domains[domain])
			paced += rates[domain]
		}
	}
	lane := perSecond(f.pace)
	if paced < lane && due[""] > 0 {
		rates[""] = lane - paced
		return rates, false
	}
	for domain := range rates {
		rates[domain] *= min(lane/paced, 1)
	}
	return rates, paced < lane
}

func perSecond(p pace.Pace) float64 {
	if p.Off() {
		return unlimitedRate
	}
	return 1 / p.SecondsEach()
}

func (o *outlook) goOnAt(rate float64, deadline time.Time) {
	total := o.total()
	seconds := min(total/rate, deadline.Sub(o.at).Seconds())
	for c := range o.left {
		o.left[c] *= 1 - rate*seconds/total
	}
	o.at = o.at.Add(time.Duration(seconds * float64(time.Second)))
}
