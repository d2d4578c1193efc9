package ledger

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

// Ticket is a queue message. It names a batch or a single message to send, a run to take the snapshot of,
// a plan to make, a goal to read, or the crawler to wake. Messages outlive an upgrade, so fields may be added to its JSON but never changed.
type Ticket struct {
	BatchID    int64    `json:"batch_id,omitempty"`
	RunID      int64    `json:"run_id"`
	SingleID   int64    `json:"notification_id,omitempty" db:"-"`
	Crawl      bool     `json:"crawl,omitempty" db:"-"`
	PlanID     int64    `json:"plan_id,omitempty" db:"-"`
	Goal       bool     `json:"goal,omitempty" db:"-"`
	Generation int      `json:"generation,omitempty"`
	UserIDs    []string `json:"user_ids,omitempty"`
}

// Body returns the ticket as a message's body.
func (t Ticket) Body() string {
	body, _ := json.Marshal(t) // numbers and strings always encode
	return string(body)
}

// DeduplicationID differs for each release of a batch.
func (t Ticket) DeduplicationID() string { return fmt.Sprintf("%d:%d", t.BatchID, t.Generation) }

// SingleMessages gives each single message a group of its own, so that none waits behind another.
func SingleMessages(tickets ...Ticket) (messages []queue.Message) {
	for _, t := range tickets {
		messages = append(messages, queue.Message{
			Body: t.Body(), Group: fmt.Sprint("n", t.SingleID), DeduplicationID: fmt.Sprintf("n%d:%d", t.SingleID, t.Generation),
		})
	}
	return messages
}

// ParseTicket reads a message's body.
func ParseTicket(body string) (Ticket, error) {
	var t Ticket
	if err := json.Unmarshal([]byte(body), &t); err != nil {
		return t, fmt.Errorf("the message is not Drumbeat's: %w", err)
	}
	if (t.RunID > 0) == (t.SingleID > 0 || t.Crawl || t.PlanID > 0) || t.RunID < 0 || t.BatchID < 0 || t.Generation < 0 || t.Generation > 1<<30 {
		return t, fmt.Errorf("the message is not Drumbeat's: it names run %d and batch %d", t.RunID, t.BatchID)
	}
	return t, nil
}

// Message is the release as its lane's queue takes it.
func (r Release) Message(lane string) queue.Message {
	return queue.Message{Body: r.Body(), Group: fmt.Sprintf("%s-%d", lane, r.Group), DeduplicationID: r.DeduplicationID()}
}

// ParseBatchTicket is ParseTicket for a queue that has only batches.
func ParseBatchTicket(body string) (Ticket, error) {
	t, err := ParseTicket(body)
	if err == nil && t.BatchID == 0 {
		err = errors.New("the message names no batch")
	}
	return t, err
}
