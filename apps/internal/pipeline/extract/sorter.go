package extract

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/experiment"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
)

const skippedPerRow = 1000

// sorter stores each member of an audience with those who are skipped, who go first, or who wait for a canary or a test.
type sorter struct {
	snapshot *ledger.Snapshot
	split    experiment.Split
	// places numbers those that people have had, for their groups.
	places              numbering[experiment.Place]
	first, afterCanary  batcher
	skipped             map[string]batcher
	newSkipped          func(reason string) batcher
	count, seen, toDraw int64
}

func newSorter(ctx context.Context, snapshot *ledger.Snapshot, split experiment.Split, size int) *sorter {
	s := &sorter{snapshot: snapshot, split: split, skipped: map[string]batcher{}, toDraw: snapshot.Definition.Canary}
	toSend := func(reason string) batcher {
		store := func(userIDs []string, group uint32) error {
			place := s.places[group>>placeShift]
			if place.Waits {
				return snapshot.Add(ctx, userIDs, place.Variant, ledger.ReasonTestWait)
			}
			return snapshot.Add(ctx, userIDs, place.Variant, reason)
		}
		if snapshot.Grouped {
			return &byGroup{size: size, store: store}
		}
		return &inOrder{size: size, store: func(userIDs []string) error { return store(userIDs, 0) }}
	}
	s.first, s.afterCanary = toSend(""), toSend(ledger.ReasonCanary)
	s.newSkipped = func(reason string) batcher {
		return &inOrder{size: skippedPerRow, store: func(userIDs []string) error { return snapshot.Add(ctx, userIDs, "", reason) }}
	}
	return s
}

func (s *sorter) add(ctx context.Context, m audience.Member) error {
	s.count++
	if limit := s.snapshot.Definition.MaxAudience; limit != nil && s.count > *limit {
		return audience.Fault(fmt.Sprintf("the audience has more than the %d people that max_audience allows; check the audience, or raise max_audience", *limit))
	}
	place := s.split.Place(m.UserID)
	drawn := s.draw(m, place)
	if m.Skip != "" {
		if s.skipped[m.Skip] == nil {
			s.skipped[m.Skip] = s.newSkipped(m.Skip)
		}
		return s.skipped[m.Skip].add(m)
	}
	if m.Values != "" {
		if err := s.snapshot.AddValues(ctx, m.UserID, []byte(m.Values)); err != nil {
			return err
		}
	}
	m.Group |= s.places.of(place) << placeShift
	if drawn || s.snapshot.Definition.Canary == 0 {
		return s.first.add(m)
	}
	return s.afterCanary.add(m)
}

// draw reports whether a member is in the canary. Knuth's Algorithm S gives the same chance to all who would be sent to at once.
func (s *sorter) draw(m audience.Member, place experiment.Place) bool {
	if m.Of == 0 {
		return false // a step's follow_if has left them out
	}
	left := float64(m.Of-s.seen) * s.split.FirstShare()
	s.seen++
	if s.toDraw == 0 || place.Waits || place.Variant == message.Holdout || rand.Float64()*left >= float64(s.toDraw) {
		return false
	}
	s.toDraw--
	return true
}

// close stores those who are left.
func (s *sorter) close() error {
	err := errors.Join(s.first.close(), s.afterCanary.close())
	for _, reason := range slices.Sorted(maps.Keys(s.skipped)) {
		err = errors.Join(err, s.skipped[reason].close())
	}
	return err
}
