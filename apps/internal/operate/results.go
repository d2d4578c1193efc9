package operate

import (
	"context"
	"errors"
	"io"
	"strconv"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/sheet"
)

// WriteResults is WriteOutcomes with each person's variant, and what they then did. converted is empty for a run that has no goal.
func (o *Operator) WriteResults(ctx context.Context, w io.Writer, run ledger.Run, outcome string) error {
	if err := o.Report.Runs.RequireIDs(ctx, run); err != nil {
		return err
	}
	pseudonyms, err := o.Consent.Pseudonyms(ctx)
	if err != nil {
		return err
	}
	conversions, err := o.Ledger.Experiments.Conversions(ctx, run.ID)
	if conversions != nil {
		err = o.Audience.Conversions(ctx, conversions.Goal, conversions.Add)
	}
	if err != nil {
		return err
	}
	out := sheet.NewWriter(w)
	if err := out.Write("user_id", "outcome", "reason", "at", "variant", "delivered", "opened", "clicked", "converted"); err != nil {
		return err
	}
	err = o.Report.Experiments.EachPart(ctx, run.ID, outcome, func(part report.BatchPart) (err error) {
		engagements := make([]ledger.Engagement, len(part.UserIDs))
		if part.Outcome != string(ledger.Skipped) {
			engagements, err = o.Ledger.Engagements(ctx, run.ID, pseudonyms, part.UserIDs)
		}
		at := csvTime(part.At)
		for i := 0; i < len(part.UserIDs) && err == nil; i++ {
			e, converted := engagements[i], ""
			if conversions != nil {
				converted = strconv.FormatBool(conversions.Has(part.BatchID, i))
			}
			err = out.Write(part.UserIDs[i], part.Outcome, part.Reasons[i%len(part.Reasons)], at, part.Variant,
				strconv.FormatBool(e.Delivered), strconv.FormatBool(e.Opened), strconv.FormatBool(e.Clicked), converted)
		}
		return err
	})
	return errors.Join(err, out.Flush())
}
