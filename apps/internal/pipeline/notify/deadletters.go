// Package notify tells people what happened: dead letters to Slack, and results to S3.
package notify

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/schema"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

const (
	// While the database is down, one process tells Slack this often.
	unfiledAlertEvery = time.Hour
	// Leaves time to tell Slack after a database that does not answer.
	fileTimeout  = 15 * time.Second
	slackTimeout = 10 * time.Second
)

// Notifier handles every dead-letter queue.
type Notifier struct {
	Ledger *ledger.Ledger
	Schema schema.Schema
	Now    func() time.Time
	// Labels are the queues' short names, which their full names end with.
	Labels []string
	// Slack is told directly when the outbox is out of reach.
	Slack outbox.Sink
	Log   *slog.Logger

	mu          sync.Mutex
	lastUnfiled time.Time
}

// Handle stores a dead letter. If it cannot, Slack is still told, and the message stays in its queue.
func (n *Notifier) Handle(ctx context.Context, delivery queue.Delivery) error {
	letter := ledger.DeadLetter{Queue: n.label(delivery.Source), MessageID: delivery.ID, Body: delivery.Body, ReceiveCount: delivery.ReceiveCount}
	ticket, _ := ledger.ParseTicket(letter.Body) // only to label the log line
	log := n.Log.With("queue", letter.Queue, "run", ticket.RunID, "batch", ticket.BatchID)

	fileCtx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	err := n.Schema.Check(fileCtx)
	if err == nil {
		err = n.Ledger.DeadLetters.File(fileCtx, letter)
	}
	if err == nil {
		log.Warn("dead letter stored", "receive_count", letter.ReceiveCount)
		return nil
	}
	if slackErr := n.alertDirectly(ctx, letter.Unfiled(err).Text); slackErr != nil {
		log.Error("cannot tell Slack either", "error", slackErr)
	}
	return fmt.Errorf("store a dead letter: %w", err)
}

func (n *Notifier) alertDirectly(ctx context.Context, text string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := n.Now()
	if now.Sub(n.lastUnfiled) < unfiledAlertEvery {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, slackTimeout)
	defer cancel()
	if err := n.Slack.Deliver(ctx, text); err != nil {
		return err
	}
	n.lastUnfiled = now
	return nil
}

// label turns "drumbeat-email.fifo" or "drumbeat-email-dlq.fifo" into "email".
func (n *Notifier) label(source string) string {
	name := strings.TrimSuffix(strings.TrimSuffix(source, ".fifo"), "-dlq")
	for _, label := range n.Labels {
		if name == label || strings.HasSuffix(name, "-"+label) {
			return label
		}
	}
	return name
}
