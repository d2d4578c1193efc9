package ledger

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// BrakeEvents is the fewest bounces, or complaints, that can stop a run.
const BrakeEvents = 5

// GuardReputation pauses the runs that are harming the sender's reputation, and then moves canaries on.
func (l Runs) GuardReputation(ctx context.Context) error {
	if err := l.brake(ctx); err != nil {
		return fmt.Errorf("check the rates of bounces and complaints: %w", err)
	}
	if err := l.followCanaries(ctx); err != nil {
		return fmt.Errorf("follow canaries: %w", err)
	}
	return nil
}

// rates is a run's bounces and complaints, in all and since a person last accepted them.
type rates struct {
	Run
	Sent, Bounced, Complained          int64
	NewSent, NewBounced, NewComplained int64
	BounceLimit, ComplaintLimit        float64
}

// A run that is braked and yet sending has been resumed, which accepts its figures so far.
const acceptSQL = `
	UPDATE drumbeat.runs r SET braked = false, (accepted_sent, accepted_bounced, accepted_complained) =
		(SELECT t.sent + t.unknown, d.bounced, d.complained FROM drumbeat.tally(r.id) t, drumbeat.run_delivery d WHERE d.run_id = r.id)
	WHERE finished_at IS NULL AND state = 'sending' AND braked`

// The batches are summed only for a run that has enough events.
const ratesSQL = `
	WITH suspect AS MATERIALIZED (
		SELECT r.id, r.campaign, r.lane, r.accepted_sent, d.bounced, d.complained, c.max_bounce_percent, c.max_complaint_percent,
			d.bounced - r.accepted_bounced AS new_bounced, d.complained - r.accepted_complained AS new_complained
		FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id JOIN drumbeat.run_delivery d ON d.run_id = r.id
		WHERE r.finished_at IS NULL AND r.state = 'sending' AND NOT r.braked
			AND greatest(d.bounced - r.accepted_bounced, d.complained - r.accepted_complained) >= $1)
	SELECT id, campaign, lane, t.sent + t.unknown, bounced, complained, t.sent + t.unknown - accepted_sent, new_bounced, new_complained,
		max_bounce_percent, max_complaint_percent
	FROM suspect, drumbeat.tally(id) t WHERE t.pending > 0`

func (l Runs) brake(ctx context.Context) error {
	if _, err := l.pool.Exec(ctx, acceptSQL); err != nil {
		return err
	}
	runs, err := postgres.Collect[rates](l.pool.Query(ctx, ratesSQL, BrakeEvents))
	for i := 0; err == nil && i < len(runs); i++ {
		if r := runs[i]; r.limitPassed() != "" {
			err = l.lanes().withLane(ctx, r.Lane, func(tx pgx.Tx, _ Lane) error {
				return l.pause(ctx, tx, r.Run, Pause{CauseBrake, r.String()}, r.notice().Braked(r.String()))
			})
		}
	}
	return err
}

// limitPassed names the column whose limit the run is over, or is empty.
func (r rates) limitPassed() string {
	over := func(events, newEvents int64, limit float64) bool {
		return newEvents >= BrakeEvents && percent(events, r.Sent) > limit && percent(newEvents, r.NewSent) > limit
	}
	switch {
	case over(r.Complained, r.NewComplained, r.ComplaintLimit):
		return "max_complaint_percent"
	case over(r.Bounced, r.NewBounced, r.BounceLimit):
		return "max_bounce_percent"
	}
	return ""
}

// percent is at most 100, though an event can come before its call's answer has been recorded.
func percent(events, sent int64) float64 {
	return 100 * float64(events) / float64(max(sent, events, 1))
}

func (r rates) String() string {
	return fmt.Sprintf("it has passed its %s. Of %s sent, %s bounced (%.2f%%; the limit is %g%%) and %s complained (%.2f%%; the limit is %g%%)",
		r.limitPassed(), words.Number(r.Sent), words.Number(r.Bounced), percent(r.Bounced, r.Sent), r.BounceLimit,
		words.Number(r.Complained), percent(r.Complained, r.Sent), r.ComplaintLimit)
}
