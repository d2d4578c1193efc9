package ledger

import (
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

// Window says how much of a lane's work sits in its queue.
type Window struct {
	Lane   string
	Groups int
	Pace   pace.Pace
	// The window is full at Span of the lane's time and MinBatches both, or at MaxBatches.
	Span                   time.Duration
	MinBatches, MaxBatches int
	// AtOnce is the most batches that one Release returns.
	AtOnce int
	// Horizon keeps work back while its call is further off than this.
	Horizon time.Duration
}

// ownPace is a campaign's pace, and its run's last call.
type ownPace struct {
	// PaceText is read from the campaign each time, so that a change takes effect at once.
	PaceText  string
	PacedAt   time.Time
	PacedSize int
}

// The table's constraint has checked the form. A pace that is out of range is reported by the sender.
func (p ownPace) parsed() (pace.Pace, error) {
	if p.PaceText == "" {
		return pace.Pace{}, nil
	}
	return pace.Parse(p.PaceText)
}

type queuedLoad struct {
	RunID                      int64
	Domain                     string
	Group, Batches, Recipients int
}

type candidate struct {
	BatchID, RunID int64
	Size           int
	Domain         string
	ownPace
}

// windowPlan plans the lane's calls ahead, so that a run or a domain with its own pace is
// queued where that pace will allow its call, and never makes the others wait for it.
type windowPlan struct {
	Window
	now time.Time
	// laneFree is when the lane will have done all that is in the window.
	laneFree time.Time
	// runFree and domainFree are the same for each run and domain that has its own pace.
	runFree     map[int64]time.Time
	domainFree  map[string]time.Time
	domainPaces pace.Domains

	batches, recipients int
	batchesByGroup      []int
	queuedByRun         map[int64]int
}

func newWindowPlan(w Window, queued []queuedLoad, now time.Time, lane Lane, domainPaces pace.Domains) *windowPlan {
	f := &windowPlan{Window: w, now: now, batchesByGroup: make([]int, w.Groups), queuedByRun: map[int64]int{}, runFree: map[int64]time.Time{}}
	f.domainPaces, f.domainFree = domainPaces, lane.DomainsReadyAt(domainPaces)
	for _, load := range queued {
		f.bookDomain(load.Domain, later(now, f.domainFree[load.Domain]), min(load.Recipients, load.Batches*domainPaces[load.Domain].CallLimit()))
		f.batches += load.Batches
		f.recipients += load.Recipients
		f.batchesByGroup[load.Group%w.Groups] += load.Batches
		f.queuedByRun[load.RunID] += load.Recipients
	}
	f.laneFree = later(now, lane.ReadyAt()).Add(w.Pace.Cost(f.recipients))
	return f
}

func (f *windowPlan) bookDomain(domain string, start time.Time, recipients int) {
	if own := f.domainPaces[domain]; !own.Off() {
		f.domainFree[domain] = start.Add(own.Cost(recipients))
	}
}

func (f *windowPlan) readyAt(c candidate) time.Time {
	return later(f.runFree[c.RunID], f.domainFree[c.Domain])
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (f *windowPlan) full() bool {
	return f.batches >= f.MaxBatches || f.batches >= f.MinBatches && f.recipients >= f.Pace.Within(f.Span)
}

// choose returns the candidates to release, which come best first, in the order of their calls.
func (f *windowPlan) choose(candidates []candidate) (chosen []candidate, groups []int) {
	paces := map[int64]pace.Pace{}
	for _, c := range candidates {
		if _, seen := paces[c.RunID]; !seen {
			paces[c.RunID], _ = c.parsed()
			if own := paces[c.RunID]; !own.Off() {
				f.runFree[c.RunID] = later(f.now, c.PacedAt.Add(own.Cost(c.PacedSize))).Add(own.Cost(f.queuedByRun[c.RunID]))
			}
		}
	}
	for !f.full() && len(chosen) < f.AtOnce {
		i := f.next(candidates)
		if i < 0 {
			break
		}
		c := candidates[i]
		candidates = slices.Delete(candidates, i, i+1)
		start := later(f.laneFree, f.readyAt(c))
		f.bookDomain(c.Domain, start, min(c.Size, f.domainPaces[c.Domain].CallLimit()))
		if own := paces[c.RunID]; !own.Off() {
			f.runFree[c.RunID] = start.Add(own.Cost(c.Size))
		}
		f.laneFree = start.Add(f.Pace.Cost(c.Size))
		chosen, groups = append(chosen, c), append(groups, f.add(c.Size))
	}
	return chosen, groups
}

// next returns the best candidate that is ready when the lane is, or else the soonest within the span, or -1.
func (f *windowPlan) next(candidates []candidate) int {
	soonest, reach := -1, f.now.Add(max(f.Span, f.Horizon))
	for i, c := range candidates {
		ready := f.readyAt(c)
		if !ready.After(f.laneFree) && !ready.After(reach) {
			return i
		}
		if !ready.After(f.now.Add(f.Span)) && (soonest < 0 || ready.Before(f.readyAt(candidates[soonest]))) {
			soonest = i
		}
	}
	return soonest
}

// add picks the emptiest group, so that one blocked by a retry does not soak up the window.
func (f *windowPlan) add(size int) (group int) {
	group = slices.Index(f.batchesByGroup, slices.Min(f.batchesByGroup))
	f.batchesByGroup[group]++
	f.batches++
	f.recipients += size
	return group
}
