package ledger

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
)

const (
	// faultsInAnOutage batches in a row, lost through the provider's fault, hold the lane.
	faultsInAnOutage = 2
	// A limit on calls doubles each time this passes without another refusal.
	limitDoublesEvery = 15 * time.Minute
	// A limit met again within this time is the same one, and Slack is not told again.
	limitRememberedFor = 24 * time.Hour
)

// Lane is the state that all senders of one channel share.
type Lane struct {
	Name       string
	NextCallAt time.Time
	HeldUntil  time.Time
	// Probing means held, but for one recipient at each HeldUntil.
	Probing bool

	faults          int
	callLimit       int
	limitedAt       time.Time
	turns           int64
	domainCallsJSON string
}

const laneColumns = `l.name, l.next_call_at, l.held_until, l.probing, l.faults, l.call_limit, l.limited_at, l.turns, l.domain_calls::text`

func (lane *Lane) fields() []any {
	return []any{&lane.Name, &lane.NextCallAt, &lane.HeldUntil, &lane.Probing, &lane.faults, &lane.callLimit, &lane.limitedAt, &lane.turns, &lane.domainCallsJSON}
}

// Suspect reports whether its last call failed through what looked like the provider's fault.
func (lane Lane) Suspect() bool { return lane.faults > 0 || lane.Probing }

// ReadyAt is when the next call may start.
func (lane Lane) ReadyAt() time.Time { return later(lane.HeldUntil, lane.NextCallAt) }

// CallLimit is the most recipients that the provider's refusals leave for a call now.
func (lane Lane) CallLimit(now time.Time) int {
	if lane.Probing {
		return 1
	}
	doublings := max(now.Sub(lane.limitedAt)/limitDoublesEvery, 0)
	if lane.callLimit == 0 || doublings > 20 {
		return math.MaxInt32
	}
	return lane.callLimit << doublings
}

func (l *Ledger) inLane(ctx context.Context, name string, do func(tx pgx.Tx, lane Lane) error) error {
	return l.inTx(ctx, func(tx pgx.Tx) error {
		var lane Lane
		err := tx.QueryRow(ctx, `SELECT `+laneColumns+` FROM drumbeat.lanes l WHERE name = $1 FOR NO KEY UPDATE`, name).Scan(lane.fields()...)
		if err != nil {
			return fmt.Errorf("lock the %s lane: %w", name, err)
		}
		return do(tx, lane)
	})
}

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

// Hold holds a lane, and tells Slack if that is news.
func (l *Ledger) Hold(ctx context.Context, lane string, hold Hold) error {
	return l.inLane(ctx, lane, func(tx pgx.Tx, locked Lane) error { return l.hold(ctx, tx, locked, hold) })
}

func (l *Ledger) hold(ctx context.Context, tx pgx.Tx, lane Lane, hold Hold) error {
	now := l.Clock.Now()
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
	return outbox.Alert(ctx, tx, now, fmt.Sprintf("hold:%s:%s", lane.Name, hold.Kind), holdNotice(lane.Name, hold, l.RetryDelay)+l.link(lanesPage))
}

// countFault notes a batch lost through the provider's fault.
func (l *Ledger) countFault(ctx context.Context, tx pgx.Tx, lane Lane, reason string) error {
	if _, err := tx.Exec(ctx, `UPDATE drumbeat.lanes SET faults = faults + 1 WHERE name = $1`, lane.Name); err != nil {
		return err
	}
	if lane.faults+1 < faultsInAnOutage {
		return nil
	}
	return l.hold(ctx, tx, lane, Hold{Kind: HoldOutage, Reason: reason, Until: l.Clock.Now().Add(l.RetryDelay)})
}

// countSuccess notes an accepted call. Only a probe opens the lane, since any
// other call began before the hold and says nothing about it.
func (l *Ledger) countSuccess(ctx context.Context, tx pgx.Tx, lane Lane, wasProbe bool) error {
	if wasProbe && lane.Probing {
		_, err := tx.Exec(ctx, `
			WITH hold AS (UPDATE drumbeat.timeline SET ended_at = $2 WHERE id = `+lastHoldSQL+`)
			UPDATE drumbeat.lanes SET faults = 0, probing = false, held_until = 'epoch', hold_reason = '', opened_at = $2
			WHERE name = $1`, lane.Name, l.Clock.Now())
		return err
	}
	_, err := tx.Exec(ctx, `UPDATE drumbeat.lanes SET faults = 0 WHERE name = $1 AND faults > 0`, lane.Name)
	return err
}

func (l *Ledger) limitCalls(ctx context.Context, tx pgx.Tx, lane Lane, limit int, reason string) error {
	now := l.Clock.Now()
	_, err := tx.Exec(ctx, `UPDATE drumbeat.lanes SET call_limit = $2, limited_at = greatest($3, held_until) WHERE name = $1`,
		lane.Name, min(limit, lane.CallLimit(now)), now)
	if err != nil || now.Sub(lane.limitedAt) < limitRememberedFor {
		return err
	}
	return outbox.Add(ctx, tx, outbox.ToSlack, smallerCallsNotice(lane.Name, reason)+l.link(lanesPage))
}
