package app

import (
	"context"
	"log/slog"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/extract"
	"github.com/drumbeat-mail/drumbeat/apps/internal/notify"
	"github.com/drumbeat-mail/drumbeat/apps/internal/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/queue"
	"github.com/drumbeat-mail/drumbeat/apps/internal/schedule"
	"github.com/drumbeat-mail/drumbeat/apps/internal/send"
)

// The queues' labels. A lane's is its channel.
const (
	ExtractQueue = "extract"
	EmailLane    = "email"
)

// Platform is what differs between running on Lambda and in one process.
type Platform struct {
	Extract, Email queue.Publisher
	// NextEmail is nil for a queue that cannot show what is to come.
	NextEmail send.NextFunc
	// Tick is the time between ticks.
	Tick time.Duration
	// LostAfter is how long a message may go unheard of before its work is offered again.
	LostAfter time.Duration
	// MaxBatches caps a lane's window.
	MaxBatches int
}

// Steps are the handlers, which are the same on every platform.
type Steps struct {
	Scheduler *schedule.Scheduler
	Extractor *extract.Extractor
	Releaser  *extract.Releaser
	Sender    *send.Sender
	Settler   *send.Settler
	Notifier  *notify.Notifier
	Courier   *outbox.Courier
}

// Steps builds the handlers. A caller that will send or settle checks Settings.RequireProvider first.
func (a *App) Steps(ctx context.Context, p Platform) (*Steps, error) {
	courier, err := a.courier(ctx)
	if err != nil {
		return nil, err
	}
	s := a.Settings
	a.Ledger.LostAfter = p.LostAfter
	sender := a.Sender()
	sender.Patience, sender.Next = 2*p.Tick, p.NextEmail
	return &Steps{
		Scheduler: &schedule.Scheduler{Ledger: a.Ledger, Lanes: []string{EmailLane}, Extract: p.Extract, Log: a.logFor("scheduler")},
		Extractor: &extract.Extractor{Ledger: a.Ledger, Audience: a.Audience, BatchSize: s.BatchSize, Log: a.logFor("extractor")},
		Releaser: &extract.Releaser{
			Ledger: a.Ledger, Lane: EmailLane, Queue: p.Email, Pace: a.Pace,
			Groups: s.Concurrency, Tick: p.Tick, MaxBatches: p.MaxBatches, Log: a.logFor("extractor"),
		},
		Sender: sender,
		Settler: &send.Settler{
			Ledger: a.Ledger, Lane: EmailLane, Provider: sender.Provider, Settle: s.Settle, Timeout: s.SendTimeout, Log: a.logFor("settler"),
		},
		Notifier: &notify.Notifier{Ledger: a.Ledger, Labels: []string{ExtractQueue, EmailLane}, Slack: a.slack(), Log: a.logFor("notifier")},
		Courier:  courier,
	}, nil
}

func (a *App) logFor(step string) *slog.Logger { return a.Log.With("step", step) }

// Sender returns the email lane's sender, which also makes plans and test sends.
func (a *App) Sender() *send.Sender {
	sender := &send.Sender{
		Ledger: a.Ledger, Audience: a.Audience, Consent: a.Consent, Filters: a.filters(), Quota: a.quota(),
		Pace: a.Pace, Timeout: a.Settings.SendTimeout, Log: a.logFor("sender"),
	}
	sender.Provider, _ = a.emailProvider(context.Background())
	if a.Ledger.HasLinks {
		sender.Links = a.links()
	}
	return sender
}

func (a *App) links() *consent.Links {
	return &consent.Links{Store: a.Consent, URL: a.Settings.PublicURL, Secret: a.Settings.Secret}
}
