package ledger

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// BrakeEvents is the fewest bounces, or complaints, that can stop a run.
const BrakeEvents = 5

// Watch pauses the runs that are harming the sender's reputation, and then moves canaries on.
func (l *Ledger) Watch(ctx context.Context) error {
	if err := l.brake(ctx); err != nil {
		return fmt.Errorf("check the rates of bounces and complaints: %w", err)
	}
	if err := l.followCanaries(ctx); err != nil {
		return fmt.Errorf("follow canaries: %w", err)
	}
	return nil
}

// harm is a run's figures, in all and since a person last accepted them.
type harm struct {
	Run
	Sent, Bounced, Complained          int64
	NewSent, NewBounced, NewComplained int64
	BounceLimit, ComplaintLimit        float64
}

// A run that the brake paused and that is sending has been resumed.
const acceptSQL = `
	UPDATE drumbeat.runs r SET braked = false, (accepted_sent, accepted_bounced, accepted_complained) =
		(SELECT t.sent + t.unknown, d.bounced, d.complained FROM drumbeat.tally(r.id) t, drumbeat.run_delivery d WHERE d.run_id = r.id)
	WHERE finished_at IS NULL AND state = 'sending' AND braked`

// The batches are summed only for a run that has enough events.
const harmSQL = `
	WITH suspect AS MATERIALIZED (
		SELECT r.id, r.campaign, r.lane, r.accepted_sent, d.bounced, d.complained, c.max_bounce_percent, c.max_complaint_percent,
			d.bounced - r.accepted_bounced AS new_bounced, d.complained - r.accepted_complained AS new_complained
		FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id JOIN drumbeat.run_delivery d ON d.run_id = r.id
		WHERE r.finished_at IS NULL AND r.state = 'sending' AND NOT r.braked
			AND greatest(d.bounced - r.accepted_bounced, d.complained - r.accepted_complained) >= $1)
	SELECT id, campaign, lane, t.sent + t.unknown, bounced, complained, t.sent + t.unknown - accepted_sent, new_bounced, new_complained,
		max_bounce_percent, max_complaint_percent
	FROM suspect, drumbeat.tally(id) t WHERE t.pending > 0`

func (l *Ledger) brake(ctx context.Context) error {
	if _, err := l.Pool.Exec(ctx, acceptSQL); err != nil {
		return err
	}
	suspects, err := collect[harm](l.Pool.Query(ctx, harmSQL, BrakeEvents))
	for i := 0; err == nil && i < len(suspects); i++ {
		if h := suspects[i]; h.limitPassed() != "" {
			err = l.inLane(ctx, h.Lane, func(tx pgx.Tx, _ Lane) error {
				return l.pauseForPerson(ctx, tx, h.Run, `braked = true`, h.String(), brakeNotice(h))
			})
		}
	}
	return err
}

// limitPassed names the column whose limit the run is over, or is empty.
func (h harm) limitPassed() string {
	over := func(events, newEvents int64, limit float64) bool {
		return newEvents >= BrakeEvents && percent(events, h.Sent) > limit && percent(newEvents, h.NewSent) > limit
	}
	switch {
	case over(h.Complained, h.NewComplained, h.ComplaintLimit):
		return "max_complaint_percent"
	case over(h.Bounced, h.NewBounced, h.BounceLimit):
		return "max_bounce_percent"
	}
	return ""
}

// percent is at most 100, though an event can come before its call's answer has been recorded.
func percent(events, sent int64) float64 {
	return 100 * float64(events) / float64(max(sent, events, 1))
}

func (h harm) String() string {
	return fmt.Sprintf("it has passed its %s. Of %s sent, %s bounced (%.2f%%; the limit is %g%%) and %s complained (%.2f%%; the limit is %g%%)",
		h.limitPassed(), Number(h.Sent), Number(h.Bounced), percent(h.Bounced, h.Sent), h.BounceLimit,
		Number(h.Complained), percent(h.Complained, h.Sent), h.ComplaintLimit)
}

// pauseForPerson stops a run, makes an assignment that says why, and tells Slack.
func (l *Ledger) pauseForPerson(ctx context.Context, tx pgx.Tx, run Run, assignment, why, notice string) error {
	tag, err := tx.Exec(ctx, `UPDATE drumbeat.runs SET state = 'paused', detail = $2, `+assignment+` WHERE id = $1 AND state IN ('extracting', 'sending')`,
		run.ID, why)
	if err != nil || tag.RowsAffected() == 0 {
		return err
	}
	return l.tellOfPause(ctx, tx, run, why, notice)
}
