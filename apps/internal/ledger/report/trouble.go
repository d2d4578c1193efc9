package report

import (
	"context"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
)

// Loose is those of a run's people whose outcome is not yet, or not simply, in the ledger's hands.
type Loose struct {
	// InCall are pending, in a call that has been made and not answered.
	InCall int64
	// AwaitWinner are pending until a variant is chosen for them.
	AwaitWinner int64
	// Sought are unknown and are being looked for. For the Undecided the search has ended, and nobody has chosen to leave them.
	Sought, Undecided int64
	// SoughtSince is when the last of the Sought became unknown.
	SoughtSince *time.Time
	// Unproven is the timeline's last word on a search that ended with its people still unknown.
	Unproven string
}

// Loose reads one run's.
func (r Runs) Loose(ctx context.Context, runID int64) (l Loose, err error) {
	err = r.pool.QueryRow(ctx, `
		SELECT coalesce(sum(size) FILTER (WHERE state = 'sending'), 0), coalesce(sum(size) FILTER (WHERE `+clause.AwaitsWinner+`), 0),
			coalesce(sum(size) FILTER (WHERE state = 'unknown' AND due_at IS NOT NULL), 0),
			coalesce(sum(size) FILTER (WHERE `+clause.Undecided+`), 0), max(closed_at) FILTER (WHERE state = 'unknown' AND due_at IS NOT NULL),
			coalesce((SELECT split_part(detail, 'still unknown. ', 2) FROM drumbeat.timeline
				WHERE run_id = $1 AND step = 'settled' AND detail LIKE '%still unknown. %' ORDER BY id DESC LIMIT 1), '')
		FROM drumbeat.batches b WHERE run_id = $1 AND (state IN ('sending', 'unknown') OR reason = 'test_wait')`, runID).
		Scan(&l.InCall, &l.AwaitWinner, &l.Sought, &l.Undecided, &l.SoughtSince, &l.Unproven)
	return l, err
}

// Letters is some open dead letters.
type Letters struct {
	Open, LatestID int64
	LatestError    string
}

// LettersOf returns a run's or, for run 0, those that belong to none.
func (r System) LettersOf(ctx context.Context, runID int64) (l Letters, err error) {
	err = r.pool.QueryRow(ctx, `
		SELECT open, coalesce(latest, 0), coalesce((SELECT error FROM drumbeat.dead_letters WHERE id = latest), '')
		FROM (SELECT count(*) AS open, max(id) AS latest FROM drumbeat.dead_letters WHERE closed_at IS NULL AND coalesce(run_id, 0) = $1) letters`, runID).
		Scan(&l.Open, &l.LatestID, &l.LatestError)
	return l, err
}
