package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
)

const (
	defaultTimeout = 10 * time.Second
	firstBackoff   = time.Second
	longestBackoff = time.Minute
	// longestWait bounds what a receiver may ask for with Retry-After.
	longestWait = time.Hour
)

// Sink delivers payloads to one destination.
type Sink interface {
	// Deliver may be called again with a payload that it has already delivered.
	Deliver(ctx context.Context, payload string) error
}

// Route is a sink and the time that one delivery may take, 10 seconds if zero.
type Route struct {
	Sink    Sink
	Timeout time.Duration
}

// Relay empties the outbox. Any number may run at once.
type Relay struct {
	Pool   *pgxpool.Pool
	Routes map[Destination]Route
	Now    func() time.Time
	Log    *slog.Logger
}

// Destinations lists those that the relay can deliver to.
func (r *Relay) Destinations() []Destination { return slices.Sorted(maps.Keys(r.Routes)) }

// An entry's wait is a lease or, if it is failing, a retry's. One that ends later than either
// can, at $5 and $6, was set before the clock was put back, and counts as over.
const dueSQL = `(not_before <= $2 OR not_before > CASE WHEN failing THEN $6::timestamptz ELSE $5::timestamptz END)`

// People read Slack, so its notices keep their order: only the oldest is ever tried.
const leaseOldestSQL = `
	UPDATE drumbeat.outbox SET not_before = $3, failing = false, attempts = attempts + 1
	WHERE id = (SELECT min(id) FROM drumbeat.outbox WHERE destination = $1) AND ` + dueSQL + ` AND NOT (failing AND $4)
	RETURNING id, payload, attempts, attempts`

// Elsewhere an entry that failed goes to the back, so one that a receiver keeps
// refusing cannot block the rest. The destination is left alone until that entry is
// due again, so an outage costs one try at a time and not one for each entry.
// A wait that counts as over is ended for good, or it would hold the destination again once the clock came within an hour of it.
const leaseNextSQL = `
	WITH ended AS (UPDATE drumbeat.outbox SET not_before = $2 WHERE destination = $1 AND failing AND not_before > $6)
	UPDATE drumbeat.outbox SET not_before = $3, failing = false, attempts = attempts + 1
	WHERE id = (
		SELECT id FROM drumbeat.outbox
		WHERE destination = $1 AND ` + dueSQL + `
			AND NOT EXISTS (SELECT FROM drumbeat.outbox
				WHERE destination = $1 AND failing AND (NOT ` + dueSQL + ` OR $4))
		ORDER BY not_before, id LIMIT 1 FOR UPDATE SKIP LOCKED)
	RETURNING id, payload, attempts,
		greatest(attempts, 1 + (SELECT count(*) FROM (SELECT FROM drumbeat.outbox WHERE destination = $1 AND failing LIMIT 10) f))`

// Flush delivers what is due for one destination, until a delivery fails. Its
// error is the database's: a failed delivery is logged and tried again later.
func (r *Relay) Flush(ctx context.Context, to Destination) error { return r.flush(ctx, to, false) }

// FlushIfHealthy is Flush for a caller with other work to do: it leaves a
// destination that has been failing to the next Flush.
func (r *Relay) FlushIfHealthy(ctx context.Context, to Destination) error {
	return r.flush(ctx, to, true)
}

func (r *Relay) flush(ctx context.Context, to Destination, onlyIfHealthy bool) error {
	route, ok := r.Routes[to]
	if !ok {
		return nil
	}
	route.Timeout = cmp.Or(route.Timeout, defaultTimeout)
	leaseSQL := leaseNextSQL
	if to == ToSlack {
		leaseSQL = leaseOldestSQL
	}
	for ctx.Err() == nil {
		var e entry
		now := r.Now()
		leaseEnds := now.Add(route.Timeout + time.Second)
		err := r.Pool.QueryRow(ctx, leaseSQL, to, now, leaseEnds, onlyIfHealthy, leaseEnds.Add(clock.Skew), now.Add(longestWait+clock.Skew)).
			Scan(&e.id, &e.payload, &e.attempts, &e.failures)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the %s outbox: %w", to, err)
		}
		removed, err := r.deliver(ctx, to, route, e)
		if err != nil {
			return fmt.Errorf("update the %s outbox: %w", to, err)
		} else if !removed {
			return nil
		}
	}
	return nil
}

type entry struct {
	id       int64
	payload  string
	attempts int
	// failures is about how many the destination will have had in a row, should this try fail.
	failures int
}

func (r *Relay) deliver(ctx context.Context, to Destination, route Route, e entry) (removed bool, err error) {
	deliverCtx, cancel := context.WithTimeout(ctx, route.Timeout)
	failure := route.Sink.Deliver(deliverCtx, e.payload)
	cancel()

	// The result is worth recording even when the caller's time is up.
	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), defaultTimeout)
	defer cancel()
	refusal, _ := errors.AsType[*refusedError](failure)
	switch {
	case failure == nil:
	case refusal != nil && refusal.final:
		r.Log.Error("refused for good, and dropped", "destination", to, "error", failure,
			"payload", fmt.Sprintf("%.4000s", e.payload))
	default:
		wait := min(firstBackoff<<min(e.failures-1, 10), longestBackoff)
		if refusal != nil {
			wait = max(wait, refusal.retryAfter)
		}
		r.Log.Warn("not delivered yet", "destination", to, "attempt", e.attempts, "retry_in", wait.String(), "error", failure)
		_, err = r.Pool.Exec(ctx, `UPDATE drumbeat.outbox SET failing = true, not_before = $2 WHERE id = $1`,
			e.id, r.Now().Add(wait))
		return false, err
	}
	_, err = r.Pool.Exec(ctx, `DELETE FROM drumbeat.outbox WHERE id = $1`, e.id)
	return true, err
}

// HasWorkSQL holds if an entry for one of the destinations in $2 has yet to be delivered.
const HasWorkSQL = `EXISTS (SELECT FROM drumbeat.outbox WHERE destination = ANY ($2))`

// Waiting counts the entries that this relay has yet to deliver.
func (r *Relay) Waiting(ctx context.Context) (int, error) {
	var n int
	if err := r.Pool.QueryRow(ctx, `SELECT count(*) FROM drumbeat.outbox WHERE destination = ANY($1)`, r.Destinations()).Scan(&n); err != nil {
		return 0, fmt.Errorf("count the outbox: %w", err)
	}
	return n, nil
}
