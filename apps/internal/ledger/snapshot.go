package ledger

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
)

const (
	snapshotAttempts = 3
	// postponed begins the detail of a run whose snapshot cannot begin yet.
	postponed    = "its snapshot waits, because "
	postponedFor = time.Second
	// Batches are written this many at a time, which bounds the memory.
	batchesPerCopy = 32
)

// Snapshot is one attempt to store a run's audience. Nothing of it is visible before Commit.
type Snapshot struct {
	Run        Run
	Definition campaign.Definition
	// AskedAt is when the run was started, or last resumed.
	AskedAt time.Time
	// Grouped is to be set if the batches are not in order of ID, so that they get the filter which keeps history() quick.
	Grouped bool
	// ValueColumns is to name the columns of what AddValues is given.
	ValueColumns []string
	// Groups is to name the variants and any holdout, if the run is an experiment.
	Groups []string

	runs       Runs
	tx         pgx.Tx
	txInUse    sync.Mutex
	attempt    int
	began      time.Time
	revision   int
	lastError  string
	rows       [][]any
	values     [][]any
	valueBytes int
	audience   int64
	// hasCanary and hasTest mean that some people wait for one.
	hasCanary, hasTest bool
	followers          *Followers
}

// BeginSnapshot counts an attempt. It returns ErrStale when the run needs no snapshot, waits for its
// turn, or has another process taking it. The caller must Close the snapshot, and loses it
// if it goes for the length of silence without a Renew.
func (l Runs) BeginSnapshot(ctx context.Context, runID int64, silence time.Duration) (*Snapshot, error) {
	tx, err := l.pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: fmt.Sprintf(
		`BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = %d`, silence.Milliseconds())})
	if err != nil {
		return nil, err
	}
	s := &Snapshot{Run: Run{ID: runID}, runs: l, tx: tx, began: l.now()}
	err = s.lock(ctx, silence)
	if err == nil {
		// Outside tx, so that an attempt which crashes still counts.
		err = l.pool.QueryRow(ctx, `
			UPDATE drumbeat.runs SET snapshot_attempts = snapshot_attempts + 1, snapshot_due_at = $2, detail = nullif(detail, $3)
			WHERE id = $1 AND `+needsSnapshotSQL+` AND `+hasTurnSQL+`
			RETURNING campaign, lane, definition, snapshot_attempts, revision, coalesce(detail, ''), greatest(started_at, steered_at), `+runTermsSQL,
			runID, s.began.Add(snapshotLease), waitsForSlowSnapshots).
			Scan(&s.Run.Campaign, &s.Run.Lane, &s.Definition, &s.attempt, &s.revision, &s.lastError, &s.AskedAt, &s.Definition.LocalFrom, &s.Definition.Overlapping)
	}
	if err == nil && s.attempt > snapshotAttempts {
		why := fmt.Sprintf("the snapshot was cut off %d times by a crash or a time-out. %s", snapshotAttempts, s.lastError)
		err = cmp.Or(s.Fail(ctx, why), ErrStale)
	}
	if err != nil {
		s.Close(ctx)
		return nil, guarded(err)
	}
	return s, nil
}

// Add stores a batch of people to send a variant to. With ReasonCanary or ReasonTestWait they wait
// until that has ended, and with any other reason they are skipped. It keeps userIDs.
func (s *Snapshot) Add(ctx context.Context, userIDs []string, variant, why string) error {
	state, reason, closedAt, notBefore := Waiting, any(nil), any(nil), time.Unix(0, 0)
	switch why {
	case "":
	case ReasonCanary:
		reason, notBefore, s.hasCanary = why, afterCanary, true
	case ReasonTestWait:
		reason, notBefore, s.hasTest, s.hasCanary = why, afterTest, true, s.Definition.Canary > 0
	default:
		state, reason, closedAt = Skipped, why, s.runs.now()
	}
	s.audience += int64(len(userIDs))
	low, high := bounds(userIDs)
	var bloom []int64
	if s.Grouped {
		bloom = []int64{} // a trigger fills it
	}
	s.rows = append(s.rows, []any{s.Run.ID, string(state), reason, closedAt, notBefore, len(userIDs), low, high, userIDs, bloom, variant})
	if len(s.rows) < batchesPerCopy {
		return nil
	}
	return s.flush(ctx)
}

func (s *Snapshot) flush(ctx context.Context) error {
	s.txInUse.Lock()
	defer s.txInUse.Unlock()
	_, err := s.tx.CopyFrom(ctx, pgx.Identifier{"drumbeat", "batches"},
		[]string{"run_id", "state", "reason", "closed_at", "not_before", "size", "low_id", "high_id", "user_ids", "id_bloom", "variant"}, pgx.CopyFromRows(s.rows))
	s.rows = s.rows[:0]
	return wrap(err, "store the snapshot")
}

