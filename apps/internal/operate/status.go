package operate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/sheet"
)

// StatusQuery chooses what a Status has.
type StatusQuery struct {
	// Campaign is empty for all of them.
	Campaign string
	// RunID, if it is not 0, is the only run.
	RunID int64
	// Finished and Upcoming are how many finished runs, and starts to come, are read.
	Finished, Upcoming int
}

// Status is what is being sent, what is to come, and what is in the way.
type Status struct {
	// Runs has the newest first.
	Runs            []report.RunStatus
	Upcoming        []report.Upcoming
	OpenDeadLetters int64
	// Stopped is why this deployment sends nothing from the ledger, or nil.
	Stopped error
}

// LaneTroubles is what keeps lanes from their configured pace, as clauses.
type LaneTroubles struct {
	// Stalls need a person. Limits are the holds, and the paces that a person has set.
	Stalls, Limits []string
}

// LaneTroubles reads the ledger, and changes nothing.
func (o *Operator) LaneTroubles(ctx context.Context) (t LaneTroubles, err error) {
	if t.Stalls, err = o.Report.System.Stalls(ctx); err != nil {
		return t, err
	}
	lanes, err := o.Report.System.Lanes(ctx, nil)
	if err != nil {
		return t, err
	}
	for _, lane := range lanes {
		for _, hold := range lane.Holds(o.Clock.Now()) {
			t.Limits = append(t.Limits, fmt.Sprintf("%s is held: %s", hold.Subject(lane.Name), hold.Reason))
		}
	}
	paces, err := o.Ledger.Lanes.Paces(ctx)
	for _, p := range paces {
		if p.Slowed() {
			t.Limits = append(t.Limits, p.String())
		}
	}
	return t, err
}

// Status reads the ledger, and changes nothing.
func (o *Operator) Status(ctx context.Context, q StatusQuery) (s Status, err error) {
	if q.RunID != 0 {
		s.Runs = make([]report.RunStatus, 1)
		s.Runs[0], err = o.Report.Runs.Status(ctx, q.RunID)
	} else {
		s.Runs, err = o.Report.Runs.Statuses(ctx, q.Campaign, max(q.Finished, 0))
	}
	if err != nil {
		return s, err
	}
	s.Stopped = o.Ledger.CheckDeployment(ctx)
	if s.Stopped != nil && !errors.Is(s.Stopped, ledger.ErrOtherDeployment) {
		return s, s.Stopped
	}
	if s.Upcoming, err = o.Report.Campaigns.Upcoming(ctx, q.Campaign, q.Upcoming); err != nil {
		return s, err
	}
	s.OpenDeadLetters, err = o.Report.System.OpenDeadLetters(ctx)
	return s, err
}

// Counts returns how many of a run's people have each outcome, in the order of tally.Outcomes.
func Counts(s report.RunStatus) (all []tally.Reason) {
	for i, people := range []int64{s.Sent, s.Skipped, s.Failed, s.Unknown, s.Pending} {
		all = append(all, tally.Reason{Outcome: tally.Outcomes[i], People: people})
	}
	return all
}

// WriteOutcomes writes as CSV a run's people with one outcome or, when outcome is empty, all of them.
func (o *Operator) WriteOutcomes(ctx context.Context, w io.Writer, run ledger.Run, outcome string) error {
	if err := o.Report.Runs.RequireIDs(ctx, run); err != nil {
		return err
	}
	out := sheet.NewWriter(w)
	if err := out.Write("user_id", "outcome", "reason", "at"); err != nil {
		return err
	}
	err := o.Report.Runs.EachOutcome(ctx, run.ID, outcome, func(row report.Outcome) error {
		return out.Write(row.UserID, row.Outcome, row.Reason, csvTime(row.At))
	})
	return errors.Join(err, out.Flush())
}

func csvTime(at *time.Time) string {
	if at == nil {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}
