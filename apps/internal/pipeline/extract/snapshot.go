// Package extract reads a run's audience once, and stores it as batches of user IDs: the snapshot.
package extract

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

const (
	skippedPerRow  = 1000
	cleanUpTimeout = 5 * time.Second
)

// Extractor takes snapshots.
type Extractor struct {
	Ledger    *ledger.Ledger
	Audience  *audience.Source
	BatchSize int
	Now       func() time.Time
	Log       *slog.Logger
}

// Handle is the extract queue's handler.
func (e *Extractor) Handle(ctx context.Context, delivery queue.Delivery) error {
	ticket, err := ledger.ParseTicket(delivery.Body)
	if err != nil {
		return queue.RetryAfter(0, err)
	}
	log := e.Log.With("run", ticket.RunID)
	snapshot, err := e.Ledger.Runs.BeginSnapshot(ctx, ticket.RunID)
	if err != nil {
		return ledger.UnlessStale(err)
	}
	began := e.Now()
	size, err := e.take(ctx, snapshot)
	stopping := errors.Is(ctx.Err(), context.Canceled)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	snapshot.Close(ctx)
	switch {
	case err == nil:
		log.Info("snapshot stored", "audience", size, "took", e.Now().Sub(began))
		return nil
	case errors.Is(err, ledger.ErrStale) || stopping:
		return snapshot.Abandon(ctx)
	case audience.IsFault(err):
		log.Warn("run failed", "error", err)
		return snapshot.Fail(ctx, err.Error())
	}
	log.Warn("snapshot cut off", "error", err)
	return snapshot.Retry(ctx, err.Error())
}

func (e *Extractor) take(ctx context.Context, snapshot *ledger.Snapshot) (int64, error) {
	definition := snapshot.Definition
	// Checked now, so that a typo is reported before the audience is read.
	content, err := definition.Compile()
	if err != nil {
		return 0, audience.Fault(err.Error())
	}
	size := e.BatchSize
	if definition.Pace != "" {
		own, err := pace.Parse(definition.Pace)
		if err != nil {
			return 0, audience.Fault("pace: " + err.Error())
		}
		// A batch that needs only one call does not keep other runs' batches waiting.
		size = min(size, own.CallLimit())
	}
	people, err := e.Audience.People(ctx, audience.RequestFor(content.Message, definition.Channel, definition.AudienceSQL, definition.List, definition.OnlyIf))
	if err != nil {
		return 0, err
	}
	toSend := batcher{snapshot: snapshot, size: size}
	afterCanary := batcher{snapshot: snapshot, size: size, reason: ledger.ReasonCanary}
	duplicates := batcher{snapshot: snapshot, size: skippedPerRow, reason: "duplicate_address"}
	count, toDraw := int64(0), definition.Canary
	err = people.Stream(ctx, func(m audience.Member) error {
		count++
		if definition.MaxAudience != nil && count > *definition.MaxAudience {
			return audience.Fault(fmt.Sprintf(
				"the audience has more than the %d people that max_audience allows; check the audience, or raise max_audience", *definition.MaxAudience))
		}
		// Knuth's Algorithm S gives everyone the same chance of being in the canary.
		drawn := toDraw > 0 && rand.Int64N(max(m.Of-count+1, 1)) < toDraw
		if drawn {
			toDraw--
		}
		switch {
		case m.SharesMailbox:
			return duplicates.add(ctx, m.UserID)
		case drawn || definition.Canary == 0:
			return toSend.add(ctx, m.UserID)
		}
		return afterCanary.add(ctx, m.UserID)
	})
	if err != nil {
		return 0, err
	}
	if err := errors.Join(toSend.flush(ctx), afterCanary.flush(ctx), duplicates.flush(ctx)); err != nil {
		return 0, err
	}
	return snapshot.Commit(ctx)
}

type batcher struct {
	snapshot *ledger.Snapshot
	size     int
	reason   string
	userIDs  []string
}

func (b *batcher) add(ctx context.Context, userID string) error {
	b.userIDs = append(b.userIDs, userID)
	if len(b.userIDs) < b.size {
		return nil
	}
	return b.flush(ctx)
}

func (b *batcher) flush(ctx context.Context) error {
	if len(b.userIDs) == 0 {
		return nil
	}
	full := b.userIDs
	b.userIDs = make([]string, 0, len(full))
	return b.snapshot.Add(ctx, full, b.reason)
}
