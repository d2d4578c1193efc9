package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
)

const (
	barWidth       = 30
	upcomingShown  = 10
	reasonsShown   = 20
	stepsAtEachEnd = 10
)

// statusPage is what status shows a person.
type statusPage struct {
	operate.Status
	troubles operate.LaneTroubles
	now      time.Time
	sequence []report.Stage
	// whole leaves out no reason and no step.
	whole bool

	// These are of one campaign's current run.
	current    ledger.Run
	reasons    []tally.Reason
	accounts   []report.AccountShare
	steps      []report.Step
	codes      tally.Codes
	experiment *report.Experiment
}

func (p *statusPage) readCurrent(ctx context.Context, r report.Report, campaign string) (err error) {
	runs := r.Runs
	if p.current.ID == 0 {
		if p.current, err = runs.Current(ctx, campaign); err != nil {
			return err
		}
	}
	if p.reasons, err = runs.Reasons(ctx, p.current.ID); err != nil {
		return err
	}
	if p.codes, err = runs.Codes(ctx, p.current.ID); err != nil {
		return err
	}
	if p.accounts, err = runs.Accounts(ctx, p.current.ID); err != nil {
		return err
	}
	if p.experiment, err = r.Experiments.Of(ctx, p.current.ID); err != nil {
		return err
	}
	p.steps, err = runs.Timeline(ctx, p.current.ID)
	return err
}

func (p statusPage) String() string {
	sections := []string{
		sequenceTable(p.sequence), p.runTable(), p.deliveryTable(), p.progress(), experimentTables(p.experiment, p.current.ID),
		p.reasonTable(), p.accountTable(), p.codeTable(), p.timeline(), p.upcomingTable(), p.laneTable(),
	}
	if p.OpenDeadLetters > 0 {
		sections = append(sections, fmt.Sprintf("Open dead letters: %s. Use drumbeat redrive to send again, or drumbeat resolve to close them.", words.Number(p.OpenDeadLetters)))
	}
	if p.Stopped != nil {
		sections = append(sections, "Warning: "+p.Stopped.Error())
	}
	return cmp.Or(paragraphs(sections...), "There are no campaigns yet. Insert a row into drumbeat.campaigns.")
}

func (p statusPage) runTable() string {
	if len(p.Runs) == 0 {
		return ""
	}
	rows := [][]string{{"RUN", "CAMPAIGN", "STATE", "AUDIENCE", "SENT", "SKIPPED", "FAILED", "UNKNOWN", "PENDING", "SCHEDULED FOR"}}
	for _, r := range p.Runs {
		row := []string{fmt.Sprint(r.RunID), r.Campaign, string(r.State), words.Number(r.Audience)}
		for _, count := range operate.Counts(r) {
			row = append(row, words.Number(count.People))
		}
		rows = append(rows, append(row, localTime(&r.ScheduledFor)))
	}
	return table("rllrrrrrrl", rows)
}

// deliveryTable has the runs that have had a delivery event.
func (p statusPage) deliveryTable() string {
	rows := [][]string{{"RUN", "DELIVERED", "BOUNCED", "UNDELIVERED", "COMPLAINED", "UNSUBSCRIBED", "OPENED", "CLICKED"}}
	for _, r := range p.Runs {
		if r.Delivery == (tally.Delivery{}) {
			continue
		}
		row := []string{fmt.Sprint(r.RunID)}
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
	for _, r := range p.Runs {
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
	case r.State == ledger.RunSending && r.Pending > 0:
		return "  no ETA"
	case r.State == ledger.RunSending && r.Unknown > 0:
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
	return section(fmt.Sprint("Outcomes of run ", p.current.ID), "rll", rows)
}

func (p statusPage) codeTable() string {
	var rows [][]string
	for _, c := range p.codes {
		rows = append(rows, []string{words.Number(c.People), c.Name(), c.Meaning()})
	}
	return section(fmt.Sprint("Commonest codes of the undelivered in run ", p.current.ID), "rll", rows)
}

func (p statusPage) accountTable() string {
	var rows [][]string
	for _, share := range p.accounts {
		rows = append(rows, []string{words.Number(share.Sent), "sent", share.Account})
	}
	return section(fmt.Sprint("Accounts of run ", p.current.ID), "rll", rows)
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
	if hidden := len(rows) - 2*stepsAtEachEnd; hidden > 1 && !p.whole {
		rows = slices.Replace(rows, stepsAtEachEnd, stepsAtEachEnd+hidden,
			[]string{"…", "", "", fmt.Sprintf("%d more; for all: drumbeat status --run %d", hidden, p.current.ID)})
	}
	return section(fmt.Sprint("Timeline of run ", p.current.ID), "llrl", rows)
}

func (p statusPage) laneTable() string {
	var rows [][]string
	for _, trouble := range slices.Concat(words.FirstFew(p.troubles.Stalls, reasonsShown), p.troubles.Limits) {
		rows = append(rows, []string{trouble})
	}
	return section("Lanes", "l", rows)
}

func (p statusPage) upcomingTable() string {
	var rows [][]string
	for _, u := range p.Upcoming {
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
	return section("To come", "ll", rows)
}
