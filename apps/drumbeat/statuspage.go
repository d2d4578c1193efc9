package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
)

const (
	barWidth       = 30
	upcomingShown  = 10
	reasonsShown   = 20
	stepsAtEachEnd = 10
)

// statusPage is what status shows a person.
type statusPage struct {
	now         time.Time
	runs        []report.RunStatus
	upcoming    []report.Upcoming
	deadLetters int64
	// stopped is why this deployment sends nothing from the ledger.
	stopped error
	// whole leaves out no reason and no step.
	whole bool

	// These are of one campaign's current run.
	current ledger.Run
	reasons []tally.Reason
	steps   []report.Step
}

// read adds what goes beside the runs.
func (p *statusPage) read(ctx context.Context, a *app.App, campaign string) (err error) {
	if p.stopped = a.Ledger.CheckDeployment(ctx); p.stopped != nil && !errors.Is(p.stopped, ledger.ErrOtherDeployment) {
		return p.stopped
	}
	if p.upcoming, err = a.Report.Campaigns.Upcoming(ctx, campaign, upcomingShown); err != nil {
		return err
	}
	if p.deadLetters, err = a.Report.System.OpenDeadLetters(ctx); err != nil || campaign == "" || len(p.runs) == 0 {
		return err
	}
	if p.current.ID == 0 {
		if p.current, err = a.Report.Runs.Current(ctx, campaign); err != nil {
			return err
		}
	}
	if p.reasons, err = a.Report.Runs.Reasons(ctx, p.current.ID); err == nil {
		p.steps, err = a.Report.Runs.Timeline(ctx, p.current.ID)
	}
	return err
}

func (p statusPage) String() string {
	sections := []string{p.runTable(), p.deliveryTable(), p.progress(), p.reasonTable(), p.timeline(), p.upcomingTable()}
	if p.deadLetters > 0 {
		sections = append(sections, fmt.Sprintf("Open dead letters: %s. Use drumbeat redrive to send again, or drumbeat resolve to close them.", words.Number(p.deadLetters)))
	}
	if p.stopped != nil {
		sections = append(sections, "Warning: "+p.stopped.Error())
	}
	if sections = slices.DeleteFunc(sections, func(s string) bool { return s == "" }); len(sections) == 0 {
		return "There are no campaigns yet. Insert a row into drumbeat.campaigns."
	}
	return strings.Join(sections, "\n\n")
}

func (p statusPage) runTable() string {
	if len(p.runs) == 0 {
		return ""
	}
	rows := [][]string{{"RUN", "CAMPAIGN", "STATE", "AUDIENCE", "SENT", "SKIPPED", "FAILED", "UNKNOWN", "PENDING", "SCHEDULED FOR"}}
	for _, r := range p.runs {
		row := []string{strconv.FormatInt(r.RunID, 10), r.Campaign, string(r.State)}
		for _, n := range []int64{r.Audience, r.Sent, r.Skipped, r.Failed, r.Unknown, r.Pending} {
			row = append(row, words.Number(n))
		}
		rows = append(rows, append(row, localTime(&r.ScheduledFor)))
	}
	return table("rllrrrrrrl", rows)
}

// deliveryTable has the runs that a provider or a recipient has been heard from about.
func (p statusPage) deliveryTable() string {
	rows := [][]string{{"RUN", "DELIVERED", "BOUNCED", "UNDELIVERED", "COMPLAINED", "UNSUBSCRIBED", "OPENED", "CLICKED"}}
	for _, r := range p.runs {
		if r.Delivery == (tally.Delivery{}) {
			continue
		}
		row := []string{strconv.FormatInt(r.RunID, 10)}
		for _, n := range []int64{r.Delivered, r.Bounced, r.Undelivered, r.Complained, r.Unsubscribed, r.Opened, r.Clicked} {
			row = append(row, words.Number(n))
		}
		rows = append(rows, row)
	}
	if len(rows) == 1 {
		return ""
	}
	return table("rrrrrrrr", rows)
}

// progress has a bar for each unfinished run, and every run's detail.
func (p statusPage) progress() string {
	var lines []string
	for _, r := range p.runs {
		label := fmt.Sprintf("Run %d", r.RunID)
		if r.FinishedAt == nil && r.Audience > 0 {
			lines = append(lines, label+"  "+bar(r.Audience-r.Pending, r.Audience)+p.eta(r))
		}
		if r.Detail != nil {
			lines = append(lines, fmt.Sprintf("%s is %s: %s", label, r.State, *r.Detail))
		}
	}
	return strings.Join(lines, "\n")
}

// bar rounds down, so that 100% means all.
func bar(done, all int64) string {
	full := int(done * barWidth / all)
	return fmt.Sprintf("[%s%s] %5.1f%%", strings.Repeat("█", full), strings.Repeat("░", barWidth-full), float64(done*1000/all)/10)
}

func (p statusPage) eta(r report.RunStatus) string {
	switch {
	case r.ETA != nil:
		return fmt.Sprintf("  ETA %s (in %s)", localTime(r.ETA), max(r.ETA.Sub(p.now), 0).Round(time.Second))
	case r.State == ledger.RunSending && r.Pending == 0 && r.Unknown > 0:
		return "  looking for the unknown in the provider's log"
	}
	return ""
}

func (p statusPage) reasonTable() string {
	var rows [][]string
	for _, r := range p.reasons {
		if len(rows) == reasonsShown && !p.whole {
			break
		}
		rows = append(rows, []string{words.Number(r.People), r.Outcome, r.Reason})
	}
	if len(rows) == 0 {
		return ""
	}
	return fmt.Sprintf("Outcomes of run %d\n%s", p.current.ID, indent(table("rll", rows)))
}

func (p statusPage) timeline() string {
	var rows [][]string
	for _, step := range p.steps {
		took := ""
		if step.Ended.After(step.Began) {
			took = words.Elapsed(step.Ended.Sub(step.Began))
		}
		rows = append(rows, []string{localTime(&step.Began), step.Name, took, step.Detail})
	}
	if len(rows) == 0 {
		return ""
	}
	if hidden := len(rows) - 2*stepsAtEachEnd; hidden > 1 && !p.whole {
		rows = slices.Replace(rows, stepsAtEachEnd, stepsAtEachEnd+hidden,
			[]string{"…", "", "", fmt.Sprintf("%d more; for all: drumbeat status --run %d", hidden, p.current.ID)})
	}
	return fmt.Sprintf("Timeline of run %d\n%s", p.current.ID, indent(table("llrl", rows)))
}

func (p statusPage) upcomingTable() string {
	var rows [][]string
	for _, u := range p.upcoming {
		when := localTime(u.At)
		switch {
		case u.Draft:
			when = "a draft; to send it: drumbeat start " + words.Argument(u.Campaign)
		case !u.Enabled:
			when = "disabled"
		case u.At == nil:
			when = "to be scheduled at the next tick"
		case p.now.Sub(*u.At) > 2*time.Minute:
			when += ", which is past: is drumbeat serve or the scheduler running?"
		}
		rows = append(rows, []string{u.Campaign, when})
	}
	if len(rows) == 0 {
		return ""
	}
	return "To come\n" + indent(table("ll", rows))
}
