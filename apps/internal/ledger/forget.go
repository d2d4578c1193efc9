package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// ErrInFlight means that a call which holds the person has yet to be answered.
var ErrInFlight = errors.New("a batch with this person is being sent right now, so nothing was removed; try again in a minute")

type mention struct {
	BatchID, RunID int64
	Member         bool
	State          State
}

// A batch's bounds can name someone who has since been split off.
const mentionsSQL = `
	SELECT id, run_id, $1 = ANY (user_ids), state FROM drumbeat.batches
	WHERE CASE WHEN $2 BETWEEN low_id AND high_id THEN $2 IN (low_id, high_id) OR $1 = ANY (user_ids) ELSE false END
	ORDER BY id FOR NO KEY UPDATE`

// A step's snapshot that is under way may have read the ID, so it is made stale. One that is committing is waited for.
const retakeStepsSQL = `
	UPDATE drumbeat.runs r SET revision = revision + 1 FROM drumbeat.steps s
	WHERE r.finished_at IS NULL AND r.audience IS NULL AND s.campaign_id = r.campaign_id AND EXISTS (
		SELECT FROM drumbeat.follow_ups f JOIN drumbeat.batches b ON b.id = f.batch_id
		WHERE f.step_id = s.id AND NOT f.taken AND CASE WHEN $2 BETWEEN low_id AND high_id THEN $1 = ANY (user_ids) END)`

// The stand-in goes last, since a place among sorted IDs would give it away. A
// queued batch goes back to waiting, because its message has the real ID.
const forgetSQL = `
	WITH events AS (
		UPDATE drumbeat.outbox SET payload = jsonb_set(payload::jsonb, '{user_ids}', (payload::jsonb -> 'user_ids') - $1::text)::text
		WHERE CASE WHEN destination IN ('topic', 'webhook') THEN payload::jsonb -> 'user_ids' ? $1 ELSE false END
	), letters AS (
		UPDATE drumbeat.dead_letters SET body = NULL WHERE strpos(body, to_jsonb($1::text)::text) > 0
	), own_values AS (
		DELETE FROM drumbeat.audience_values WHERE user_id = $1 AND run_id = ANY (ARRAY(SELECT id FROM drumbeat.runs WHERE has_extras))
	), named AS ( -- as in the fault of a query that gives someone two rows
		UPDATE drumbeat.runs SET detail = replace(detail, ' user ' || $1 || ' ', ' a forgotten user ')
		WHERE state = 'failed' AND strpos(detail, ' user ' || $1 || ' ') > 0 RETURNING id
	), steps AS (
		UPDATE drumbeat.timeline SET detail = replace(detail, ' user ' || $1 || ' ', ' a forgotten user ') WHERE run_id IN (SELECT id FROM named)
	), plans AS ( -- which name a few people as examples
		DELETE FROM drumbeat.plans WHERE strpos(summary::text, to_jsonb($1::text)::text) > 0
			OR strpos(translate(concat(summary, failure), ';,"', '   '), ' user ' || $1 || ' ') > 0
	), superseded AS (
		DELETE FROM drumbeat.outbox WHERE destination = 'results' AND attempts = 0 AND payload = ANY ($4::bigint[]::text[])
	), results AS (
		INSERT INTO drumbeat.outbox (destination, payload) SELECT 'results', id::text FROM drumbeat.runs WHERE id = ANY ($4) AND has_results)
	UPDATE drumbeat.batches b SET
		user_ids = CASE WHEN $1 = ANY (user_ids) THEN array_remove(user_ids, $1) || m.stand_in ELSE user_ids END,
		skipped_ids = array_replace(skipped_ids, $1, m.stand_in), claimed_ids = array_replace(claimed_ids, $1, m.stand_in),
		(low_id, high_id) = (SELECT coalesce(min(key), ''), coalesce(max(key), '')
			FROM (SELECT drumbeat.sort_key(id) COLLATE "C" AS key FROM unnest(user_ids) id WHERE id <> $1) keys),
		id_bloom = NULL, suspects = 0, state = CASE state WHEN 'queued' THEN 'waiting' ELSE state END, due_at = CASE WHEN state <> 'queued' THEN due_at END
	FROM unnest($2::bigint[], $3::text[]) AS m (id, stand_in) WHERE b.id = m.id`

// Forget removes a user ID from the ledger, and returns how many runs had it.
// Their places are kept under random IDs, and one that is pending is skipped.
func (l *Ledger) Forget(ctx context.Context, userID string) (runs int, err error) {
	err = l.lanes().withAllLanes(ctx, func(tx pgx.Tx) error {
		if err := exec(ctx, tx, retakeStepsSQL, userID, sortKey(userID)); err != nil {
			return err
		}
		mentions, err := postgres.Collect[mention](tx.Query(ctx, mentionsSQL, userID, sortKey(userID)))
		if err != nil {
			return err
		}
		if slices.ContainsFunc(mentions, func(m mention) bool { return m.Member && m.State == Sending }) {
			return ErrInFlight
		}
		var batchIDs, runIDs []int64
		var standIns []string
		for _, m := range mentions {
			batchIDs, standIns = append(batchIDs, m.BatchID), append(standIns, forgottenID())
			if m.Member {
				runIDs = append(runIDs, m.RunID)
			}
		}
		runs = len(runIDs)
		return exec(ctx, tx, forgetSQL, userID, batchIDs, standIns, runIDs)
	})
	return runs, err
}
