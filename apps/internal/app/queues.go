package app

import (
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/send"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

// Channels returns those that have any provider setting, or else email, whose settings are then asked for.
func (a *App) Channels() []string {
	wanted := slices.DeleteFunc(slices.Clone(message.Channels), func(channel string) bool { return !a.Providers.Wants(channel) })
	if len(wanted) == 0 {
		return []string{message.Email}
	}
	return wanted
}

// MemoryQueues are the queues of a site that runs in one process.
type MemoryQueues struct {
	Extract, DeadLetters *queue.Memory
	// Lanes and Instant are by channel.
	Lanes, Instant map[string]*queue.Memory

	whyOff func(channel string) error
}

// MemoryQueues returns empty queues, set up as Terraform sets up those on SQS.
func (a *App) MemoryQueues() MemoryQueues {
	s := a.Settings
	dead := queue.NewMemory(queue.MemoryOptions{Name: "dead letters", Visibility: time.Minute, Now: a.now})
	feeding := func(name string, fifo bool, longestWork time.Duration) *queue.Memory {
		return queue.NewMemory(queue.MemoryOptions{
			Name: name, FIFO: fifo, Visibility: longestWork + time.Minute, Now: a.now,
			// Spare receipts let the ledger, not the queue, count the attempts.
			MaxReceives: max(s.MaxAttempts+2, 5), DeadLetters: dead,
		})
	}
	q := MemoryQueues{
		Extract: feeding(ExtractQueue, false, s.SnapshotTimeout), DeadLetters: dead,
		Lanes: map[string]*queue.Memory{}, Instant: map[string]*queue.Memory{}, whyOff: a.Providers.Missing,
	}
	for _, channel := range a.Channels() {
		q.Lanes[channel] = feeding(channel, true, send.Turn+s.SendTimeout)
		// With a group for each message, order means nothing, and a plain queue is quicker to search.
		q.Instant[channel] = feeding(InstantLane+"-"+channel, false, 2*s.SendTimeout)
	}
	return q
}

// Platform is that of drumbeat serve.
func (q MemoryQueues) Platform() Platform {
	p := Platform{
		Extract: q.Extract, Lanes: publishers(q.Lanes), Instant: publishers(q.Instant), WhyOff: q.whyOff, Next: map[string]send.NextFunc{},
		Tick: time.Second, LostAfter: 30 * time.Second, MaxBatches: 64,
	}
	for channel, lane := range q.Lanes {
		p.Next[channel] = lane.Next
	}
	return p
}

func publishers[Q queue.Publisher](queues map[string]Q) map[string]queue.Publisher {
	all := map[string]queue.Publisher{}
	for channel, q := range queues {
		all[channel] = q
	}
	return all
}
