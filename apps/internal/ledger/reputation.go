package ledger

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
)

// BrakeEvents is the fewest bounces, complaints or undelivered messages that can stop a run.
const BrakeEvents = 5

// GuardReputation pauses the runs that are harming the sender's reputation, and then moves canaries on.
func (l Runs) GuardReputation(ctx context.Context) error {
	if err := l.brake(ctx); err != nil {
		return fmt.Errorf("check the rates of bounces, complaints and blocks: %w", err)
	}
	return wrap(l.followCanaries(ctx), "follow canaries")
}

// rates is a run's bounces, complaints and undelivered messages, in all and since a person last accepted them.
type rates struct {
	Run
	notice.Rates
	NewSent, NewBounced, NewComplained, NewUndelivered int64
}

// A run that is braked and yet sending has been resumed, which accepts its figures so far.
const acceptSQL = `
	UPDATE drumbeat.runs r SET braked = false, (accepted_sent, accepted_bounced, accepted_complained, accepted_undelivered) =
		(SELECT t.sent + t.unknown, d.bounced, d.complained, d.undelivered FROM drumbeat.tally(r.id) t, drumbeat.run_delivery d WHERE d.run_id = r.id)
	WHERE finished_at IS NULL AND state = 'sending' AND braked`

// The batches are summed only for a run that has enough events.
const ratesSQL = `
	WITH suspect AS MATERIALIZED (
		SELECT r.id, r.campaign, r.lane, r.accepted_sent, d.bounced, d.complained, d.undelivered,
			c.max_bounce_percent, c.max_complaint_percent, c.max_undelivered_percent, fresh.*
		FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id JOIN drumbeat.run_delivery d ON d.run_id = r.id, LATERAL (
			SELECT d.bounced - r.accepted_bounced AS new_bounced, d.complained - r.accepted_complained AS new_complained,
				d.undelivered - r.accepted_undelivered AS new_undelivered) fresh
		WHERE r.finished_at IS NULL AND r.state = 'sending' AND NOT r.braked AND greatest(new_bounced, new_complained, new_undelivered) >= $1)
	SELECT id, campaign, lane, t.sent + t.unknown, bounced, complained, undelivered, max_bounce_percent, max_complaint_percent, max_undelivered_percent,
		t.sent + t.unknown - accepted_sent, new_bounced, new_complained, new_undelivered
	FROM suspect, drumbeat.tally(id) t WHERE t.pending > 0`

func (l Runs) brake(ctx context.Context) error {
	if err := exec(ctx, l.pool, acceptSQL); err != nil {
		return err
	}
	return query[rates](ctx, l.pool, ratesSQL, BrakeEvents).each(func(r rates) error {
		if r.limitPassed() == "" {
			return nil
		}
		return l.lanes().withLane(ctx, r.Lane, func(tx pgx.Tx, _ Lane) error { return l.brakeIfOver(ctx, tx, r) })
	})
}

func (l Runs) brakeIfOver(ctx context.Context, tx pgx.Tx, r rates) error {
	limit := r.limitPassed()
	if limit == "" {
		return nil
	}
	codes := query[tally.Code](ctx, tx, clause.Codes, r.ID)
	if codes.err != nil {
		return codes.err
	}
	return l.pause(ctx, tx, r.Run, CauseBrake, r.notice().Braked(limit, r.Rates, codes.all))
}

// A step's run often ends before its bounces come. So a new one, $1, is judged by those of the last day, since a person last resumed one.
const stepRatesSQL = `
	WITH recent AS MATERIALIZED (
		SELECT r.id, r.steered_at, CASE WHEN r.finished_at IS NULL THEN (SELECT sent + unknown FROM drumbeat.tally(r.id)) ELSE r.sent + r.unknown END AS sent
		FROM drumbeat.runs own JOIN drumbeat.runs r ON r.campaign_id = own.campaign_id AND r.scheduled_for > own.scheduled_for - interval '24 hours' WHERE own.id = $1
	), sums AS (
		SELECT sum(sent)::bigint AS sent, sum(bounced)::bigint AS bounced, sum(complained)::bigint AS complained, sum(undelivered)::bigint AS undelivered
		FROM recent, LATERAL (SELECT * FROM drumbeat.run_delivery WHERE run_id = recent.id OFFSET 0) d
		WHERE id >= (SELECT coalesce(max(id), 0) FROM recent WHERE steered_at > 'epoch'))
	SELECT r.id, r.campaign, r.lane, sums.*, c.max_bounce_percent, c.max_complaint_percent, c.max_undelivered_percent, sums.*
	FROM sums, drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id WHERE r.id = $1`

// brakeStep is for a step's run that has just been made.
func (l Runs) brakeStep(ctx context.Context, tx pgx.Tx, run Run) error {
	return query[rates](ctx, tx, stepRatesSQL, run.ID).each(func(r rates) error { return l.brakeIfOver(ctx, tx, r) })
}

