package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

const (
	// SlowSnapshots is how many slow snapshots may go on at once. There are more workers, so a new snapshot finds one free.
	SlowSnapshots = 4

	// A snapshot is not asked for again until this long after its last renewal.
	snapshotLease = 30 * time.Second
	// SnapshotSilence is how long a lock outlasts a taker that has vanished. It is less than the lease, so the next taker finds it free.
	SnapshotSilence = 20 * time.Second
	renewalTimeout  = SnapshotSilence / 4
)

// ErrStepAside means that a slow snapshot is not among those that may go on.
var ErrStepAside = errors.New("other slow snapshots come first")

var waitsForSlowSnapshots = fmt.Sprintf(
	"its audience is slow to read, so it waits for one of the %d slow snapshots ahead of it to end; raise its priority to go first", SlowSnapshots)

const needsSnapshotSQL = `finished_at IS NULL AND state = 'extracting' AND awaits IS NULL`

// hasTurnSQL is true of a run whose snapshot is not known to be slow, or is among the first of the slow ones.
var hasTurnSQL = fmt.Sprintf(`(snapshot_slow_since IS NULL OR id IN (
	SELECT r.id FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id
	WHERE `+needsSnapshotSQL+` AND snapshot_slow_since IS NOT NULL ORDER BY c.priority DESC, snapshot_slow_since, r.id LIMIT %d))`, SlowSnapshots)

// A wait that ends after $3 is longer than any that is ever set, so the clock has gone back.
var dueSnapshotsSQL = `
	WITH waiting AS (
		UPDATE drumbeat.runs SET detail = $4 WHERE id IN (
			SELECT id FROM drumbeat.runs WHERE ` + needsSnapshotSQL + ` AND NOT ` + hasTurnSQL + ` AND detail IS DISTINCT FROM $4
			FOR NO KEY UPDATE SKIP LOCKED)
	), due AS (
		UPDATE drumbeat.runs SET snapshot_due_at = $2 WHERE id IN (
			SELECT id FROM drumbeat.runs WHERE ` + needsSnapshotSQL + ` AND ` + hasTurnSQL + ` AND (snapshot_due_at <= $1 OR snapshot_due_at > $3)
			FOR NO KEY UPDATE SKIP LOCKED)
		RETURNING id, campaign_id)
	SELECT due.id FROM due LEFT JOIN drumbeat.campaigns c ON c.id = due.campaign_id ORDER BY c.priority DESC NULLS LAST, due.id`

// DueSnapshots returns a ticket for each snapshot that should be asked for, most urgent first, and will not return it again for a while.
// It leaves out one that is being taken, and one that waits for its turn, whose detail it sets.
func (l Runs) DueSnapshots(ctx context.Context) (tickets []Ticket, err error) {
	now := l.now()
	longestWait := max(l.options.LostAfter, l.options.RetryDelay, snapshotLease) + clock.Skew
	ids, err := postgres.Column[int64](l.pool.Query(ctx, dueSnapshotsSQL, now, now.Add(l.options.LostAfter), now.Add(longestWait), waitsForSlowSnapshots))
	for _, id := range ids {
		tickets = append(tickets, Ticket{RunID: id})
	}
	return tickets, wrap(err, "find due snapshots")
}

// snapshotLockSQL is the two keys of the advisory lock of run $1's snapshot.
const snapshotLockSQL = `hashtext('drumbeat.snapshot'), ($1::bigint % 2147483647)::int`

// No time-out ends a connection whose client vanished in the middle of a statement, so such a holder of the lock is ended here.
const endSilentTakerSQL = `
	UPDATE drumbeat.runs SET snapshot_due_at = 'epoch' WHERE id = $1 AND (
		SELECT bool_or(pg_terminate_backend(a.pid))
		FROM (VALUES (` + snapshotLockSQL + `)) k (class, run), pg_locks l JOIN pg_stat_activity a ON a.pid = l.pid
		WHERE l.locktype = 'advisory' AND l.classid = k.class::oid AND l.objid = k.run::oid AND l.objsubid = 2 AND l.granted
			AND a.datname = current_database() AND a.usename = current_user
			AND a.state = 'active' AND a.wait_event = 'ClientRead' AND a.state_change < now() - $2::interval)`

// lock returns ErrStale if another has the snapshot's lock. The lock dies with its process, so a crash leaves nothing to wait out.
func (s *Snapshot) lock(ctx context.Context, silence time.Duration) error {
	err := guarded(s.tx.QueryRow(ctx, `SELECT WHERE pg_try_advisory_xact_lock(`+snapshotLockSQL+`)`, s.Run.ID).Scan())
	if errors.Is(err, ErrStale) {
		// A server may forbid this. The lock then lasts until the server notices the dead connection.
		_ = exec(ctx, s.runs.pool, endSilentTakerSQL, s.Run.ID, silence)
	}
	return err
}

const renewSnapshotSQL = `
	UPDATE drumbeat.runs SET snapshot_due_at = $4, snapshot_slow_since = coalesce(snapshot_slow_since, $5),
		detail = CASE WHEN NOT starts_with(detail, '` + postponed + `') THEN detail END
	WHERE id = $1 AND revision = $2 AND snapshot_attempts = $3 AND state = 'extracting' RETURNING id`

// Renew keeps the snapshot's lock and lease. It may be called during Add. After an error the snapshot must
// stop: ErrStale if the run no longer wants it, ErrStepAside, or any other if its transaction is lost.
func (s *Snapshot) Renew(ctx context.Context, slow bool) error {
	s.txInUse.Lock()
	err := exec(ctx, s.tx, `SELECT`)
	s.txInUse.Unlock()
	if err != nil {
		return fmt.Errorf("keep the snapshot's transaction open: %w", err)
	}

	ctx, cancel := context.WithTimeout(ctx, renewalTimeout)
	defer cancel()
	now, hasTurn := s.runs.now(), true
	var slowSince *time.Time
	if slow {
		slowSince = &now
	}
	err = guarded(s.runs.pool.QueryRow(ctx, renewSnapshotSQL, s.Run.ID, s.revision, s.attempt, now.Add(snapshotLease), slowSince).Scan(nil))
	if err == nil {
		err = s.runs.pool.QueryRow(ctx, `SELECT `+hasTurnSQL+` FROM drumbeat.runs WHERE id = $1`, s.Run.ID).Scan(&hasTurn)
	}
	switch {
	case errors.Is(err, ErrStale):
		return err
	case !hasTurn:
		return ErrStepAside
	}
	return nil // the lock still keeps others out, so a failure here is not worth the work done so far
}
