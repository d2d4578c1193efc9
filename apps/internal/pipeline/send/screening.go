package send

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/screen"
)

const (
	// A batch that needs several calls is screened again once its screening is this much older than the lead.
	screeningLife  = time.Second
	contentsCached = 16
)

// runRevision names a run's content. Content that is newer than its key is harmless, since the claim checks the revision.
type runRevision struct {
	runID    int64
	revision int
}

// screening is a job's last one, which the batch's further calls may use again.
type screening struct {
	*screen.Result
	revision   int
	validUntil time.Time
}

// screenAndCall screens the batch, and then makes a call, sets people aside, or stops what cannot go on.
func (j *job) screenAndCall(ctx context.Context, b *ledger.Batch) error {
	screened, err := j.screen(ctx, b)
	if j.conditionsAreAtFault(ctx, b, err) {
		// Once may be a fault of the database that has just ended.
		screened, err = j.screen(ctx, b)
		if j.conditionsAreAtFault(ctx, b, err) {
			err = audience.Fault(fmt.Sprintf("its only_if or once_per failed twice, or took over %v, while the contacts alone can be read; "+
				"index what only_if looks up: %v", screeningTimeout, err))
		}
	}
	if audience.IsFault(err) {
		j.log.Warn("run paused", "error", err)
		return j.Ledger.Runs.PauseForFault(ctx, b, err.Error())
	} else if err != nil {
		return j.holdUnreadable(ctx, b, err)
	}
	waiting := screened.Waiting
	if len(waiting) == 0 {
		waiting, err = j.beyondDomainPaces(ctx, b, screened.Recipients)
	}
	switch {
	case err != nil:
		return err
	case len(screened.Recipients) == 0 || len(waiting) > 0:
		return j.Ledger.Batches.SetAside(ctx, b, screened.Skips, waiting)
	}
	return j.callWhenReady(ctx, b, screened)
}

func (j *job) screen(ctx context.Context, b *ledger.Batch) (*screen.Result, error) {
	if last := j.screened; last.revision == b.RunRevision && j.Clock.Now().Before(last.validUntil) && len(last.Waiting) == 0 {
		last.KeepOnly(b.Members)
		return last.Result, nil
	}
	var err error
	j.screened, err = j.screenAfresh(ctx, b, b.Members, math.MaxInt64)
	return j.screened.Result, err
}

// screenAfresh screens some people of b's run. The screening is valid for at most longestLife.
func (s *Sender) screenAfresh(ctx context.Context, b *ledger.Batch, userIDs []string, longestLife time.Duration) (screening, error) {
	content, err := s.content(ctx, b)
	if err != nil {
		return screening{}, err
	}
	began := s.Clock.Now()
	ctx, cancel := context.WithTimeout(ctx, screeningTimeout)
	defer cancel()
	result, err := s.Screener.People(ctx, content, userIDs)
	if err != nil {
		return screening{}, err
	}
	ended := s.Clock.Now()
	s.screeningTook.Store(int64(ended.Sub(began)))
	return screening{result, b.RunRevision, ended.Add(min(s.lead()+screeningLife, longestLife))}, nil
}

// content is cached, which saves reading and parsing a large body for every batch.
func (s *Sender) content(ctx context.Context, b *ledger.Batch) (*screen.Content, error) {
	return s.contents.Keep(runRevision{b.Run.ID, b.RunRevision}, contentsCached, func() (*screen.Content, error) {
		ctx, cancel := context.WithTimeout(ctx, screeningTimeout)
		defer cancel()
		definition, err := s.Ledger.Runs.Definition(ctx, b.Run.ID)
		if err != nil {
			return nil, err
		}
		if definition.Channel != b.Run.Lane {
			return nil, audience.Fault(fmt.Sprintf("it began on the channel %s; set that again, or cancel it and start a new run", b.Run.Lane))
		}
		return s.Screener.Prepare(ctx, definition, screen.ForRun, b.Run.ID)
	})
}

// conditionsAreAtFault reports whether a screening that failed would pass without the campaign's
// only_if and once_per. Such a campaign is paused, so that it does not hold the lane for all.
func (s *Sender) conditionsAreAtFault(ctx context.Context, b *ledger.Batch, screeningErr error) bool {
	if screeningErr == nil || audience.IsFault(screeningErr) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, screeningTimeout)
	defer cancel()
	content, err := s.content(ctx, b)
	if err != nil || content.OnlyIf == "" && content.OncePer == "" {
		return false
	}
	definition := content.Definition
	definition.OnlyIf, definition.OncePer = "", ""
	plain, err := s.Screener.Prepare(ctx, definition, screen.ForPlan, 0)
	if err == nil {
		_, err = s.Screener.People(ctx, plain, b.Members)
	}
	return err == nil
}

// holdUnreadable is how a filter fails closed.
func (j *job) holdUnreadable(ctx context.Context, b *ledger.Batch, err error) error {
	if ctx.Err() != nil {
		return err
	}
	j.log.Warn("lane held", "error", err)
	return j.Ledger.Lanes.Hold(ctx, b.Run.Lane, ledger.Hold{Kind: ledger.HoldUnreadable, Reason: err.Error(), Until: j.Clock.Now().Add(unreadableWait)})
}
