package console

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

var laneRoutes = []route{
	get("pause-all", access.Steer, (*Console).askToPauseAll),
	post("pause-all", access.Steer, (*Console).pauseAll).allowing(512 << 10), // it names every run
	get("pace", access.Steer, func(c *Console, v *visit) error { return c.askPace(v, false) }),
	post("pace", access.Steer, (*Console).setPace),
}

type pauseAllPage struct {
	Runs           paged[report.RunStatus]
	IDs            string
	Count, Pending int64
	// Paused counts those that are paused already, which get this as one more cause.
	Paused int64
	// Next is the soonest campaign that will still start, if any.
	Next *report.Upcoming
}

func (c *Console) askToPauseAll(v *visit) error {
	status, err := c.Status(v.ctx, operate.StatusQuery{Upcoming: activeShown})
	if err != nil {
		return err
	}
	// One that waits only for its campaign to be enabled would otherwise go on by itself, so paused runs are named too.
	var p pauseAllPage
	var stopped []report.RunStatus
	for _, run := range status.Runs {
		p.IDs += strconv.FormatInt(run.RunID, 10) + " "
		if going(run) {
			stopped, p.Count, p.Pending = append(stopped, run), p.Count+1, p.Pending+run.Pending
		} else if run.State == ledger.RunPaused {
			p.Paused++
		}
	}
	if i := slices.IndexFunc(status.Upcoming, func(u report.Upcoming) bool { return u.Enabled && u.At != nil }); i >= 0 {
		p.Next = &status.Upcoming[i]
	}
	p.Runs = pageOf(v, "runs", rowsShown, stopped)
	return v.show(http.StatusOK, "pause-all", p)
}

func (c *Console) pauseAll(v *visit) error {
	var ids []int64
	for field := range strings.FieldsSeq(v.Get("runs")) {
		id, _ := strconv.ParseInt(field, 10, 64) // 0 is no run
		ids = append(ids, id)
	}
	if _, err := c.agreed(v).PauseAll(v.ctx, ids); err != nil {
		return explain(err)
	}
	return v.goTo("?done=paused")
}

type pacePage struct {
	ledger.LanePace
	Backlog int64
	// Wanted is nil until a pace has been typed that can be put in force.
	Wanted  *pace.Pace
	Problem string
	Changed bool
}

// Takes is the least time that the backlog needs at a pace.
func (p pacePage) Takes(at *pace.Pace) string {
	return span(time.Duration(min(at.SecondsEach()*float64(p.Backlog), 1e9) * float64(time.Second)))
}

// chosenPace is nil for the configured one.
func (v *visit) chosenPace(lane string) (*pace.Pace, error) {
	if v.Get("reset") != "" {
		return nil, nil
	}
	return operate.ParsePace(lane, v.Get("to"))
}

func (c *Console) askPace(v *visit, changed bool) (err error) {
	p, status := pacePage{Changed: changed}, http.StatusOK
	if p.LanePace, err = c.LanePace(v.ctx, v.Get("lane")); err == nil {
		err = ledger.LanePace{Lane: p.Lane, Configured: p.Configured}.Check()
	}
	if err != nil {
		return explain(err)
	}
	runs, err := c.Report.Runs.Statuses(v.ctx, "", 0)
	if err != nil {
		return err
	}
	lanes, err := c.Report.System.Lanes(v.ctx, runs)
	if err != nil {
		return err
	}
	p.Backlog = lanes[slices.IndexFunc(lanes, func(l report.LaneStatus) bool { return l.Name == p.Lane })].Backlog
	if v.Get("to")+v.Get("reset") != "" {
		wanted := p.LanePace
		if wanted.Chosen, err = v.chosenPace(p.Lane); err == nil {
			err = wanted.Check()
		}
		if err != nil {
			p.Problem, status = err.Error(), http.StatusUnprocessableEntity
		} else {
			p.Wanted = wanted.InForce()
		}
	}
	if changed {
		status = http.StatusConflict
	}
	return v.show(status, "pace", p)
}

func (c *Console) setPace(v *visit) error {
	lane, err := c.LanePace(v.ctx, v.Get("lane"))
	if err != nil {
		return explain(err)
	}
	chosen, err := v.chosenPace(lane.Lane)
	if err == nil {
		err = c.agreed(v).SetPace(v.ctx, lane.Lane, chosen, v.Get("was"))
	}
	if errors.Is(err, ledger.ErrChanged) {
		return c.askPace(v, true)
	} else if err != nil {
		return explain(err)
	}
	return v.goTo("?done=paced")
}
