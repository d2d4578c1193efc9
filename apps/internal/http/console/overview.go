package console

import (
	"errors"
	"net/http"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
)

const (
	activeShown = 30
	rowsShown   = 15
	// A tick comes at least every minute.
	tickIsLateAfter = 5 * time.Minute
)

type overviewPage struct {
	Warning          string
	Active, Finished []report.RunStatus
	MoreActive       int
	Upcoming         []report.Upcoming
	Lanes            []report.LaneStatus
	Letters          []report.OpenLetters
	OpenLetters      int64
	Actions          []report.Action
}

func (c *Console) overview(v *visit) error {
	var p overviewPage
	statuses, err := c.Report.Runs.Statuses(v.ctx, "", rowsShown)
	if err != nil {
		return err
	}
	for _, status := range statuses {
		switch {
		case status.FinishedAt != nil:
			p.Finished = append(p.Finished, status)
		case len(p.Active) < activeShown:
			p.Active = append(p.Active, status)
		default:
			p.MoreActive++
		}
	}
	var errs [6]error
	p.Warning, errs[0] = c.whyStopped(v)
	p.Upcoming, errs[1] = c.Report.Campaigns.Upcoming(v.ctx, "", activeShown)
	p.Lanes, errs[2] = c.Report.System.Lanes(v.ctx, statuses)
	p.Letters, errs[3] = c.Report.System.OpenLetters(v.ctx, rowsShown)
	p.OpenLetters, errs[4] = c.Report.System.OpenDeadLetters(v.ctx)
	p.Actions, errs[5] = c.Report.Campaigns.Actions(v.ctx, "", rowsShown)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	return v.show(http.StatusOK, "overview", p)
}

// whyStopped says why nothing at all is being sent, or is empty.
func (c *Console) whyStopped(v *visit) (string, error) {
	if err := c.Ledger.CheckDeployment(v.ctx); errors.Is(err, ledger.ErrOtherDeployment) {
		return err.Error(), nil
	} else if err != nil {
		return "", err
	}
	installation, err := c.Ledger.Installation(v.ctx)
	if at := installation.LastTick; at != nil && v.Now.Sub(*at) > tickIsLateAfter {
		return "the last tick was " + from(v.Now, *at) + ". Is drumbeat serve or the scheduler running?", err
	}
	return "", err
}
