package console

import (
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// standing is what is wrong with a run, and what can be done to it. Its page, and each that asks before an action, go by it.
type standing struct {
	Run ledger.Run
	report.RunStatus
	report.RunFacts
	operate.Loose
	Letters report.Letters
	// Experiment is nil for a run that is none.
	Experiment *experimentView
	// Obstacle is why it can send nothing more for now, or empty.
	Obstacle string
	// Changed means that an action was refused, since it would have done more than its page said.
	Changed bool
}

func (c *Console) onCall() operate.OnCall { return operate.OnCall{Operator: c.Operator} }

// onStanding gives a route the standing of the run that the request names.
func onStanding(do func(*Console, *visit, standing) error) handler {
	return onRun(func(c *Console, v *visit, run ledger.Run) error {
		s, err := c.standing(v, run)
		if err != nil {
			return err
		}
		return do(c, v, s)
	})
}

func (c *Console) standing(v *visit, run ledger.Run) (s standing, err error) {
	s.Run = run
	err = readTogether(
		into(&s.RunStatus, func() (report.RunStatus, error) { return c.Report.Runs.Status(v.ctx, run.ID) }),
		into(&s.Experiment, func() (*experimentView, error) { return c.experiment(v, run.ID) }),
		into(&s.Loose, func() (operate.Loose, error) { return c.onCall().Loose(v.ctx, run.ID) }),
		into(&s.RunFacts, func() (report.RunFacts, error) { return c.Report.Runs.Facts(v.ctx, run.ID) }),
		into(&s.Letters, func() (report.Letters, error) { return c.Report.System.LettersOf(v.ctx, run.ID) }))
	if err != nil {
		return s, err
	}
	if err := c.Ledger.Obstacle(v.ctx, run); postgres.Failed(err) {
		return s, err
	} else if err != nil {
		s.Obstacle = err.Error()
	}
	return s, nil
}

func going(r report.RunStatus) bool {
	return r.State == ledger.RunSending || r.State == ledger.RunExtracting
}

func (s standing) CanPause() bool { return going(s.RunStatus) }

func (s standing) CanCancel() bool { return s.CanPause() || s.State == ledger.RunPaused }

func (s standing) CanResume() bool { return s.State == ledger.RunPaused && s.Obstacle == "" }

func (s standing) AwaitsApproval() bool { return s.Pauses.Has(ledger.CauseApproval) }

func (s standing) CanRedrive() bool { return s.Failed > 0 && s.Obstacle == "" }

// CanSettle reports whether the unknown can be looked for again, or sent to. Neither makes sense during a search.
func (s standing) CanSettle() bool { return s.Unknown > 0 && s.Sought == 0 && s.Obstacle == "" }

func (s standing) CanChoose() bool {
	return s.Experiment != nil && s.Experiment.Undecided && s.State != ledger.RunExtracting
}

// StaysPaused reports whether it has a pause that the choice of a winner would not lift, or would leave to a person since the audience was edited.
func (s standing) StaysPaused() bool {
	return s.LacksWinner() && s.OtherAudience || slices.ContainsFunc(s.Pauses, func(p ledger.Pause) bool { return p.Cause != ledger.CauseNoWinner })
}

func (s standing) LacksWinner() bool { return s.Pauses.Has(ledger.CauseNoWinner) }

// Unsought is the unknown for whom the search has ended.
func (s standing) Unsought() int64 { return s.Unknown - s.Sought }

// NotInCall is the pending whom a pause or a cancel would stop.
func (s standing) NotInCall() int64 { return max(s.Pending-s.InCall, 0) }

// FailedOrUnknown is whom a redrive with the unknown reaches.
func (s standing) FailedOrUnknown() int64 { return s.Failed + s.Unknown }

// Advice says what to do about a cause of a pause, before a resume.
func (standing) Advice(cause ledger.Cause) string { return advice[cause] }

var advice = map[ledger.Cause]string{
	ledger.CauseFault:         "Mend the campaign first, or it will pause again.",
	ledger.CauseNoSender:      "Set the channel up first, or it will pause again.",
	ledger.CauseNoCrawler:     "Apply the current Terraform module first, or it will pause again.",
	ledger.CauseBrake:         "Read the codes under “After sending”, and mend the cause first. A resume accepts the figures so far.",
	ledger.CauseCanary:        "Look at what became of the canary first. A resume sends to all the rest.",
	ledger.CauseApproval:      "Read the pages of its digest first.",
	ledger.CauseBrokenLinks:   "Mend the links first. A resume checks them again.",
	ledger.CauseRestore:       "If Drumbeat was only stopped, a resume is safe. If the database was restored, it sends second copies.",
	ledger.CauseDisabled:      "This cause ends by itself when the campaign is enabled.",
	ledger.CauseNoWinner:      "Choose a winner yourself. A resume counts again, and sends the first variant if there is still none.",
	ledger.CauseRecreated:     "If the deletion was meant to stop it, cancel it. A resume sends the new content to those who are still pending.",
	ledger.CauseOtherAudience: "To use the new audience, cancel this run and start another.",
}
