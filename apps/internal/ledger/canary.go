package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// afterCanary is the not_before of everyone outside a canary's sample, until it passes.
var afterCanary = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// The wait begins once the sample is sent. It does not wait for a minority who are in quiet hours or at a slow domain.
const canarySentSQL = `
	UPDATE drumbeat.runs r SET canary = 'waiting', canary_sent_at = $1
	WHERE finished_at IS NULL AND state = 'sending' AND canary = 'sending' AND (
		SELECT coalesce(bool_and(by_rule) FILTER (WHERE open), true)
			AND coalesce(sum(size) FILTER (WHERE open), 0) <= coalesce(sum(size) FILTER (WHERE state = 'sent'), 0)
		FROM (SELECT state, size, state IN ('waiting', 'queued', 'sending') AS open, domain <> '' OR (reason = 'quiet_hours') IS TRUE AS by_rule
			FROM drumbeat.batches WHERE run_id = r.id AND not_before < $2) sample)`

// A run whose canary is held and that is sending has been resumed, which approves the canary.
const dueCanariesSQL = `
	SELECT r.id, r.campaign, r.lane, r.canary = 'held', r.canary_sent_at, t.sent, ` + clause.DeliveryColumns + `
	FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id JOIN drumbeat.run_delivery d ON d.run_id = r.id, drumbeat.tally(r.id) t
	WHERE r.finished_at IS NULL AND r.state = 'sending' AND $2::bigint IN (0, r.id)
		AND (r.canary = 'held' OR r.canary = 'waiting' AND r.canary_sent_at + c.canary_wait <= $1) AND t.pending > 0`

type canary struct {
	Run
	Approved bool
	SentAt   time.Time
	Sent     int64
	tally.Delivery
}

func (l Runs) followCanaries(ctx context.Context) error {
	now := l.now()
	if _, err := l.pool.Exec(ctx, canarySentSQL, now, afterCanary); err != nil {
		return err
	}
	due, err := postgres.Collect[canary](l.pool.Query(ctx, dueCanariesSQL, now, 0))
	for i := 0; err == nil && i < len(due); i++ {
		err = l.withRun(ctx, due[i].Run, func(tx pgx.Tx, _ lockedRun) error {
			// Again, now that no other tick can act on it.
			still, err := postgres.Collect[canary](tx.Query(ctx, dueCanariesSQL, now, due[i].ID))
			if err != nil || len(still) == 0 {
				return err
			}
			return l.judgeCanary(ctx, tx, still[0])
		})
	}
	return err
}

// objection says why a canary does not show that the rest is safe to send, or is empty.
func (c canary) objection() string {
	switch {
	// An unsubscribe comes by the link, and so does not show that bounces would be heard of.
	case c.Delivery == tally.Delivery{Unsubscribed: c.Unsubscribed}:
		return "its canary, of " + words.People(c.Sent) + ", has had no delivery event; check that the provider's webhooks reach the gateway"
	case c.Delivered <= c.Bounced+c.Undelivered:
		return "most of its canary is not known to have arrived: " + c.figures()
	}
	return ""
}

// judgeCanary leaves the rates to the brake, which has just looked at them.
func (l Runs) judgeCanary(ctx context.Context, tx pgx.Tx, c canary) error {
	if why := c.objection(); why != "" && !c.Approved {
		return l.pause(ctx, tx, c.Run, Pause{CauseCanary, why}, c.notice().CanaryHeld(why))
	}
	_, err := tx.Exec(ctx, `
		WITH run AS (UPDATE drumbeat.runs SET canary = NULL WHERE id = $1)
		UPDATE drumbeat.batches SET not_before = $2, reason = NULL WHERE run_id = $1 AND state = 'waiting' AND not_before = $3`,
		c.ID, l.now(), afterCanary)
	if err != nil || c.Approved {
		return err
	}
	return errors.Join(l.note(ctx, tx, c.Run, "canary passed", c.SentAt, c.figures()), l.tell(ctx, tx, c.notice().CanaryPassed(c.figures())))
}

func (c canary) figures() string {
	return fmt.Sprintf("of %s sent, %s", words.Number(c.Sent), c.Summary())
}
