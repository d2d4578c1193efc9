package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

const (
	// This many batches in a row, lost through the provider's fault, hold the lane.
	faultsInAnOutage = 2
	// A shorter wait that the provider asks for is not worth an alert.
	longThrottle = 15 * time.Minute
	// A limit met again within this time is the same one, and Slack is not told again.
	limitRememberedFor = 24 * time.Hour
)

// HoldKind is why a lane is held.
type HoldKind string

// The kinds of hold. Each ends by itself.
const (
	// HoldThrottled is the provider asking for a wait.
	HoldThrottled HoldKind = "throttled"
	// HoldUnreadable is a blocklist or the contacts being out of reach.
	HoldUnreadable HoldKind = "unreadable"
	// HoldAccount and HoldOutage last until the provider accepts a try.
	HoldAccount HoldKind = "account"
	HoldOutage  HoldKind = "outage"
)

// Hold stops a lane's calls until a time.
type Hold struct {
	Kind   HoldKind
	Reason string
	Until  time.Time
}

// Hold holds a lane, and tells Slack if it is a new incident.
func (l Lanes) Hold(ctx context.Context, lane string, hold Hold) error {
	return l.withLane(ctx, lane, func(tx pgx.Tx, locked Lane) error { return l.hold(ctx, tx, locked, hold) })
}

func (l Lanes) hold(ctx context.Context, tx pgx.Tx, lane Lane, hold Hold) error {
	now := l.now()
	hold.Reason = clean(hold.Reason)
	_, err := tx.Exec(ctx, `
		UPDATE drumbeat.lanes SET held_until = greatest(held_until, $2), hold_reason = $3, probing = probing OR $4
		WHERE name = $1`, lane.Name, hold.Until, hold.Reason, hold.Kind == HoldAccount || hold.Kind == HoldOutage)
	if err == nil {
		err = l.noteHold(ctx, tx, lane, hold)
	}
	if err != nil {
		return err
	}
	// Short throttling is routine, and a lane that is probing has had its alert.
	if hold.Kind == HoldThrottled && hold.Until.Sub(now) < longThrottle || hold.Kind == HoldOutage && lane.Probing {
		return nil
	}
	return l.alert(ctx, tx, fmt.Sprintf("hold:%s:%s", lane.Name, hold.Kind), hold.notice(l.about(lane)))
}

func (l Lanes) about(lane Lane) notice.Lane {
	return notice.Lane{Name: lane.Name, OfSingles: lane.ofSingles(), ProbeEvery: lane.RetryDelay(l.options.RetryDelay)}
}

func (h Hold) notice(lane notice.Lane) notice.Notice {
	switch h.Kind {
	case HoldAccount:
		return lane.AccountRefused(h.Reason)
	case HoldOutage:
		return lane.Outage(h.Reason)
	case HoldUnreadable:
		return lane.Unreadable(h.Reason)
	}
	return lane.Throttled(h.Reason, h.Until)
}

// countFault notes a batch lost through the provider's fault.
func (l Lanes) countFault(ctx context.Context, tx pgx.Tx, lane Lane, reason string) error {
	if _, err := tx.Exec(ctx, `UPDATE drumbeat.lanes SET faults = faults + 1 WHERE name = $1`, lane.Name); err != nil {
		return err
	}
	if lane.Faults+1 < faultsInAnOutage {
		return nil
	}
	return l.hold(ctx, tx, lane, Hold{Kind: HoldOutage, Reason: reason, Until: l.now().Add(lane.RetryDelay(l.options.RetryDelay))})
}

// countSuccess notes an accepted call. Only a probe opens the lane, since any
// other call began before the hold and says nothing about it.
func (l Lanes) countSuccess(ctx context.Context, tx pgx.Tx, lane Lane, wasProbe bool) error {
	if wasProbe && lane.Probing {
		_, err := tx.Exec(ctx, `
			WITH hold AS (UPDATE drumbeat.timeline SET ended_at = $2 WHERE id = `+lastHoldSQL+`)
			UPDATE drumbeat.lanes SET faults = 0, probing = false, held_until = 'epoch', hold_reason = '', opened_at = $2
			WHERE name = $1`, lane.Name, l.now())
		return err
	}
	_, err := tx.Exec(ctx, `UPDATE drumbeat.lanes SET faults = 0 WHERE name = $1 AND faults > 0`, lane.Name)
	return err
}

func (l Lanes) limitCalls(ctx context.Context, tx pgx.Tx, lane Lane, limit int, reason string) error {
	now := l.now()
	_, err := tx.Exec(ctx, `UPDATE drumbeat.lanes SET call_limit = $2, limited_at = greatest($3, held_until) WHERE name = $1`,
		lane.Name, min(limit, lane.CallLimit(now)), now)
	if err != nil || now.Sub(lane.limitedAt) < limitRememberedFor {
		return err
	}
	return l.tell(ctx, tx, l.about(lane).SmallerCalls(reason))
}

// Holds of a lane that come within this time of each other are one.
const holdsMergeWithin = 5 * time.Second

const lastHoldSQL = `(SELECT id FROM drumbeat.timeline WHERE run_id IS NULL AND lane = $1 ORDER BY ended_at DESC LIMIT 1)`

const noteHoldSQL = `
	WITH merged AS (
		UPDATE drumbeat.timeline SET ended_at = greatest(ended_at, $3), detail = $4
		WHERE id = ` + lastHoldSQL + ` AND (ended_at >= $5 OR $6) RETURNING id)
	INSERT INTO drumbeat.timeline (lane, step, began_at, ended_at, detail)
	SELECT $1, 'lane held', $2, $3, $4 WHERE NOT EXISTS (SELECT FROM merged)`

func (l Lanes) noteHold(ctx context.Context, db postgres.Querier, lane Lane, hold Hold) error {
	now := l.now()
	_, err := db.Exec(ctx, noteHoldSQL, lane.Name, now, hold.Until, fmt.Sprintf("%s: %s", hold.Kind, hold.Reason),
		now.Add(-holdsMergeWithin), lane.Probing)
	return err
}
