package simulation

// The handlers, chores and commands are called from this file alone. The rest go by SQL, HTTP, the queues and the sandbox.

import (
	"errors"
	"net/http"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

// handlers is one process's share of the product.
type handlers struct {
	app     *app.App
	steps   *app.Steps
	lane    *app.Lane
	gateway http.Handler
}

func (w *world) newProcess() *process {
	p := &process{world: w}
	p.app = w.NewProcess(app.Options{Clock: p, Transport: p, Tracer: p}).App
	platform := w.Queues.Platform()
	platform.Extract = lossyQueue{p, w.extractQueue()}
	platform.Lanes[w.channel()] = lossyQueue{p, w.laneQueue()}
	// The seed's channel alone, since a map's order is not the seed's to decide.
	platform.Instant = map[string]queue.Publisher{w.channel(): lossyQueue{p, w.singlesQueue()}}
	platform.LostAfter = pick(w.rand, 30*time.Second, 5*time.Minute)
	var err error
	p.steps, err = p.app.Steps(w.ctx, platform)
	w.Check(err)
	p.lane, p.gateway = p.steps.Lanes[w.channel()], p.app.Gateway(platform)
	return p
}

func (w *world) extractQueue() *queue.Memory { return w.Queues.Extract }
func (w *world) laneQueue() *queue.Memory    { return w.Queues.Lanes[w.channel()] }
func (w *world) singlesQueue() *queue.Memory { return w.Queues.Instant[w.channel()] }
func (w *world) deadLetters() *queue.Memory  { return w.Queues.DeadLetters }

func (w *world) tryExtract() bool {
	return w.handle("extract", w.extractQueue(), func(p *process) queue.Handler { return p.steps.Extractor.Handle })
}

func (w *world) trySend() bool {
	return w.handle("send", w.laneQueue(), func(p *process) queue.Handler { return p.lane.Sender.Handle })
}

func (w *world) trySendSingle() bool {
	return w.handle("send single", w.singlesQueue(), func(p *process) queue.Handler { return p.lane.Instant.Handle })
}

func (w *world) notify() {
	w.handle("notify", w.deadLetters(), func(p *process) queue.Handler { return p.steps.Notifier.Handle })
}

func (w *world) tick() {
	w.run("tick", func(p *process) error { return p.steps.Scheduler.Tick(w.ctx) })
}

func (w *world) settle() {
	w.run("settle", func(p *process) error { return p.lane.Settler.SettleDue(w.ctx) })
}

func (w *world) requeueSingles() {
	w.run("requeue", func(p *process) error { return p.steps.Requeuer.Requeue(w.ctx) })
}

func (w *world) release() {
	w.run("release", func(p *process) error {
		_, err := p.lane.Releaser.Release(w.ctx)
		return err
	})
}

func (w *world) flush() {
	w.run("flush", func(p *process) (err error) {
		for _, to := range p.steps.Courier.Destinations() {
			err = errors.Join(err, p.steps.Courier.Flush(w.ctx, to))
		}
		return err
	})
}

// restart does what serve does when it starts with empty queues.
func (w *world) restart() {
	w.run("restart", func(p *process) error { return p.app.Ledger.ForgetQueues(w.ctx, w.channel()) })
}

// The commands run in the site's own process, which has no faults.

func (w *world) pauseRun(campaign string) error { return w.App.Ledger.Pause(w.ctx, w.RunOf(campaign)) }

func (w *world) cancelRun(campaign string) error {
	return w.App.Ledger.Cancel(w.ctx, w.RunOf(campaign))
}

func (w *world) resumeRun(campaign string) error {
	_, err := w.App.Ledger.Resume(w.ctx, w.RunOf(campaign), false)
	return err
}

func (w *world) startRun(campaign string) error {
	_, err := w.App.Ledger.Start(w.ctx, campaign, false)
	return err
}

func (w *world) redriveRun(campaign string) error {
	_, err := w.App.Ledger.Redrive(w.ctx, w.RunOf(campaign), ledger.RedriveOptions{})
	return err
}

// forgetUser is the ledger's part of drumbeat forget. It is not done while a call has the person.
func (w *world) forgetUser(id string) (done bool, err error) {
	_, err = w.App.Ledger.Forget(w.ctx, id)
	if errors.Is(err, ledger.ErrInFlight) {
		return false, nil
	} else if err == nil {
		_, err = w.App.Ledger.ForgetNotifications(w.ctx, id)
	}
	return err == nil, err
}
