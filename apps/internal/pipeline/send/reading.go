package send

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/screen"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	contentsCached = 24
	// After each setback a run's people are read in parts this many times smaller.
	shrinkBy = 4
	// A run is paused at the setback after this many. By then 15 people could not be read in time.
	mostSetbacks = 3
)

// runRevision names a run's content. Content that is newer than its key is harmless, since the claim checks the revision.
type runRevision struct {
	runID    int64
	revision int
	variant  string
	// rules is the version of the topics' rules, which bind a run in progress too.
	rules string
}

// reading is a run's content, and what this process has learnt of how many of its people can be read at once.
type reading struct {
	*screen.Content
	variant string
	// bytesEach is the size of the last people who were read.
	bytesEach atomic.Int64
}

// reading is cached, which saves reading and parsing a large body for every batch.
func (s *Sender) reading(ctx context.Context, b *ledger.Batch) (*reading, error) {
	ctx, cancel := context.WithTimeout(ctx, screeningTimeout)
	defer cancel()
	rules, err := s.Screener.RulesVersion(ctx)
	if err != nil {
		return nil, err
	}
	return s.readings.Keep(runRevision{b.Run.ID, b.RunRevision, b.Variant, rules}, contentsCached, func() (*reading, error) {
		definition, err := s.Ledger.Runs.Definition(ctx, b.Run.ID)
		if err != nil {
			return nil, err
		}
		if definition.Channel != b.Run.Lane {
			return nil, audience.Fault(fmt.Sprintf("it began on the channel %s; set that again, or cancel it and start a new run", b.Run.Lane))
		}
		if err := definition.CheckVariant(b.Variant); err != nil && b.Variant != "" && b.Variant != message.Holdout {
			return nil, audience.Fault(fmt.Sprintf("some of its people are to get the variant %s, but %v; put that one back, or cancel the run", b.Variant, err))
		}
		content, err := s.Screener.Prepare(ctx, definition.WithVariant(b.Variant), screen.ForRun, b.Run.ID)
		return &reading{Content: content, variant: b.Variant}, err
	})
}

// leading returns those to read next: a little less than a call may carry, so that they make one call.
func (r *reading) leading(userIDs []string, setbacks int) []string {
	most := len(userIDs)
	if each := int(r.bytesEach.Load()); each > 0 {
		most = provider.MostBytes / 8 * 7 / each
	}
	if setbacks > 0 {
		most = min(most, int(config.LargestBatch/math.Pow(shrinkBy, float64(setbacks))))
	}
	return userIDs[:min(max(most, 1), len(userIDs))]
}

// learn takes note of a screening that worked.
func (r *reading) learn(result *screen.Result) {
	bytes := 0
	for i := range result.Recipients {
		bytes += result.Recipients[i].Bytes()
	}
	if len(result.Recipients) > 0 {
		r.bytesEach.Store(int64(bytes / len(result.Recipients)))
	}
}
