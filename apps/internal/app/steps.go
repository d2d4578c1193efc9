package app

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/extract"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/notify"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/schedule"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/send"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// The queues' labels. A lane's is its channel.
const (
	ExtractQueue = "extract"
	CrawlQueue   = "crawl"
	InstantLane  = "instant"
)

// Platform is what differs between running on Lambda and in one process.
type Platform struct {
	Extract queue.Publisher
	// Lanes and Instant have a queue for each channel that is on.
	Lanes, Instant map[string]queue.Publisher
	// WhyOff says what a channel that is not on lacks.
	WhyOff func(channel string) error
	// Next has nothing for a queue that cannot show what is to come.
	Next map[string]send.NextFunc
	// Tick is the time between ticks.
	Tick time.Duration
	// LostAfter is how long a message may go unheard of before its work is offered again.
	LostAfter time.Duration
	// MaxBatches caps a lane's window.
	MaxBatches int
	// NoTestSends says why the console sends no tests, or is nil.
	NoTestSends error
	// Crawl wakes the crawler, unless that looks for work by itself. NoCrawler says why there is none, or is nil.
	Crawl     queue.Publisher
	NoCrawler error
}

// Steps are the handlers, which are the same on every platform.
type Steps struct {
	Scheduler *schedule.Scheduler
	Extractor *extract.Extractor
	Requeuer  *extract.Requeuer
	Notifier  *notify.Notifier
	Courier   *outbox.Courier
	Warden    *crawl.Warden
	// Lanes is by channel.
	Lanes map[string]*Lane
}

// Lane is the handlers of one channel. Its Releaser is nil if it has only an instant queue.
type Lane struct {
	Releaser *extract.Releaser
	Sender   *send.Sender
	Instant  *send.Instant
	Settler  *send.Settler
}

// Steps builds the handlers. A caller that will send on a channel checks App.Provider first, since a step that only queues needs none.
func (a *App) Steps(ctx context.Context, p Platform) (*Steps, error) {
	courier, err := a.courier(ctx)
	if err != nil {
		return nil, err
	}
	a.Ledger.LostAfter = p.LostAfter
	warden := a.warden(p)
	steps := &Steps{
		Scheduler: &schedule.Scheduler{Ledger: a.Ledger, Off: map[string]error{}, Extract: p.Extract, Prepare: warden.Tick, Log: a.logFor("scheduler")},
		Extractor: &extract.Extractor{Ledger: a.Ledger, Audience: a.Audience, BatchSize: a.Settings.BatchSize, Log: a.logFor("extractor")},
		Requeuer:  &extract.Requeuer{Ledger: a.Ledger, Queues: p.Instant},
		Notifier:  &notify.Notifier{Ledger: a.Ledger, Labels: queueLabels(), Slack: a.slack(), Log: a.logFor("notifier")},
		Courier:   courier,
		Warden:    warden,
		Lanes:     map[string]*Lane{},
	}
	for _, channel := range message.Channels {
		if p.Lanes[channel] == nil {
			steps.Scheduler.Off[channel] = p.WhyOff(channel)
		}
		if p.Lanes[channel] != nil || p.Instant[channel] != nil {
			steps.Lanes[channel] = a.lane(ctx, channel, p)
		}
	}
	return steps, nil
}

// queueLabels has the longer first, as one is the end of another.
func queueLabels() (labels []string) {
	for _, channel := range message.Channels {
		labels = append(labels, InstantLane+"-"+channel, channel)
	}
	return append(labels, ExtractQueue, CrawlQueue, InstantLane)
}

func (a *App) lane(ctx context.Context, channel string, p Platform) *Lane {
	s := a.Settings
	lane := &Lane{Sender: a.Sender(channel), Instant: &send.Instant{Sender: a.Sender(channel), LogDelay: s.RetryDelay}}
	lane.Sender.Provider, _ = a.Provider(ctx, channel)
	lane.Sender.Patience, lane.Sender.Next = 2*p.Tick, p.Next[channel]

	impatient := *a.Ledger
	impatient.RetryDelay = min(s.RetryDelay, send.InstantRetry)
	lane.Instant.Ledger, lane.Instant.Provider, lane.Instant.Log = &impatient, lane.Sender.Provider, a.logFor(InstantLane)

	lane.Settler = &send.Settler{Ledger: a.Ledger, Lane: channel, Provider: lane.Sender.Provider, Settle: s.Settle, Timeout: s.SendTimeout, Log: a.logFor("settler")}
	if _, hasLog := lane.Sender.Provider.(provider.Log); !hasLog {
		// There is nothing to wait for but an answer that is being recorded late.
		lane.Settler.Settle = min(s.Settle, s.SendTimeout+2*send.WrapUp)
	}
	if q := p.Lanes[channel]; q != nil {
		lane.Releaser = &extract.Releaser{
			Ledger: a.Ledger, Lane: channel, Queue: q, Pace: a.Paces[channel],
			Groups: s.Lanes[channel].Concurrency, Tick: p.Tick, MaxBatches: p.MaxBatches, Log: a.logFor("extractor"),
		}
	}
	return lane
}

// EachLane does something for every channel, even if it fails for one.
func (s *Steps) EachLane(do func(channel string, lane *Lane) error) error {
	var errs []error
	for _, channel := range message.Channels {
		if lane := s.Lanes[channel]; lane != nil {
			errs = append(errs, do(channel, lane))
		}
	}
	return errors.Join(errs...)
}

// Release fills every lane's window.
func (s *Steps) Release(ctx context.Context) error {
	return s.EachLane(func(_ string, lane *Lane) (err error) {
		if lane.Releaser != nil {
			_, err = lane.Releaser.Release(ctx)
		}
		return err
	})
}

func (a *App) logFor(step string) *slog.Logger { return a.Log.With("step", step) }

// Sender returns a channel's sender, which also makes plans. To send, it needs a Provider.
func (a *App) Sender(channel string) *send.Sender {
	sender := &send.Sender{
		Ledger: a.Ledger, Audience: a.Audience, Consent: a.Consent, Filters: a.filters(), Quota: a.quota(),
		Pace: a.Paces[channel], Timeout: a.Settings.SendTimeout, Log: a.logFor("sender"),
	}
	if a.Ledger.HasLinks {
		sender.Links = a.links()
	}
	return sender
}

func (a *App) links() *consent.Links {
	return &consent.Links{Store: a.Consent, URL: a.Settings.PublicURL, Secret: a.Settings.Secret}
}
