package ledger

import (
	"context"
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Conversions finds out which of some runs' people have converted. It keeps a bit for each, by their place in their batch.
type Conversions struct {
	// Goal is what to read, and to give to Add.
	Goal audience.Goal

	experiments Experiments
	runIDs      []int64
	window      time.Duration
	byBatch     map[int64]*big.Int
	// counts is by run and then by variant.
	counts map[int64]map[string]int64
}

const goalOfRunsSQL = `
	SELECT c.goal_sql, span, min(r.started_at) - interval '1 hour', max(coalesce(r.finished_at, $2)) + span
	FROM drumbeat.experiments x JOIN drumbeat.runs r ON r.id = x.run_id JOIN drumbeat.campaigns c ON c.id = r.campaign_id, drumbeat.exactly(c.goal_window) span
	WHERE x.run_id = ANY ($1) AND c.goal_sql IS NOT NULL GROUP BY c.id, span`

// Conversions takes runs of one campaign. It returns nil if they have no goal.
func (l Experiments) Conversions(ctx context.Context, runIDs ...int64) (*Conversions, error) {
	c := &Conversions{experiments: l, runIDs: runIDs, byBatch: map[int64]*big.Int{}, counts: map[int64]map[string]int64{}}
	if err := l.pool.QueryRow(ctx, goalOfRunsSQL, runIDs, l.now()).Scan(&c.Goal.SQL, &c.window, &c.Goal.From, &c.Goal.Until); err != nil {
		return nil, noRowsAs(nil, err)
	}
	return c, nil
}

const comparedBatchesSQL = `
	SELECT id, run_id, variant, called_at, drumbeat.without(user_ids, skipped_ids) FROM drumbeat.batches
	WHERE run_id = ANY ($1) AND ` + clause.Compared + ` AND high_id >= $2 AND low_id <= $3 AND called_at IS NOT NULL`

// Add takes some users' times of conversion, each in order. It opens only the batches whose bounds overlap theirs,
// so if the users come in order of ID, all the calls together read each batch about once.
func (c *Conversions) Add(ctx context.Context, times map[string][]time.Time) error {
	low, high := bounds(slices.Collect(maps.Keys(times)))
	var batchID, runID int64
	var variant string
	var sentAt time.Time
	var members []string
	rows, _ := c.experiments.pool.Query(postgres.Allow(ctx, postgres.Bulk), comparedBatchesSQL, c.runIDs, low, high)
	_, err := pgx.ForEachRow(rows, []any{&batchID, &runID, &variant, &sentAt, &members}, func() error {
		for place, id := range members {
			own := times[id]
			if first, _ := slices.BinarySearchFunc(own, sentAt, time.Time.Compare); first < len(own) && own[first].Sub(sentAt) <= c.window && !c.Has(batchID, place) {
				c.mark(batchID, place, runID, variant)
			}
		}
		return nil
	})
	return wrap(err, "match the conversions with those who were sent to")
}

func (c *Conversions) mark(batchID int64, place int, runID int64, variant string) {
	if c.byBatch[batchID] == nil {
		c.byBatch[batchID] = new(big.Int)
	}
	if c.counts[runID] == nil {
		c.counts[runID] = map[string]int64{}
	}
	c.byBatch[batchID].SetBit(c.byBatch[batchID], place, 1)
	c.counts[runID][variant]++
}

// Has reports whether the member at a place in a batch has converted.
func (c *Conversions) Has(batchID int64, place int) bool {
	bits := c.byBatch[batchID]
	return bits != nil && bits.Bit(place) == 1
}
