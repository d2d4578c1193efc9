package app

import (
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/send"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/metrics"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

// The queues' names. A lane's is its channel.
const (
	ExtractQueue    = "extract"
	RetryQueue      = "retry"
	CrawlQueue      = "crawl"
	DeadLetterQueue = "dead letters"
)

// SinglesLane is the released name of all that sends single messages, in settings, logs and metrics.
const SinglesLane = "instant"

// SinglesQueue names the queue of a channel's single messages.
func SinglesQueue(channel string) string { return SinglesLane + "-" + channel }

// queueNames lists "instant-email" before "email", since a queue is recognised by the end of its name.
func queueNames() (names []string) {
	for _, ch := range channel.Names {
		names = append(names, SinglesQueue(ch), ch)
	}
	return append(names, ExtractQueue, RetryQueue, CrawlQueue, SinglesLane)
}

// Platform is what differs between running on Lambda and in one process.
type Platform struct {
	// Queues has, by name, those that this process can publish to.
	Queues map[string]queue.Publisher
	// WhyOff says what a channel that has no lane lacks.
	WhyOff func(channel string) error
	// Tick is the time between ticks.
	Tick time.Duration
	// LostAfter is how long a message may go unhandled before its work is offered again.
	LostAfter time.Duration
	// MaxBatches caps a lane's window.
	MaxBatches int
	// MessageCost is the least time that a lane's sender is given for a message.
	MessageCost time.Duration
	// Metrics is nil where none are published.
	Metrics metrics.Sink
	// SecretsByFunction means that only what sends has the providers' secrets.
	SecretsByFunction bool
	// NoTestSends says why the console sends no tests, or is nil.
	NoTestSends error
	// CrawlsInProcess makes the crawler a chore. Otherwise its queue wakes it, and NoCrawler says why there is none, or is nil.
	CrawlsInProcess bool
	NoCrawler       error
}

// singlesQueues is by channel.
func (p Platform) singlesQueues() map[string]queue.Publisher {
	queues := map[string]queue.Publisher{}
	for _, ch := range channel.Names {
		if q := p.Queues[SinglesQueue(ch)]; q != nil {
			queues[ch] = q
		}
	}
	return queues
}

// Channels returns those that have any provider setting, or else email, whose settings are then asked for.
func (a *App) Channels() []string {
	wanted := slices.DeleteFunc(slices.Clone(channel.Names), func(ch string) bool { return !a.Providers.Wants(ch) })
	if len(wanted) == 0 {
		return []string{channel.Default}
	}
	return wanted
}

// MemoryQueues are the queues of a site that runs in one process, by name.
type MemoryQueues map[string]*queue.Memory

// MemoryQueues returns empty queues, set up as Terraform sets up those on SQS.
func (a *App) MemoryQueues() MemoryQueues {
	s := a.Settings
	dead := queue.NewMemory(queue.MemoryOptions{Name: DeadLetterQueue, Visibility: time.Minute, Now: a.Clock.Now})
	queues := MemoryQueues{DeadLetterQueue: dead}
	add := func(name string, fifo bool, longestWork time.Duration) {
		queues[name] = queue.NewMemory(queue.MemoryOptions{
			Name: name, FIFO: fifo, Visibility: longestWork + time.Minute, Now: a.Clock.Now,
			// The margin lets the ledger, not the queue, count the attempts.
			MaxReceives: max(s.MaxAttempts+2, 5), DeadLetters: dead,
		})
	}
	add(ExtractQueue, false, s.SnapshotTimeout)
	add(RetryQueue, false, 0)
	for _, channel := range a.Channels() {
		add(channel, true, send.CallWithin+s.SendTimeout)
		// With a group for each message, order means nothing, and a plain queue is quicker to search.
		add(SinglesQueue(channel), false, 2*s.SendTimeout)
	}
	return queues
}

// InProcess is the platform of drumbeat serve.
func (a *App) InProcess(queues MemoryQueues) Platform {
	return Platform{
		Queues: Publishers(queues), WhyOff: a.Providers.Missing, CrawlsInProcess: true,
		Tick: time.Second, LostAfter: 30 * time.Second, MaxBatches: 64,
	}
}

// Publishers returns queues as a Platform takes them.
func Publishers[Q queue.Publisher](queues map[string]Q) map[string]queue.Publisher {
	all := map[string]queue.Publisher{}
	for name, q := range queues {
		all[name] = q
	}
	return all
}
