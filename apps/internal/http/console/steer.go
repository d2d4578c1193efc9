package console

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
)

var steerRoutes = []route{
	post("pause", access.Steer, onRun((*Console).pause)),
	post("resume", access.Steer, onRun((*Console).resume)),
	get("cancel", access.Steer, onRun((*Console).askToCancel)),
	post("cancel", access.Steer, onRun((*Console).cancel)),
	get("redrive", access.Steer, onRun((*Console).askToRedrive)),
	post("redrive", access.Steer, onRun((*Console).redrive)),
}

// steered goes back to the run's page, which says what was done, or explains why it was not.
func (v *visit) steered(run ledger.Run, done string, err error) error {
	if err != nil {
		return explain(err)
	}
	return v.goTo(notice.RunPage(run.ID) + "&done=" + done)
}

func (c *Console) pause(v *visit, run ledger.Run) error {
	return v.steered(run, "paused", c.Ledger.Runs.By(v.actor()).Pause(v.ctx, run))
}

func (c *Console) resume(v *visit, run ledger.Run) error {
	resumed, err := c.Ledger.Runs.By(v.actor()).Resume(v.ctx, run, v.Get("keep-audience") != "")
	switch {
	case errors.Is(err, ledger.ErrNotPaused):
		return v.steered(run, "", nil) // a second press
	case resumed.Risk.Since != nil:
		return v.steered(run, "doubted", err)
	}
	return v.steered(run, "resumed", err)
}

// agreed is how many people the form named. A number that cannot be read counts as 0.
func (v *visit) agreed() int64 {
	people, _ := strconv.ParseInt(v.Get("people"), 10, 64)
	return max(people, 0)
}

type cancelPage struct {
	report.RunStatus
	// Changed means that there are more than were agreed to.
	Changed bool
}

func (c *Console) askToCancel(v *visit, run ledger.Run) error {
	status, err := c.Report.Runs.Status(v.ctx, run.ID)
	if err != nil {
		return err
	} else if status.FinishedAt != nil || status.State == ledger.RunCancelled {
		return limits.Refusal{Status: http.StatusConflict, Why: fmt.Sprintf("%s is %s, so there is nothing to cancel", run, status.State)}
	}
	return v.show(http.StatusOK, "cancel", cancelPage{RunStatus: status})
}

// cancel asks again if it would skip more people than its form said. Before the snapshot, the form says "all".
func (c *Console) cancel(v *visit, run ledger.Run) error {
	agreed := v.agreed()
	switch v.Get("people") {
	case "":
		return c.askToCancel(v, run)
	case "all":
		agreed = math.MaxInt64
	}
	if err := c.Ledger.Runs.By(v.actor()).CancelAtMost(v.ctx, run, agreed); !errors.Is(err, ledger.ErrMoreThanAgreed) {
		return v.steered(run, "cancelled", err)
	}
	status, err := c.Report.Runs.Status(v.ctx, run.ID)
	if err != nil {
		return err
	}
	return v.show(http.StatusConflict, "cancel", cancelPage{RunStatus: status, Changed: true})
}

type redrivePage struct {
	Run ledger.Run
	ledger.Redriven
	// Changed means that there are more than were agreed to.
	Changed bool
}

func (p redrivePage) Everyone() int64 { return p.Failed + p.Unknown }

// countEveryone counts all whom any redrive could reach.
var countEveryone = ledger.RedriveOptions{Unknown: true, Again: true, DryRun: true}

func (c *Console) askToRedrive(v *visit, run ledger.Run) error {
	counted, err := c.Ledger.Runs.Redrive(v.ctx, run, countEveryone)
	if err != nil {
		return explain(err)
	}
	return v.show(http.StatusOK, "redrive", redrivePage{Run: run, Redriven: counted})
}

// redrive asks again if it would reach more people than its form said, or if a later run has begun since.
func (c *Console) redrive(v *visit, run ledger.Run) error {
	counted, err := c.Ledger.Runs.Redrive(v.ctx, run, countEveryone)
	if err != nil {
		return explain(err)
	}
	o, people := ledger.RedriveOptions{Unknown: v.Get("unknown") != "", Again: counted.Later != 0, AtMost: v.agreed()}, counted.Failed
	if o.Unknown {
		people += counted.Unknown
	}
	if people == 0 {
		return v.goTo(notice.RunPage(run.ID)) // a second press
	} else if people > o.AtMost || o.Again && v.Get("later") != fmt.Sprint(counted.Later) {
		return v.show(http.StatusConflict, "redrive", redrivePage{Run: run, Redriven: counted, Changed: true})
	}
	_, err = c.Ledger.Runs.By(v.actor()).Redrive(v.ctx, run, o)
	return v.steered(run, "redriven", err)
}
