package ledger

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
)

// SNS takes 256 KiB. Only long IDs that are full of escapes come near it.
const maxEventBytes = 250 << 10

type sentEvent struct {
	EventID  string    `json:"event_id"`
	Type     string    `json:"type"`
	Campaign string    `json:"campaign"`
	RunID    int64     `json:"run_id"`
	Channel  string    `json:"channel"`
	UserIDs  []string  `json:"user_ids"`
	SentAt   time.Time `json:"sent_at"`
}

func (l Batches) sentEvents(run Run, userIDs []string, at time.Time) []string {
	if len(l.options.Events) == 0 {
		return nil
	}
	if slices.ContainsFunc(userIDs, IsForgotten) {
		userIDs = slices.DeleteFunc(slices.Clone(userIDs), IsForgotten)
	}
	event, _ := json.Marshal(sentEvent{ // strings, numbers and a present time always encode
		EventID: "evt_" + rand.Text(), Type: "batch.sent", Campaign: run.Campaign,
		RunID: run.ID, Channel: run.Lane, UserIDs: userIDs, SentAt: at.UTC().Truncate(time.Microsecond),
	})
	if half := len(userIDs) / 2; len(event) > maxEventBytes {
		return append(l.sentEvents(run, userIDs[:half], at), l.sentEvents(run, userIDs[half:], at)...)
	}
	return []string{string(event)}
}

func (l Batches) addEvents(ctx context.Context, tx pgx.Tx, run Run, userIDs []string, at time.Time) error {
	for _, event := range l.sentEvents(run, userIDs, at) {
		for _, to := range l.options.Events {
			if err := outbox.Add(ctx, tx, to, event); err != nil {
				return err
			}
		}
	}
	return nil
}
