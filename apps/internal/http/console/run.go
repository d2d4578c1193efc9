package console

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
)

const (
	reasonsShown = 30
	stepsShown   = 40
	// Counting more skips than this by reason would hold the page up, so it is done on request, and kept for a while.
	mostSkipsCounted = 100_000
	skipsKeptFor     = 30 * time.Second
	// A file must fit in one Lambda response, of 6 MiB, as base64.
	mostCSVRows  = 50_000
	mostCSVBytes = 4 << 20
)

type runPage struct {
	report.RunStatus
	report.RunFacts
	Lane, Done             string
	Reasons                []tally.Reason
	Steps                  []report.Step
	Exceptions             []report.Exception
	MoreReasons, MoreSteps int
	Digest                 []message.Page
	Chart                  *chart
	SkipsUncounted         bool
}

// doneWords is what the page says after the action that its address names, for as long as that is true.
func doneWords(action string, s report.RunStatus) string {
	goesOn := s.State == ledger.RunSending || s.State == ledger.RunExtracting
	switch {
	case action == "paused" && s.State == ledger.RunPaused:
		return "Paused. A call that was under way still ends."
	case action == "resumed" && goesOn:
		return "Resumed, with the campaign's current content."
	case action == "doubted" && goesOn:
		return "Resumed. Another copy of this database may have gone on sending, so some people could get a second copy; the timeline says how many."
	case action == "cancelled" && s.State == ledger.RunCancelled:
		return "Cancelled. Everyone who was pending is skipped."
	case action == "redriven" && s.Pending > 0:
		return "Redriven. Those people are pending again."
	}
	return ""
}

func (p runPage) CanPause() bool {
	return p.State == ledger.RunSending || p.State == ledger.RunExtracting
}
func (p runPage) CanResume() bool      { return p.State == ledger.RunPaused }
func (p runPage) AwaitsApproval() bool { return p.Pauses.Has(ledger.CauseApproval) }
func (p runPage) CanRedrive() bool {
	return p.Failed+p.Unknown > 0 && !p.Pruned && p.State != ledger.RunCancelled
}

// Counts has the number of people with each outcome.
func (p runPage) Counts() []tally.Reason { return counts(p.RunStatus) }

// Downloads has the outcomes that anyone has, the troubling ones first.
func (p runPage) Downloads() []tally.Reason {
	all := p.Counts()
	return slices.DeleteFunc(slices.Concat(all[2:4], all[:2]), func(c tally.Reason) bool { return c.People == 0 })
}

func (runPage) MostCSVRows() int64 { return mostCSVRows }

func counts(s report.RunStatus) (all []tally.Reason) {
	for i, people := range []int64{s.Sent, s.Skipped, s.Failed, s.Unknown, s.Pending} {
		all = append(all, tally.Reason{Outcome: tally.Outcomes[i], People: people})
	}
	return all
}

func (c *Console) runOf(v *visit) (ledger.Run, error) {
	id, err := strconv.ParseInt(v.Get("id"), 10, 64)
	if err != nil {
		return ledger.Run{}, limits.Refusal{Status: http.StatusNotFound, Why: "the address names no run; choose one on the overview"}
	}
	run, err := c.Report.Runs.Find(v.ctx, id)
	return run, explain(err)
}

func (c *Console) statusOf(v *visit) (run ledger.Run, status report.RunStatus, err error) {
	if run, err = c.runOf(v); err == nil {
		status, err = c.Report.Runs.Status(v.ctx, run.ID)
	}
	return run, status, err
}

func (c *Console) run(v *visit) error {
	run, status, err := c.statusOf(v)
	if err != nil {
		return err
	}
	p := runPage{RunStatus: status, Lane: run.Lane, Done: doneWords(v.Get("done"), status)}
	var errs [6]error
	p.RunFacts, errs[0] = c.Report.Runs.Facts(v.ctx, run.ID)
	p.Reasons, errs[1] = c.reasons(v, &p)
	p.Steps, errs[2] = c.Report.Runs.Timeline(v.ctx, run.ID)
	p.Digest, errs[5] = c.Report.Runs.Digest(v.ctx, run.ID)
	p.Chart, errs[3] = c.chart(v, status, p.SecondsEach)
	if p.Failed+p.Unknown > 0 {
		p.Exceptions, errs[4] = c.Report.Runs.Exceptions(v.ctx, run.ID, rowsShown)
	}
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	slices.Reverse(p.Steps)
	p.Reasons, p.MoreReasons = first(p.Reasons, reasonsShown)
	p.Steps, p.MoreSteps = first(p.Steps, stepsShown)
	return v.show(http.StatusOK, "run", p)
}

func (c *Console) reasons(v *visit, p *runPage) ([]tally.Reason, error) {
	all := func() ([]tally.Reason, error) { return c.Report.Runs.Reasons(v.ctx, p.RunID) }
	switch {
	case p.Skipped <= mostSkipsCounted || p.Pruned:
		return all()
	case v.Get("skips") != "":
		return c.slowReasons.Get(fmt.Sprint(p.RunID), v.Now, skipsKeptFor, all)
	}
	p.SkipsUncounted = true
	return c.Report.Runs.ReasonsButSkips(v.ctx, p.RunID)
}

func first[T any](all []T, most int) (kept []T, more int) {
	return all[:min(len(all), most)], max(len(all)-most, 0)
}

// recipients gives a whole file or none, since one that was cut short would pass for whole.
func (c *Console) recipients(v *visit) error {
	run, status, err := c.statusOf(v)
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
	if counts(status)[i].People > mostCSVRows {
		return tooLarge
	}
	var file cappedFile
	if err := c.WriteOutcomes(v.ctx, &file, run, outcome); errors.Is(err, bytes.ErrTooLarge) {
		return tooLarge
	} else if err != nil {
		return explain(err)
	}
	v.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="run-%d-%s.csv"`, run.ID, outcome))
	send(v.w, http.StatusOK, "text/csv; charset=utf-8", "sandbox", file)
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
