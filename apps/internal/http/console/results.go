package console

import (
	"fmt"
	"math"
	"net/http"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/experiment"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
)

var resultRoutes = []route{
	get("results", access.Browse, onCampaign((*Console).results)),
}

const (
	trendShown = 30
	// A drawing is stretched to its box, so this is only its unit.
	plotWidth = 1000
)

type resultsPage struct {
	Name string
	// Experiment is that of the run Latest, or nil.
	Experiment *experimentView
	Latest     int64
	Funnel     []stage
	Runs       paged[report.RunStatus]
	Trends     []trend
}

func (c *Console) results(v *visit, campaign report.Campaign) (err error) {
	p := resultsPage{Name: campaign.Definition.Campaign}
	if p.Runs, err = c.findRuns(v, report.RunSearch{Campaign: p.Name, State: report.Mailed}, trendShown); err != nil {
		return err
	}
	if len(p.Runs.Rows) > 0 {
		p.Latest, p.Trends = p.Runs.Rows[0].RunID, trends(p.Runs.Rows)
		if p.Experiment, err = c.experiment(v, p.Latest); err != nil {
			return err
		}
	}
	stages, err := c.Report.Sequences.Of(v.ctx, p.Name)
	if err != nil {
		return err
	}
	p.Funnel = funnel(stages)
	return v.show(http.StatusOK, "results", p)
}

type experimentView struct {
	*report.Experiment
	Tables []measureTable
	// Outlook is how the test would end if it were judged now, or empty.
	Outlook string
}

type measureTable struct {
	Verb    string
	Rows    []groupRow
	HasLift bool
}

// groupRow has a group's rate, and the places of that and of its interval's ends in a drawing.
type groupRow struct {
	experiment.Group
	Did           int64
	Rate          experiment.Estimate
	Lift          *experiment.Estimate
	Low, At, High int
}

// experiment is nil for a run that is none.
func (c *Console) experiment(v *visit, runID int64) (*experimentView, error) {
	e, err := c.Report.Experiments.Of(v.ctx, runID)
	if e == nil || err != nil {
		return nil, err
	}
	view := &experimentView{Experiment: e}
	for _, m := range e.Measures {
		view.Tables = append(view.Tables, tableOf(e.Groups, m))
	}
	if e.Verdict == "" && len(e.Variants()) > 1 {
		if choice, counted := e.Choose(e.Measures[0]); counted {
			view.Outlook = choice.Why
		}
	}
	return view, nil
}

// tableOf draws all the rates on one scale, which starts at zero.
func tableOf(groups experiment.Groups, m experiment.Measure) measureTable {
	table, shown := measureTable{Verb: m.Verb()}, groups
	if m != experiment.ByGoal {
		shown = groups.Variants() // the holdout has nothing to open
	}
	var top float64
	for _, g := range shown {
		if g.Reached > 0 {
			top = max(top, g.Rate(m).High)
		}
	}
	place := func(share float64) int { return int(math.Round(share / top * plotWidth)) }
	for _, g := range shown {
		row := groupRow{Group: g, Did: g.Count(m), Rate: g.Rate(m)}
		if g.Reached > 0 {
			row.Low, row.At, row.High = place(row.Rate.Low), place(row.Rate.Value), place(row.Rate.High)
		}
		if m == experiment.ByGoal {
			row.Lift = groups.Lift(g)
		}
		table.Rows, table.HasLift = append(table.Rows, row), table.HasLift || row.Lift != nil
	}
	return table
}

// stage is a campaign of a sequence, with the widths of those whom it has sent to and of those who are still to come.
type stage struct {
	report.Stage
	When string
	// Before is how many the campaign that it follows has sent to.
	Before                 int64
	SentWidth, ToComeWidth int64
}

func (s stage) ToCome() int64 { return s.Waiting + s.Pending }

func funnel(stages []report.Stage) (all []stage) {
	widest, sent := int64(1), map[string]int64{}
	for _, s := range stages {
		widest, sent[s.Campaign] = max(widest, s.Sent+s.Waiting+s.Pending), s.Sent
	}
	for _, s := range stages {
		all = append(all, stage{s, operate.DescribeStage(s), sent[s.Follows], s.Sent * plotWidth / widest, (s.Waiting + s.Pending) * plotWidth / widest})
	}
	return all
}

// trend is one figure of each run, oldest first.
type trend struct {
	Name, Latest, Highest string
	Bars                  []trendBar
	Width                 int
}

type trendBar struct {
	Run       report.RunStatus
	Text      string
	X         int
	Y, Height float64
}

// trends leaves out a rate that is zero throughout, as when it is not tracked. It takes the newest run first.
func trends(runs []report.RunStatus) (all []trend) {
	if len(runs) < 2 {
		return nil
	}
	for i, figure := range []struct {
		name string
		of   func(report.RunStatus) int64
	}{
		{"Sent", func(r report.RunStatus) int64 { return r.Sent }},
		{"Opened", func(r report.RunStatus) int64 { return r.Opened }},
		{"Clicked", func(r report.RunStatus) int64 { return r.Clicked }},
		{"Unsubscribed", func(r report.RunStatus) int64 { return r.Unsubscribed }},
		{"Bounced", func(r report.RunStatus) int64 { return r.Bounced }},
		{"Complained", func(r report.RunStatus) int64 { return r.Complained }},
	} {
		t, top := trend{Name: figure.name, Width: len(runs) * barStep}, 0.0
		for _, run := range slices.Backward(runs) {
			b := trendBar{Run: run, X: len(t.Bars)*barStep + 1, Height: float64(run.Sent), Text: words.Number(run.Sent)}
			if i > 0 {
				b.Height, b.Text = float64(figure.of(run))/float64(max(run.Sent, 1)), percent(figure.of(run), run.Sent, 2)
			}
			if b.Height > top {
				top, t.Highest = b.Height, b.Text
			}
			t.Bars, t.Latest = append(t.Bars, b), b.Text
		}
		if top == 0 {
			continue
		}
		for j := range t.Bars {
			b := &t.Bars[j]
			b.Height = math.Ceil(b.Height / top * chartHeight)
			b.Y = chartHeight - b.Height
		}
		all = append(all, t)
	}
	return all
}

// share writes a part of one as a percentage, and points a difference of two.
func share(of float64) string { return fmt.Sprintf("%.2f", 100*of) }

func points(of float64) string { return fmt.Sprintf("%+.2f", 100*of) }

func (c *Console) chooseWinner(v *visit, run ledger.Run) error {
	_, err := c.agreed(v).ChooseWinner(v.ctx, run, v.Get("variant"), v.Get("terms"), v.number("people"), v.number("revision"))
	return c.steered(v, run, "chosen", err)
}