// limitPassed names the column whose limit the run is over, or is empty.
func (r rates) limitPassed() string {
	over := func(events, newEvents int64, limit float64) bool {
		return newEvents >= BrakeEvents && tally.Percent(events, r.Sent) > limit && tally.Percent(newEvents, r.NewSent) > limit
	}
	switch {
	case over(r.Complained, r.NewComplained, r.ComplaintLimit):
		return "max_complaint_percent"
	case over(r.Bounced, r.NewBounced, r.BounceLimit):
		return "max_bounce_percent"
	case over(r.Undelivered, r.NewUndelivered, r.UndeliveredLimit):
		return notice.UndeliveredLimit
	}
	return ""
}

// afterCanary is the not_before of everyone outside a canary's sample, until it passes.
var afterCanary = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// sampleSentSQL holds once a run, r, has sent to those who wait for nothing beyond $2, but for a minority who wait for their hour or at a slow domain.
const sampleSentSQL = `(
	SELECT coalesce(bool_and(by_rule) FILTER (WHERE open), true)
		AND coalesce(sum(size) FILTER (WHERE open), 0) <= coalesce(sum(size) FILTER (WHERE ` + clause.Compared + `), 0)
	FROM (SELECT state, reason, size, state IN ('waiting', 'queued', 'sending') AS open, domain <> '' OR ` + waitsForHourSQL + ` AS by_rule
		FROM drumbeat.batches WHERE run_id = r.id AND not_before < $2) sample)`

const canarySentSQL = `
	UPDATE drumbeat.runs r SET canary = 'waiting', canary_sent_at = $1
	WHERE finished_at IS NULL AND state = 'sending' AND canary = 'sending' AND ` + sampleSentSQL

// A run whose canary is held and that is sending has been resumed, which approves the canary.
const dueCanariesSQL = `
	SELECT r.id, r.campaign, r.lane, r.canary = 'held', r.canary_sent_at, t.sent, ` + unheardSQL + `, ` + clause.DeliveryColumns + `
	FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id JOIN drumbeat.run_delivery d ON d.run_id = r.id, drumbeat.tally(r.id) t
	WHERE r.finished_at IS NULL AND r.state = 'sending' AND $2::bigint IN (0, r.id)
		AND (r.canary = 'held' OR r.canary = 'waiting' AND r.canary_sent_at + c.canary_wait <= $1) AND t.pending > 0`

type canary struct {
	Run
	Approved bool
	SentAt   time.Time
	Sent     int64
	// Unheard is the failures in the provider's total, if no event has come for any.
	Unheard int64
	tally.Delivery
}

func (l Runs) followCanaries(ctx context.Context) error {
	now := l.now()
	if err := exec(ctx, l.pool, canarySentSQL, now, afterCanary); err != nil {
		return err
	}
	return query[canary](ctx, l.pool, dueCanariesSQL, now, 0).each(func(due canary) error {
		return l.withRun(ctx, due.Run, func(tx pgx.Tx, _ lockedRun) error {
			// Read again, now that no other tick can act on it.
			return query[canary](ctx, tx, dueCanariesSQL, now, due.ID).each(func(c canary) error { return l.judgeCanary(ctx, tx, c) })
		})
	})
}

// judgeCanary leaves the rates to the brake, which has just looked at them.
func (l Runs) judgeCanary(ctx context.Context, tx pgx.Tx, c canary) error {
	figures := notice.CanaryFigures(c.Sent, c.Delivery)
	switch {
	case c.Approved:
	case c.Unheard > 0:
		return l.pause(ctx, tx, c.Run, CauseCanary, c.notice().CanaryUnheard(c.Unheard))
	// An unsubscribe comes by the link, so it does not show that the provider's webhooks work.
	case c.Delivery == tally.Delivery{Unsubscribed: c.Unsubscribed}:
		return l.pause(ctx, tx, c.Run, CauseCanary, c.notice().CanarySilent(c.Sent))
	case c.Delivered <= c.Bounced+c.Undelivered:
		codes := query[tally.Code](ctx, tx, clause.Codes, c.ID)
		if codes.err != nil {
			return codes.err
		}
		return l.pause(ctx, tx, c.Run, CauseCanary, c.notice().CanaryUndelivered(figures, codes.all))
	}
	err := exec(ctx, tx, `
		WITH run AS (UPDATE drumbeat.runs SET canary = NULL WHERE id = $1)
		UPDATE drumbeat.batches SET not_before = 'epoch', reason = NULL WHERE run_id = $1 AND state = 'waiting' AND not_before = $2`,
		c.ID, afterCanary)
	if err := cmp.Or(err, l.passMissedWaves(ctx, tx, c.Run)); err != nil || c.Approved {
		return err
	}
	return cmp.Or(l.note(ctx, tx, c.Run, "canary passed", &c.SentAt, figures), l.tell(ctx, tx, c.notice().CanaryPassed(figures)))
}
