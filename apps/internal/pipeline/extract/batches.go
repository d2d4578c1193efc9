package extract

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
)

// People are grouped a stretch at a time, in order of ID. That bounds the memory, how long
// a rare language waits for its turn, and how many batches have bounds around any one ID.
const (
	stretchBatches = 200
	stretchBytes   = 8 << 20
)

// batcher puts people into batches, and stores each.
type batcher interface {
	add(audience.Member) error
	// close stores those who are left.
	close() error
}

// inOrder fills one batch after another.
type inOrder struct {
	size    int
	store   func(userIDs []string) error
	userIDs []string
}

func (b *inOrder) add(m audience.Member) error {
	b.userIDs = append(b.userIDs, m.UserID)
	if len(b.userIDs) < b.size {
		return nil
	}
	return b.close()
}

func (b *inOrder) close() error {
	if len(b.userIDs) == 0 {
		return nil
	}
	full := b.userIDs
	b.userIDs = make([]string, 0, len(full))
	return b.store(full)
}

// byGroup makes batches that each need one call. A zone too small to fill one shares it with the nearest zones.
type byGroup struct {
	size  int
	store func(userIDs []string, group uint32) error

	stretch []groupMember
	bytes   int
	// quiet has batches of people in quiet hours, with their IDs joined. As many as
	// fit are stored last, so that setting them aside does not delay those who are due.
	quiet      []joinedBatch
	quietBytes int
}

type joinedBatch struct {
	userIDs string
	group   uint32
}

type groupMember struct {
	userID string
	group  uint32
	place  int32
}

// PostgreSQL's text cannot hold this, so no ID does.
const idSeparator = "\x00"

func (b *byGroup) add(m audience.Member) error {
	// A copy, since the ID is a slice of many.
	b.stretch = append(b.stretch, groupMember{strings.Clone(m.UserID), m.Group, int32(len(b.stretch))})
	b.bytes += len(m.UserID)
	// Stretches are of equal length, since a short one at the end would make small batches.
	stretches := divideUp(m.Of, int64(stretchBatches*b.size))
	if int64(len(b.stretch)) < divideUp(m.Of, stretches) && b.bytes < stretchBytes {
		return nil
	}
	return b.endStretch()
}

func divideUp(a, b int64) int64 { return (a + b - 1) / b }

func (b *byGroup) endStretch() error {
	for _, batch := range cut(b.stretch, b.size) {
		userIDs := make([]string, len(batch))
		for i, m := range batch {
			userIDs[i] = m.userID
		}
		if batch[0].group&quietBit != 0 && b.quietBytes < stretchBytes {
			joined := strings.Join(userIDs, idSeparator)
			b.quiet, b.quietBytes = append(b.quiet, joinedBatch{joined, batch[0].group}), b.quietBytes+len(joined)
		} else if err := b.store(userIDs, batch[0].group); err != nil {
			return err
		}
	}
	b.stretch, b.bytes = b.stretch[:0], 0
	return nil
}

func (b *byGroup) close() error {
	err := b.endStretch()
	for i := 0; err == nil && i < len(b.quiet); i++ {
		err = b.store(strings.Split(b.quiet[i].userIDs, idSeparator), b.quiet[i].group)
	}
	return err
}

// cut sorts people into batches whose members differ only by zone. The batches are in the
// order of their first members, so the languages take turns.
func cut(people []groupMember, size int) (batches [][]groupMember) {
	byPlace := func(a, b groupMember) int { return cmp.Compare(a.place, b.place) }
	slices.SortFunc(people, func(a, b groupMember) int { return cmp.Or(cmp.Compare(a.group, b.group), byPlace(a, b)) })
	for len(people) > 0 {
		n := 1
		for n < min(len(people), 2*size) && people[n].group&^zoneBits == people[0].group&^zoneBits {
			n++
		}
		if n > size {
			n = (n + 1) / 2 // the last two are halves, since a call to a few takes as long as any
		}
		slices.SortFunc(people[:n], byPlace)
		batches, people = append(batches, people[:n]), people[n:]
	}
	slices.SortFunc(batches, func(a, b []groupMember) int { return byPlace(a[0], b[0]) })
	return batches
}