// Commit stores the snapshot and lets the run send. It returns the size of the audience.
func (s *Snapshot) Commit(ctx context.Context) (int64, error) {
	if err := cmp.Or(s.flush(ctx), s.flushValues(ctx)); err != nil {
		return 0, err
	}
	err := s.tx.QueryRow(ctx, `
		UPDATE drumbeat.runs SET audience = $3, canary = CASE WHEN $4 THEN 'sending' END,
			audience_columns = $5, has_extras = has_extras OR $5::text[] IS NOT NULL,
			state = CASE state WHEN 'extracting' THEN 'sending' ELSE state END,
			detail = CASE state WHEN 'extracting' THEN NULL ELSE detail END
		WHERE id = $1 AND revision = $2 AND audience IS NULL AND state IN ('extracting', 'paused')
		RETURNING id`, s.Run.ID, s.revision, s.audience, s.hasCanary, s.ValueColumns).Scan(nil)
	if err != nil {
		return 0, guarded(err)
	}
	if err := s.followers.take(ctx, s.tx); err != nil {
		return 0, err
	}
	if s.Groups != nil && s.audience > 0 {
		if err := exec(ctx, s.tx, insertExperimentSQL, s.Run.ID, s.Groups, s.hasTest, s.runs.now().Add(shortestGoalGap)); err != nil {
			return 0, err
		}
	}
	if err := s.runs.note(ctx, s.tx, s.Run, "snapshot", &s.began, "audience: "+words.Number(s.audience)); err != nil {
		return 0, err
	}
	return s.audience, s.tx.Commit(ctx)
}

// Close drops whatever was not committed.
func (s *Snapshot) Close(ctx context.Context) {
	_ = s.tx.Rollback(ctx) // a failed rollback closes the connection, with the same effect
}

// Fail ends the run, before anything was sent, and tells Slack why. A step's is paused instead, since its people would only start another.
func (s *Snapshot) Fail(ctx context.Context, why string) error {
	why = clean(why)
	if s.Definition.Follows != "" {
		return s.runs.PauseForFault(ctx, &Batch{Run: s.Run, RunRevision: s.revision}, why)
	}
	return s.runs.inTx(ctx, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, `
			UPDATE drumbeat.runs SET state = 'failed', detail = $3, finished_at = $4
			WHERE id = $1 AND revision = $2 AND state = 'extracting'`, s.Run.ID, s.revision, why, s.runs.now())
		if err != nil || tag.RowsAffected() == 0 {
			return err
		}
		return cmp.Or(s.runs.note(ctx, tx, s.Run, "snapshot failed", &s.began, why), s.runs.tell(ctx, tx, s.Run.notice().Failed(why)))
	})
}

// Retry has the snapshot taken again after the retry delay, or fails the run if this was the last attempt.
func (s *Snapshot) Retry(ctx context.Context, why string) error {
	why = fmt.Sprintf("attempt %d of %d at the snapshot failed: %s", s.attempt, snapshotAttempts, why)
	if s.attempt >= snapshotAttempts {
		return s.Fail(ctx, why)
	}
	// It leaves the line of slow snapshots, so that the next has its turn.
	err := exec(ctx, s.runs.pool, `
		UPDATE drumbeat.runs SET detail = $3, snapshot_due_at = $4, snapshot_slow_since = NULL
		WHERE id = $1 AND snapshot_attempts = $2 AND state = 'extracting'`, s.Run.ID, s.attempt, clean(why), s.runs.now().Add(s.runs.options.RetryDelay))
	if err != nil {
		return err
	}
	return s.runs.note(ctx, s.runs.pool, s.Run, "snapshot failed", &s.began, why)
}

// Abandon gives the attempt back, for a snapshot that stops through no fault of its own.
func (s *Snapshot) Abandon(ctx context.Context) error {
	return exec(ctx, s.runs.pool, `
		UPDATE drumbeat.runs SET snapshot_attempts = snapshot_attempts - 1, snapshot_due_at = 'epoch'
		WHERE id = $1 AND snapshot_attempts = $2`, s.Run.ID, s.attempt)
}

// Postpone gives the attempt back, for a snapshot that cannot begin yet. It is asked for again soon, and the run's detail says why.
func (s *Snapshot) Postpone(ctx context.Context, why string) error {
	return exec(ctx, s.runs.pool, `
		UPDATE drumbeat.runs SET snapshot_attempts = snapshot_attempts - 1, snapshot_due_at = $3,
			detail = CASE state WHEN 'extracting' THEN $4 ELSE detail END
		WHERE id = $1 AND snapshot_attempts = $2`, s.Run.ID, s.attempt, s.runs.now().Add(postponedFor), postponed+clean(why))
}
