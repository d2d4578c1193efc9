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
	// Counting more skips than this by reason would hold the page up, so it is done on request, and kept for a while.
	mostSkipsCounted = 100_000
	skipsKeptFor     = 30 * time.Second
	// A file must fit in one Lambda response, of 6 MiB, as base64.
	mostCSVRows  = 50_000
	mostCSVBytes = 4 << 20
)

var runRoutes = []route{
	get("run", access.Browse, onRun((*Console).run)),
	get("recipients.csv", access.LookUp, onRun((*Console).recipients)),
}

type runPage struct {
	report.RunStatus
	report.RunFacts
	Codes                  tally.Codes
	Lane                   string
	Reasons                []tally.Reason
	Accounts               []report.AccountShare
	Steps                  []report.Step
	Exceptions             []report.Exception
	MoreReasons, MoreSteps int
	Digest                 []message.Page
	Chart                  *chart
	SkipsUncounted         bool
}

// Done is what the page says after an action, for as long as that is true.
func (p runPage) Done(action string) string {
	switch {
	case action == "paused" && p.State == ledger.RunPaused:
		return "Paused. A call that was under way still ends."
	case action == "resumed" && p.CanPause():
		return "Resumed, with the campaign's current content."
	case action == "doubted" && p.CanPause():
		return "Resumed. Another copy of this database may have gone on sending, so some people could get a second copy; the timeline says how many."
	case action == "cancelled" && p.State == ledger.RunCancelled:
		return "Cancelled. Everyone who was pending is skipped."
	case action == "redriven" && p.Pending > 0:
		return "Redriven. Those people are pending again."
	}
	return ""
}

func (p runPage) CanPause() bool {
	return p.State == ledger.RunSending || p.State == ledger.RunExtracting
}

func (p runPage) CanResume() bool { return p.State == ledger.RunPaused }

func (p runPage) AwaitsApproval() bool { return p.Pauses.Has(ledger.CauseApproval) }

func (p runPage) CanRedrive() bool {
	return p.Failed+p.Unknown > 0 && !p.Pruned && p.State != ledger.RunCancelled
}

// Downloads has the outcomes that anyone has, the troubling ones first.
func (p runPage) Downloads() []tally.Reason {
	all := operate.Counts(p.RunStatus)
	return slices.DeleteFunc(slices.Concat(all[2:4], all[:2]), func(c tally.Reason) bool { return c.People == 0 })
}

func (c *Console) run(v *visit, run ledger.Run) (err error) {
	p, runs := runPage{Lane: run.Lane}, c.Report.Runs
	if p.RunStatus, err = runs.Status(v.ctx, run.ID); err != nil {
		return err
	}
	if p.RunFacts, err = runs.Facts(v.ctx, run.ID); err != nil {
		return err
	}
	if p.Codes, err = runs.Codes(v.ctx, run.ID); err != nil {
		return err
	}
	if err := c.readReasons(v, &p); err != nil {
		return err
	}
	if p.Accounts, err = runs.Accounts(v.ctx, run.ID); err != nil {
		return err
	}
	if p.Steps, err = runs.Timeline(v.ctx, run.ID); err != nil {
		return err
	}
	if p.Digest, err = runs.Digest(v.ctx, run.ID); err != nil {
		return err
	}
	if p.Chart, err = c.chart(v, p.RunStatus, p.SecondsEach); err != nil {
		return err
	}
	if p.Failed+p.Unknown > 0 {
		if p.Exceptions, err = runs.Exceptions(v.ctx, run.ID, rowsShown); err != nil {
			return err
		}
	}
	slices.Reverse(p.Steps)
	p.Steps, p.MoreSteps = first(p.Steps, stepsShown)
	p.Reasons, p.MoreReasons = first(p.Reasons, reasonsShown)
	return v.show(http.StatusOK, "run", p)
}

func (c *Console) readReasons(v *visit, p *runPage) (err error) {
	all := func() ([]tally.Reason, error) { return c.Report.Runs.Reasons(v.ctx, p.RunID) }
	switch {
	case p.Skipped <= mostSkipsCounted || p.Pruned:
		p.Reasons, err = all()
	case v.Get("skips") != "":
		p.Reasons, err = c.slowReasons.Get(p.RunID, v.Now, skipsKeptFor, all)
	default:
		p.SkipsUncounted = true
		p.Reasons, err = c.Report.Runs.ReasonsButSkips(v.ctx, p.RunID)
	}
	return err
}

func first[T any](all []T, most int) (kept []T, more int) {
	return all[:min(len(all), most)], max(len(all)-most, 0)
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
