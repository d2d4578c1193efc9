package operate

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/sheet"
)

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
		at := ""
		if row.At != nil {
			at = row.At.UTC().Format(time.RFC3339)
		}
		return out.Write(row.UserID, row.Outcome, row.Reason, at)
	})
	return errors.Join(err, out.Flush())
}
