package ledger

import (
	"context"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
)

// Engagement is what delivery events have said of one person's message.
type Engagement struct{ Delivered, Opened, Clicked bool }

const engagementsAtOnce = 5000

// It gives a row only for those who have an event. The kinds 1, 6 and 7 are those of message.EventKind.
const engagementsSQL = `
	SELECT place, who + 1 = ANY (marks), who + 6 = ANY (marks), who + 7 = ANY (marks)
	FROM drumbeat.runs r, unnest($2::bigint[]) WITH ORDINALITY asked (who, place),
		LATERAL (SELECT marks FROM drumbeat.fates WHERE run_id = r.id AND shard = drumbeat.shard_of(who, r.audience) OFFSET 0) f
	WHERE r.id = $1 AND marks && ARRAY[who + 1, who + 6, who + 7]`

// Engagements returns one for each of some of a run's people.
func (l *Ledger) Engagements(ctx context.Context, runID int64, pseudonyms *message.Pseudonyms, userIDs []string) ([]Engagement, error) {
	return l.engagements(ctx, runID, pseudonyms, userIDs)
}

func (l *shared) engagements(ctx context.Context, runID int64, pseudonyms *message.Pseudonyms, userIDs []string) (all []Engagement, err error) {
	type found struct {
		Place int
		Engagement
	}
	for some := range slices.Chunk(userIDs, engagementsAtOnce) {
		marks, engagements := make([]int64, len(some)), make([]Engagement, len(some))
		for i, id := range some {
			marks[i] = clause.Mark(pseudonyms.OfUser(id), 0)
		}
		rows := query[found](ctx, l.pool, engagementsSQL, runID, marks)
		if rows.err != nil {
			return nil, wrap(rows.err, "read the opens and clicks of run %d", runID)
		}
		for _, row := range rows.all {
			engagements[row.Place-1] = row.Engagement
		}
		all = append(all, engagements...)
	}
	return all, nil
}
