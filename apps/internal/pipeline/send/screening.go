package send

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/screen"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// A batch that needs several calls is screened again once its screening is this much older than the lead.
const screeningLife = time.Second

// screening is a job's last one, which the batch's further calls may use again.
type screening struct {
	*screen.Result
	reading  *reading
	revision int
	// read counts the people who were read, and partial means that they are only the batch's leading members.
	read       int
	partial    bool
	took       time.Duration
	validUntil time.Time
}

// screenAndCall screens the batch, and then makes a call, sets people aside, or stops what cannot go on.
func (j *job) screenAndCall(ctx context.Context, b *ledger.Batch) error {
	screened, err := j.screen(ctx, b)
	switch {
	case audience.IsFault(err):
		j.log.Warn("run paused", "error", err)
		return j.Ledger.Runs.PauseForFault(ctx, b, err.Error())
	case err != nil:
		return j.holdUnreadable(ctx, b, err)
	case j.setBack:
		return nil
	}
	aside := slices.Concat(screened.Failed, screened.Waiting)
	if len(aside) == 0 {
		aside, err = j.beyondDomainPaces(ctx, b, screened.Recipients)
	}
	switch {
	case err != nil:
		return err
	case len(screened.Recipients) == 0 || len(aside) > 0:
		return j.setAside(ctx, b, screened, aside)
	}
	return j.callAccount(ctx, b, screened)
}

func (j *job) setAside(ctx context.Context, b *ledger.Batch, screened *screen.Result, parts []ledger.Part) error {
	if err := j.Ledger.Batches.SetAside(ctx, b, screened.Skips, parts); err != nil || len(screened.Failed) == 0 {
		return err
	}
	failed := peopleIn(screened.Failed)
	j.log.Warn("not rendered", "recipients", failed[ledger.Failed], "error", screened.Failed[0].Reason)
	j.Metrics.Publish(failed.metrics()...)
	// With nobody left the row itself has failed, which is no dead letter.
	j.closed = int(failed[ledger.Failed])+len(screened.Skips.UserIDs) == len(b.Members)
	return nil
}

// screen returns no result if it has set j.setBack.
func (j *job) screen(ctx context.Context, b *ledger.Batch) (*screen.Result, error) {
	j.startTimer(b)
	began := j.Clock.Now()
	if last := j.screened; last.revision == b.RunRevision && began.Before(last.validUntil) && last.reading.variant == b.Variant && len(last.Waiting)+len(last.Failed) == 0 {
		if last.partial || last.Size() != len(b.Members) {
			last.KeepOnly(b.Members)
		}
		if last.Size() > 0 {
			return last.Result, nil
		}
	}
	r, err := j.reading(ctx, b)
	if err != nil {
		return nil, err
	}
	setbacks := j.timer.Setbacks
	j.screened, err = j.screenAfresh(ctx, b, r, b.Members, setbacks, math.MaxInt64)
	took := j.Clock.Now().Sub(began)
	if err == nil {
		if shrinkBy*took < screeningTimeout/2 {
			j.timer.Setbacks = max(setbacks-1, 0)
		}
		j.timeScreening(b, r, took)
		return j.screened.Result, nil
	}
	// After a failed sign-in, a second try might get an older connection, and so blame the campaign.
	if audience.IsFault(err) || postgres.SignInFailed(err) || !j.screensWhenBare(ctx, b, r) {
		return nil, err
	}
	if setbacks >= mostSetbacks {
		return nil, audience.Fault(fmt.Sprintf("screening its people failed, or took over %v, again and again, while their addresses alone can be read; %s: %v",
			screeningTimeout, r.Advice(), err))
	}
	j.log.Warn("its people will be read in smaller parts", "error", err)
	j.timer.Setbacks++
	j.timeScreening(b, r, took)
	j.setBack = true
	return nil, nil
}

// screenAfresh screens the leading people of b's run, or all. The screening is valid for at most longestLife.
func (s *Sender) screenAfresh(ctx context.Context, b *ledger.Batch, r *reading, userIDs []string, setbacks int, longestLife time.Duration) (screening, error) {
	began := s.Clock.Now()
	ctx, cancel := context.WithTimeout(ctx, screeningTimeout)
	defer cancel()
	for {
		leading := r.leading(userIDs, setbacks)
		result, err := s.Screener.People(ctx, r.Content, leading)
		if oversize, is := errors.AsType[audience.Oversize](err); is {
			r.bytesEach.Store(int64(oversize.BytesEach))
			continue
		} else if err != nil {
			return screening{}, err
		}
		ended := s.Clock.Now()
		r.learn(result)
		return screening{
			Result: result, reading: r, revision: b.RunRevision, read: len(leading), partial: len(leading) < len(userIDs),
			took: ended.Sub(began), validUntil: ended.Add(min(lead(b)+screeningLife, longestLife)),
		}, nil
	}
}

// screensWhenBare tells a campaign's own trouble, which must not hold the lane, from that of the database or of Redis.
func (j *job) screensWhenBare(ctx context.Context, b *ledger.Batch, r *reading) bool {
	ctx, cancel := context.WithTimeout(ctx, screeningTimeout)
	defer cancel()
	if err := j.renewLease(ctx, b); err != nil {
		return false
	}
	bare, err := j.Screener.Bare(ctx, r.Content)
	if err == nil {
		_, err = j.Screener.People(ctx, bare, b.Members)
	}
	return err == nil
}

// holdUnreadable is how a filter fails closed.
func (j *job) holdUnreadable(ctx context.Context, b *ledger.Batch, err error) error {
	if ctx.Err() != nil {
		return err
	}
	j.log.Warn("lane held", "error", err)
	return j.Ledger.Lanes.HoldUnreadable(ctx, b.Run.Lane, err.Error(), j.Clock.Now().Add(unreadableWait))
}
