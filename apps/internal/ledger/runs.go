package ledger

import (
	"context"
	"fmt"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
)

// RunState is run_status.state.
type RunState string

// The states of a run.
const (
	RunExtracting RunState = "extracting"
	RunSending    RunState = "sending"
	RunPaused     RunState = "paused"
	RunDone       RunState = "done"
	RunFailed     RunState = "failed"
	RunCancelled  RunState = "cancelled"
	RunMissed     RunState = "missed"
)

// inProgress reports whether a run may still send.
func (s RunState) inProgress() bool { return s == RunExtracting || s == RunSending || s == RunPaused }

// Run names one occurrence of a campaign.
type Run struct {
	ID       int64
	Campaign string
	Lane     string
}

func (r Run) String() string { return r.notice().String() }

func (r Run) notice() notice.Run { return notice.Run{ID: r.ID, Campaign: r.Campaign} }

// Definition returns a run's current one.
func (l Runs) Definition(ctx context.Context, runID int64) (d campaign.Definition, err error) {
	if err := l.pool.QueryRow(ctx, `SELECT definition FROM drumbeat.runs WHERE id = $1`, runID).Scan(&d); err != nil {
		return d, fmt.Errorf("read run %d: %w", runID, err)
	}
	return d, nil
}
