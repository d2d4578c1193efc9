package app

import (
	"context"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/dispatch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/extract"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/notify"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/policy"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/schedule"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/send"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// Slow snapshots get half of the workers. Terraform's extract queue has as many.
const snapshotWorkers = 2 * ledger.SlowSnapshots

// Steps are the handlers, which are the same on every platform, and the tables of their work.
type Steps struct {
	Scheduler      *schedule.Scheduler
	Extractor      *extract.Extractor
	Retrier        *dispatch.Retrier
	Requeuer       *dispatch.Requeuer
	Notifier       *notify.Notifier
	Relay          *outbox.Relay
	CrawlScheduler *crawl.Scheduler
	// Lanes is by channel.
	Lanes map[string]*Lane

	Chores    map[ChoreKind][]Chore
	Consumers []Consumer
}

// Lane is the handlers of one channel.
type Lane struct {
	// Releaser is nil if the channel has only a queue of single messages.
	Releaser *dispatch.Releaser
	Settler  *send.Settler
	// The senders are nil if an account's settings are missing or wrong. A process that is to send checks App.Providers first.
	Sender  *send.Sender
	Singles *send.SingleSender
}

// Steps builds the handlers.
func (a *App) Steps(ctx context.Context, p Platform) (*Steps, error) {
	relay, err := a.relay(ctx)
	if err != nil {
		return nil, err
	}
	l := a.newLedger(p.LostAfter)
	crawlScheduler := a.crawlScheduler(l, p)
	steps := &Steps{
		Scheduler:      &schedule.Scheduler{Ledger: l, Off: map[string]error{}, Extract: p.Queues[ExtractQueue], Crawl: crawlScheduler.Tick, Log: a.LogFor("scheduler")},
		Extractor:      a.extractor(l, p),
		Retrier:        &dispatch.Retrier{Ledger: l, Releasers: map[string]*dispatch.Releaser{}, Now: a.Clock.Now},
		Requeuer:       &dispatch.Requeuer{Ledger: l, Queues: p.singlesQueues()},
		Notifier:       &notify.Notifier{Ledger: l, Schema: a.Schema, Labels: queueNames(), Slack: a.Slack(), Now: a.Clock.Now, Log: a.LogFor("notifier")},
		Relay:          relay,
		CrawlScheduler: crawlScheduler,
		Lanes:          map[string]*Lane{},
	}
	for _, ch := range channel.Names {
		if p.Queues[ch] == nil {
			steps.Scheduler.Off[ch] = p.WhyOff(ch)
		}
		if p.Queues[ch] != nil || p.Queues[SinglesQueue(ch)] != nil {
			steps.Lanes[ch] = a.lane(ctx, l, ch, p)
			steps.Retrier.Releasers[ch] = steps.Lanes[ch].Releaser
		}
	}
	a.fillTables(steps, p)
	return steps, nil
}

func (a *App) extractor(l *ledger.Ledger, p Platform) *extract.Extractor {
	const renewEvery = ledger.SnapshotSilence / 4
	return &extract.Extractor{
		Screener: a.Operator.Screener,
		Ledger:   l, Audience: a.Audience, BatchSize: a.Settings.BatchSize, DomainPaces: a.Rules.DomainPaces, Now: a.Clock.Now, Log: a.LogFor("extractor"),
		RenewEvery: renewEvery, Silence: ledger.SnapshotSilence,
		// One that steps aside must wait for a tick, so one that is much shorter than a tick is let finish.
		SlowAfter: max(renewEvery, p.Tick/2),
	}
}

func (a *App) planner(p Platform) *operate.Planner {
	return &operate.Planner{Operator: a.Operator, NoSecrets: p.SecretsByFunction, RenewEvery: time.Second, Log: a.LogFor("planner")}
}

func (a *App) lane(ctx context.Context, l *ledger.Ledger, channel string, p Platform) *Lane {
	s := a.Settings
	lane := &Lane{Settler: &send.Settler{
		Ledger: l, Lane: channel, Accounts: a.Providers, MaxAttempts: s.MaxAttempts, Settle: s.Settle, Timeout: s.SendTimeout, Clock: a.Clock, Log: a.LogFor("settler"),
	}}
	if q := p.Queues[channel]; q != nil {
		lane.Releaser = &dispatch.Releaser{
			Ledger: l, Lane: channel, Queue: q, Pace: a.Rules.Paces[channel],
			Groups: s.Lanes[channel].Concurrency, Tick: p.Tick, MaxBatches: p.MaxBatches, MessageCost: p.MessageCost, Log: a.LogFor("extractor"),
		}
	}
	if a.Providers.CheckChannel(ctx, channel) == nil {
		providers := func(ctx context.Context, account string) (provider.Provider, error) {
			return a.Providers.ProviderOf(ctx, account, channel)
		}
		caller := func(step string) send.Caller {
			return send.Caller{
				Ledger: l, Screener: a.screener(), Providers: providers, Timeout: s.SendTimeout, Clock: a.Clock, Log: a.LogFor(step), Metrics: p.Metrics,
				Limits: policy.Limits{MaxAttempts: s.MaxAttempts, RetryDelay: s.RetryDelay},
			}
		}
		lane.Sender = &send.Sender{Caller: caller("sender"), Pace: a.Rules.Paces[channel], DomainPaces: a.Rules.DomainPaces, OwnPaceWait: 2 * p.Tick, Retries: p.Queues[RetryQueue]}
		// With more workers, batches overlap anyway.
		if q, inMemory := p.Queues[channel].(*queue.Memory); inMemory && s.Lanes[channel].Concurrency == 1 {
			lane.Sender.Peek = q.Peek
		}
		lane.Singles = &send.SingleSender{Caller: caller(SinglesLane), Channel: channel, Queues: p.singlesQueues()}
	}
	return lane
}
