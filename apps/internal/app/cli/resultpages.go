package cli

import (
	"fmt"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/experiment"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
)

// sequenceTable is empty for a campaign that is in none.
func sequenceTable(stages []report.Stage) string {
	if len(stages) == 0 {
		return ""
	}
	rows := [][]string{{"CAMPAIGN", "CHANNEL", "WHEN", "WAITING", "NEXT DUE", "RUNS", "PENDING", "SENT", "SKIPPED", "FAILED", "UNKNOWN"}}
	for _, s := range stages {
		row := []string{strings.Repeat("  ", s.Depth) + s.Campaign, s.Channel, operate.DescribeStage(s), words.Number(s.Waiting), localTime(s.NextAt)}
		for _, n := range []int64{s.Runs, s.Pending, s.Sent, s.Skipped, s.Failed, s.Unknown} {
			row = append(row, words.Number(n))
		}
		rows = append(rows, row)
	}
	return section("Sequence", "lllrlrrrrrr", rows)
}

// experimentTables has one for each thing that is counted. It is empty for a run that is no experiment.
func experimentTables(e *report.Experiment, runID int64) string {
	if e == nil {
		return ""
	}
	of := fmt.Sprint("run ", runID)
	if e.Runs > 1 {
		of = words.Counted(e.Runs, "run")
	}
	var sections []string
	for _, m := range e.Measures {
		sections = append(sections, section(fmt.Sprintf("Who %s in %s", m.Verb(), of), "lrrrlll", measureRows(e.Groups, m)))
	}
	notes := []string{"The brackets are 95% intervals: Wilson's for a rate, and Newcombe's for a lift."}
	if e.Verdict != "" {
		notes = append(notes, "The test has ended: "+words.Sentence(e.Verdict))
	} else if choice, counted := e.Choose(e.Measures[0]); counted && len(e.Variants()) > 1 {
		notes = append(notes, "If it were judged now: "+words.Sentence(choice.Why))
	}
	if e.GoalError != "" {
		notes = append(notes, "The conversions could not be counted: "+e.GoalError)
	} else if e.GoalReadAt != nil {
		notes = append(notes, "The conversions were counted at "+localTime(e.GoalReadAt)+".")
	}
	return paragraphs(append(sections, strings.Join(notes, "\n"))...)
}

func measureRows(groups experiment.Groups, m experiment.Measure) [][]string {
	rows := [][]string{{"VARIANT", "PEOPLE", "REACHED", strings.ToUpper(m.Verb()), "RATE", "", ""}}
	for _, g := range groups {
		row := []string{g.Name, words.Number(g.People), words.Number(g.Reached), words.Number(g.Count(m)), g.Rate(m).Percent(), "", ""}
		if lift := groups.Lift(g); lift != nil && m == experiment.ByGoal {
			rows[0][5], row[5] = "LIFT OVER THE HOLDOUT", lift.Points()
		}
		if g.Winner {
			row[6] = "winner"
		}
		if !g.IsHoldout() || m == experiment.ByGoal {
			rows = append(rows, row)
		}
	}
	return rows
}
