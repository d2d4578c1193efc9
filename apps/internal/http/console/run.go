package console

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/render"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
)

const (
	reasonsShown = 30
	stepsShown   = 40
	codesShown   = 5
	// Counting more skips than this by reason would hold the page up, so it is done on request, and kept for a while.
	mostSkipsCounted = 100_000
	skipsKeptFor     = 30 * time.Second
	// A file must fit in one Lambda response, of 6 MiB, as base64.
	mostCSVRows  = 50_000
	mostCSVBytes = 4 << 20
)

var runRoutes = []route{
	get("runs", access.Browse, (*Console).runs).inMenu("Runs"),
	get("run", access.Browse, onStanding((*Console).run)),
	get("recipients.csv", access.LookUp, onRun((*Console).recipients)),
}

type runPage struct {
	standing
	Codes      paged[tally.Code]
	Reasons    paged[tally.Reason]
	Steps      paged[report.Step]
	Exceptions paged[report.Exception]
	Accounts   []report.AccountShare
	// Failure is the commonest reason of those who failed.
	Failure tally.Reason
	// Hold is nil unless one keeps the run from sending.
	Hold           *report.Hold
	Digest         []message.Page
	Chart          *chart
	SkipsUncounted bool
}

// Done is what the page says after an action, for as long as that is true.
func (p runPage) Done(action string) string {
	switch {
	case action == "paused" && p.State == ledger.RunPaused:
		return "Paused." + p.stillGoing()
	case action == "resumed" && p.CanPause():
		return "Resumed, with the campaign's current content."
	case action == "doubted" && p.CanPause():
		return "Resumed. Another copy of this database may have gone on sending, so some people could get a second copy; the timeline says how many."
	case action == "cancelled" && p.State == ledger.RunCancelled:
		return "Cancelled. Whoever was not yet in a call is skipped." + p.stillGoing()
	case action == "redriven" && p.Pending > 0:
		return "Redriven. Those people are pending again."
	case action == "looking" && p.Sought > 0:
		return "Drumbeat is looking again."
	case action == "left" && p.Undecided == 0 && p.Unknown > 0:
		return "They are left as unknown, and nothing was sent."
	case action == "chosen" && p.Experiment != nil && !p.Experiment.Undecided:
		return "The winner is chosen."
	case action == "closed" && p.Letters.Open == 0:
		return "The dead letters are closed, and nothing was sent."
	}
	return ""
}

func (p runPage) stillGoing() string {
	if p.InCall == 0 {
		return ""
	}
	return " A call to " + words.People(p.InCall) + " was under way, and cannot be taken back."
}

// Downloads has the outcomes that anyone has, the troubling ones first.
func (p runPage) Downloads() []tally.Reason {
	all := operate.Counts(p.RunStatus)
	return slices.DeleteFunc(slices.Concat(all[2:4], all[:2]), func(c tally.Reason) bool { return c.People == 0 })
}

func (c *Console) run(v *visit, s standing) error {
	p, runs := runPage{standing: s}, c.Report.Runs
	var codes tally.Codes
	var steps []report.Step
	err := readTogether(
		func() error { return c.readReasons(v, &p) },
		into(&p.Accounts, func() ([]report.AccountShare, error) { return runs.Accounts(v.ctx, s.RunID) }),
		into(&p.Chart, func() (*chart, error) { return c.chart(v, s.RunStatus, s.SecondsEach) }),
		into(&p.Exceptions, func() (paged[report.Exception], error) { return c.exceptions(v, s) }),
		into(&steps, func() ([]report.Step, error) { return runs.Timeline(v.ctx, s.RunID) }),
		into(&codes, func() (tally.Codes, error) { return runs.AllCodes(v.ctx, s.RunID) }),
		into(&p.Digest, func() ([]message.Page, error) { return runs.Digest(v.ctx, s.RunID) }),
		into(&p.Hold, func() (*report.Hold, error) { return c.holdOn(v, s) }))
	if err != nil {
		return err
	}
	slices.Reverse(steps)
	p.Steps, p.Codes = pageOf(v, "timeline", stepsShown, steps), pageOf(v, "delivery", codesShown, codes)
	return v.show(http.StatusOK, "run", p)
}

func (c *Console) exceptions(v *visit, s standing) (none paged[report.Exception], _ error) {
	if s.Failed+s.Unknown == 0 {
		return none, nil
	}
	return readPage(v, "exceptions", rowsShown, func(offset, limit int) ([]report.Exception, error) {
		return c.Report.Runs.Exceptions(v.ctx, s.RunID, offset, limit)
	})
}

func (c *Console) holdOn(v *visit, s standing) (*report.Hold, error) {
	if s.State != ledger.RunSending || s.Pending == 0 {
		return nil, nil
	}
	lanes, err := c.Report.System.Lanes(v.ctx, nil)
	for _, lane := range lanes {
		if lane.Name != s.Run.Lane || len(s.SendsThrough) == 0 {
			continue
		}
		if hold, held := lane.HoldOn(s.SendsThrough, v.Now); held {
			return &hold, nil
		}
	}
	return nil, err
}

func (c *Console) readReasons(v *visit, p *runPage) (err error) {
	var reasons []tally.Reason
	all := func() ([]tally.Reason, error) { return c.Report.Runs.Reasons(v.ctx, p.RunID) }
	switch {
	case p.Skipped <= mostSkipsCounted || p.Pruned:
		reasons, err = all()
	case v.Get("skips") != "":
		reasons, err = c.slowReasons.Get(p.RunID, v.Now, skipsKeptFor, all)
	default:
		p.SkipsUncounted = true
		reasons, err = c.Report.Runs.ReasonsButSkips(v.ctx, p.RunID)
	}
	if i := slices.IndexFunc(reasons, func(r tally.Reason) bool { return r.Outcome == "failed" }); i >= 0 {
		p.Failure = reasons[i]
	}
	p.Reasons = pageOf(v, "reasons", reasonsShown, reasons)
	return err
}

// recipients gives a whole file or none, since one that was cut short would pass for whole.
func (c *Console) recipients(v *visit, run ledger.Run) error {
	status, err := c.Report.Runs.Status(v.ctx, run.ID)
	if err != nil {
		return err
	}
	outcome := v.Get("outcome")
	i := slices.Index(tally.Outcomes, outcome)
	if i < 0 {
		return limits.Refusal{Status: http.StatusNotFound, Why: "the address names no outcome; choose a file on the run's page"}
	}
	tooLarge := limits.Refusal{Status: http.StatusUnprocessableEntity, Why: fmt.Sprintf(
		"a download holds up to %s people and %d MiB; for this file, run: drumbeat recipients --run %d --outcome %s",
		words.Number(mostCSVRows), mostCSVBytes>>20, run.ID, outcome)}
	if operate.Counts(status)[i].People > mostCSVRows {
		return tooLarge
	}
	var file cappedFile
	if err := c.WriteOutcomes(v.ctx, &file, run, outcome); errors.Is(err, bytes.ErrTooLarge) {
		return tooLarge
	} else if err != nil {
		return explain(err)
	}
	v.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="run-%d-%s.csv"`, run.ID, outcome))
	render.Bytes(v.w, http.StatusOK, headers("text/csv; charset=utf-8", "sandbox"), file)
	return nil
}

type cappedFile []byte

func (f *cappedFile) Write(p []byte) (int, error) {
	if len(*f)+len(p) > mostCSVBytes {
		return 0, bytes.ErrTooLarge
	}
	*f = append(*f, p...)
	return len(p), nil
}
