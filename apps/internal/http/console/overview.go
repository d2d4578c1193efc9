package console

import (
	"net/http"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
)

const (
	activeShown = 30
	rowsShown   = 15
	fewShown    = 6
)

var overviewRoutes = []route{
	get("{$}", access.Browse, (*Console).overview).inMenu("Overview"),
}

type overviewPage struct {
	operate.Status
	Warning           string
	Active, Undecided paged[report.RunStatus]
	Finished          []report.RunStatus
	ToCome            paged[report.Upcoming]
	// Going counts the runs that a pause would stop.
	Going    int64
	Lanes    []report.LaneStatus
	Accounts []operate.AccountHealth
	Letters  paged[report.OpenLetters]
	Actions  paged[report.Action]
}

// Done is what the page says after an action.
func (p overviewPage) Done(action string) string {
	switch {
	case action == "paused" && p.Going > 0:
		return "Those runs were paused. Still going, since begun or resumed meanwhile: " + words.Counted(p.Going, "run") + "."
	case action == "paused":
		return "Every run is paused. Campaigns that are due later still start."
	case action == "paced":
		return "The pace is changed from the lane's next call."
	case action == "closed":
		return "Those dead letters are closed, and nothing was sent."
	}
	return ""
}

func (c *Console) overview(v *visit) (err error) {
	var p overviewPage
	if p.Status, err = c.Status(v.ctx, operate.StatusQuery{Finished: rowsShown}); err != nil {
		return err
	}
	if p.Lanes, err = c.Report.System.Lanes(v.ctx, p.Runs); err != nil {
		return err
	}
	p.Accounts = c.onCall().AccountHealths(p.Lanes)
	if err := c.readLists(v, &p); err != nil {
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
	var active []report.RunStatus
	for _, run := range p.Runs {
		if run.FinishedAt != nil {
			p.Finished = append(p.Finished, run)
		} else if active = append(active, run); going(run) {
			p.Going++
		}
	}
	slices.SortStableFunc(p.Finished, func(a, b report.RunStatus) int { return b.FinishedAt.Compare(*a.FinishedAt) })
	p.Active = pageOf(v, "active", activeShown, active)
	return v.show(http.StatusOK, "overview", p)
}

func (c *Console) readLists(v *visit, p *overviewPage) (err error) {
	p.Letters, err = readPage(v, "dead-letters", rowsShown, func(offset, limit int) ([]report.OpenLetters, error) {
		return c.Report.System.OpenLetters(v.ctx, offset, limit)
	})
	if err != nil {
		return err
	}
	p.Undecided, err = readPage(v, "undecided", fewShown, func(offset, limit int) ([]report.RunStatus, error) {
		return c.Report.Runs.Search(v.ctx, report.RunSearch{State: report.Undecided}, offset, limit)
	})
	if err != nil {
		return err
	}
	p.ToCome, err = readPage(v, "upcoming", fewShown, func(offset, limit int) ([]report.Upcoming, error) {
		all, err := c.Report.Campaigns.Upcoming(v.ctx, "", offset+limit)
		return all[min(offset, len(all)):], err
	})
	if err != nil {
		return err
	}
	p.Actions, err = c.actions(v, "")
	return err
}
