package console

import (
	"fmt"
	"net/http"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
)

const listShown = 40

type option struct{ Value, Label string }

var runStates = []option{
	{report.Unfinished, "In progress"}, {report.Troubled, "Failed, missed or unknown"}, {"paused", "Paused"}, {"done", "Ran to its end"}, {"cancelled", "Cancelled"},
}

func (c *Console) runs(v *visit) (err error) {
	search := report.RunSearch{Text: v.Get("q"), Channel: v.Get("channel"), State: v.Get("state")}
	if search.From, err = v.midnight("from", 0); err != nil {
		return err
	}
	if search.Before, err = v.midnight("to", 1); err != nil {
		return err
	}
	found, err := c.findRuns(v, search, listShown)
	if err != nil {
		return err
	}
	return v.show(http.StatusOK, "runs", map[string]any{"Found": found, "States": runStates, "Narrowed": search != report.RunSearch{}})
}

func (c *Console) findRuns(v *visit, search report.RunSearch, size int) (paged[report.RunStatus], error) {
	return readPage(v, "runs", size, func(offset, limit int) ([]report.RunStatus, error) {
		return c.Report.Runs.Search(v.ctx, search, offset, limit)
	})
}

// midnight is the reader's, so many days after the day in a field. It is nil if the field is empty.
func (v *visit) midnight(field string, daysLater int) (*time.Time, error) {
	if v.Get(field) == "" {
		return nil, nil
	}
	day, err := time.ParseInLocation(time.DateOnly, v.Get(field), v.zone())
	if err != nil {
		return nil, limits.Refusal{Status: http.StatusBadRequest, Why: fmt.Sprintf("%.40q is not a day; write one as 2027-03-01", v.Get(field))}
	}
	return new(day.AddDate(0, 0, daysLater)), nil
}

func (c *Console) campaigns(v *visit) error {
	search := report.CampaignSearch{Text: v.Get("q"), Channel: v.Get("channel"), State: v.Get("state")}
	found, err := c.findCampaigns(v, search, listShown)
	if err != nil {
		return err
	}
	return v.show(http.StatusOK, "campaigns", map[string]any{"Found": found, "States": report.CampaignStates, "Narrowed": search != report.CampaignSearch{}})
}

func (c *Console) findCampaigns(v *visit, search report.CampaignSearch, size int) (paged[report.CampaignRow], error) {
	return readPage(v, "campaigns", size, func(offset, limit int) ([]report.CampaignRow, error) {
		return c.Report.Campaigns.Search(v.ctx, search, offset, limit)
	})
}

// actions is what was done in the console to one campaign or, when campaign is empty, to anything.
func (c *Console) actions(v *visit, campaign string) (paged[report.Action], error) {
	return readPage(v, "actions", rowsShown, func(offset, limit int) ([]report.Action, error) {
		return c.Report.Campaigns.Actions(v.ctx, campaign, offset, limit)
	})
}
