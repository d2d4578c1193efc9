package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// Event is a row of the function history.
type Event struct {
	Campaign string     `json:"campaign"`
	RunID    int64      `json:"run_id"`
	Outcome  string     `json:"outcome"`
	Reason   string     `json:"reason"`
	At       *time.Time `json:"at"`
}

// History returns what happened to one person in each run, oldest first.
func (l *Ledger) History(ctx context.Context, userID string) ([]Event, error) {
	return collect[Event](l.Pool.Query(ctx, `SELECT campaign, run_id, outcome, reason, at FROM drumbeat.history($1)`, userID))
}

// PersonEvent is an Event of one of a person's IDs.
type PersonEvent struct {
	UserID string `json:"user_id"`
	Event
	// Delivery is what the provider, or the person, has since said of the message.
	Delivery []string `json:"delivery"`
}

// Histories returns the History of each ID. storedUnder gives the pseudonyms that an ID's delivery events may have.
func (l *Ledger) Histories(ctx context.Context, userIDs []string, storedUnder func(userID string) []message.Pseudonym) ([]PersonEvent, error) {
	all := []PersonEvent{}
	for _, id := range userIDs {
		events, err := l.History(ctx, id)
		var fates map[int64][]message.Fate
		if len(events) > 0 {
			fates, err = l.FatesOf(ctx, storedUnder(id)...)
		}
		if err != nil {
			return nil, err
		}
		for _, e := range events {
			event := PersonEvent{id, e, []string{}}
			for _, fate := range fates[e.RunID] {
				if e.Outcome != "skipped" { // or they are of whoever got the mailbox's copy
					event.Delivery = append(event.Delivery, fate.String())
				}
			}
			all = append(all, event)
		}
	}
	return all, nil
}

// Someone whose outcome is unknown may have the message, and so counts as reached.
// An array is opened only if one of the sorted keys, $1, lies within its bounds.
const reachedSQL = `
	SELECT member FROM drumbeat.batches b, unnest(drumbeat.without(b.user_ids, b.skipped_ids)) member
	WHERE b.state IN ('sent', 'unknown') AND drumbeat.id_range(b.low_id, b.high_id, '[]') && drumbeat.id_range(($1::text[])[1], $2, '[]')
		AND (b.low_id = ANY ($1) OR width_bucket(b.high_id, $1) > width_bucket(b.low_id, $1))
		AND b.run_id = ANY (ARRAY(SELECT id FROM drumbeat.runs WHERE (campaign_id = $4 OR campaign = $5) AND id <> $6))
		AND b.called_at > $7::timestamptz - $8::text::interval AND member = ANY ($3)`

// Reached returns those of userIDs whom the campaign has reached within its once_per, other than in the given run.
func (l *Ledger) Reached(ctx context.Context, d Definition, runID int64, userIDs []string) ([]string, error) {
	if d.OncePer == "" || len(userIDs) == 0 {
		return nil, nil
	}
	keys := make([]string, len(userIDs))
	for i, id := range userIDs {
		keys[i] = sortKey(id)
	}
	slices.Sort(keys)
	reached, err := column[string](l.Pool.Query(ctx, reachedSQL, keys, keys[len(keys)-1], userIDs, d.CampaignID, d.Campaign, runID, l.Clock.Now(), d.OncePer))
	if err != nil {
		return nil, fmt.Errorf("cannot check once_per: %w", err)
	}
	return reached, nil
}
