package console

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

type whyPage struct {
	found
	Name string
	// Campaign is nil if none has the name now. Choices then has those that match it, unless one that was deleted had it.
	Campaign *report.Campaign
	Choices  paged[report.CampaignRow]
	Runs     paged[runAnswer]
	// Prospects is nil if the campaign has Expired, or NoProspect says why.
	Prospects  []prospect
	Expired    bool
	NoProspect string
	// PartlyChecked means that this process may lack settings that the senders have.
	PartlyChecked bool
}

// LastHad is their event in the latest run that had them, unless that run is on this page.
func (p whyPage) LastHad() *report.PersonEvent {
	i := slices.IndexFunc(p.Events, func(e report.PersonEvent) bool { return e.Campaign == p.Name })
	if i < 0 || slices.ContainsFunc(p.Runs.Rows, func(r runAnswer) bool { return r.RunID == p.Events[i].RunID }) {
		return nil
	}
	return &p.Events[i]
}

// runAnswer is what one run did with a person. It has no events if it did not have them.
type runAnswer struct {
	report.RunStatus
	Events []report.PersonEvent
	Pruned bool
}

type prospect struct {
	operate.Contact
	operate.Prospect
	// Coming is nil unless they are pending in one of its runs, or it is a step that waits for them.
	Coming *report.Coming
}

// why answers "why did they not get this one?": from the ledger for each run, and from the screening for a run that started now.
func (c *Console) why(v *visit) (err error) {
	if v.Get("q") == "" {
		return v.goTo("person")
	}
	p := whyPage{Name: postgres.Storable(v.form.Get("name")), PartlyChecked: c.NoTestSends != nil}
	if campaign, err := c.Report.Campaigns.Find(v.ctx, p.Name); err == nil {
		expires := campaign.Schedule.ExpiresAt
		p.Campaign, p.Expired = &campaign, expires != nil && !expires.After(v.Now)
	} else if !errors.Is(err, ledger.ErrNotFound) {
		return err
	}
	var runs paged[report.RunStatus]
	if p.Name != "" {
		if runs, err = c.findRuns(v, report.RunSearch{Campaign: p.Name}, fewShown); err != nil {
			return err
		}
	}
	if p.Campaign == nil && len(runs.Rows) == 0 {
		if p.Choices, err = c.findCampaigns(v, report.CampaignSearch{Text: v.Get("name")}, rowsShown); err != nil {
			return err
		}
		return v.show(http.StatusOK, "which", p)
	}
	if p.found, err = c.lookUp(v, v.Get("q")); err != nil {
		return err
	}
	if err := c.answerForRuns(v, &p, runs); err != nil {
		return err
	}
	if p.Campaign != nil && !p.Expired && p.Incomplete == "" {
		if p.Prospects, err = c.prospects(v, *p.Campaign, p.found); err != nil {
			p.NoProspect = c.whyUnread(v, err)
		}
	}
	return v.show(http.StatusOK, "why", p)
}

func (c *Console) answerForRuns(v *visit, p *whyPage, runs paged[report.RunStatus]) error {
	p.Runs.place = runs.place
	for _, run := range runs.Rows {
		answer := runAnswer{RunStatus: run, Events: slices.DeleteFunc(slices.Clone(p.Events), func(e report.PersonEvent) bool { return e.RunID != run.RunID })}
		err := c.Report.Runs.RequireIDs(v.ctx, ledger.Run{ID: run.RunID})
		if postgres.Failed(err) {
			return err
		}
		answer.Pruned = err != nil
		p.Runs.Rows = append(p.Runs.Rows, answer)
	}
	return nil
}

func (c *Console) prospects(v *visit, campaign report.Campaign, f found) (all []prospect, err error) {
	err = c.readContacts(v.ctx, true, func(ctx context.Context) error {
		for _, contact := range f.Contacts {
			p, err := c.support().Prospect(ctx, campaign.Definition, contact.UserID)
			if err != nil {
				return err
			}
			all = append(all, prospect{Contact: contact, Prospect: p})
			if i := slices.IndexFunc(f.Coming, func(c report.Coming) bool {
				return c.UserID == contact.UserID && c.Campaign == campaign.Definition.Campaign
			}); i >= 0 {
				all[len(all)-1].Coming = &f.Coming[i]
			}
		}
		return nil
	})
	return all, err
}
