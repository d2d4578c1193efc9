package console

import (
	"net/http"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
)

const (
	activeShown = 30
	rowsShown   = 15
)

var overviewRoutes = []route{
	get("{$}", access.Browse, (*Console).overview).inMenu("Overview"),
}

type overviewPage struct {
	operate.Status
	Warning          string
	Active, Finished []report.RunStatus
	MoreActive       int
	Lanes            []report.LaneStatus
	Letters          []report.OpenLetters
	Actions          []report.Action
}

func (c *Console) overview(v *visit) (err error) {
	var p overviewPage
	if p.Status, err = c.Status(v.ctx, operate.StatusQuery{Finished: rowsShown, Upcoming: activeShown}); err != nil {
		return err
	}
	if p.Lanes, err = c.Report.System.Lanes(v.ctx, p.Runs); err != nil {
		return err
	}
	if p.Letters, err = c.Report.System.OpenLetters(v.ctx, rowsShown); err != nil {
		return err
	}
	if p.Actions, err = c.Report.Campaigns.Actions(v.ctx, "", rowsShown); err != nil {
		return err
	}
	installation, err := c.Ledger.Installation(v.ctx)
	if err != nil {
		return err
	}
	if p.Stopped != nil {
		p.Warning = p.Stopped.Error()
	} else if installation.TicksStopped(v.Now) {
		p.Warning = "the last tick was " + from(v.Now, *installation.LastTick) + ". Is drumbeat serve or the scheduler running?"
	}
	for _, run := range p.Runs {
		if run.FinishedAt != nil {
			p.Finished = append(p.Finished, run)
		} else {
			p.Active = append(p.Active, run)
		}
	}
	p.Active, p.MoreActive = first(p.Active, activeShown)
	return v.show(http.StatusOK, "overview", p)
}
