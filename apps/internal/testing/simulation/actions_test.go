package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

const (
	// A storm ends at whichever comes first.
	stormActions = 70
	stormCalls   = 30
	calmRounds   = 400
)

func (w *world) storm() {
	w.stormy = true
	w.tick()
	for i := 0; i < stormActions && len(w.Box.Calls()) < stormCalls && w.failure == ""; i++ {
		w.act()
	}
	w.stormy = false
}

// act does one thing at random, and then checks the books.
func (w *world) act() {
	ready := func(q *queue.Memory, weight int) int { return min(q.Len(), 1) * weight }
	choices := []struct {
		weight int
		do     func()
	}{
		{18, w.send},
		{ready(w.Queues.Extract, 8), w.extract},
		{ready(w.Queues.DeadLetters, 3), w.notify},
		{3, w.tick}, {1, w.release}, {2, w.settle}, {1, w.flush},
		{2, w.wait}, {2, w.meddle}, {3, w.operate},
	}
	total := 0
	for _, choice := range choices {
		total += choice.weight
	}
	drawn := w.rand.IntN(total)
	for _, choice := range choices {
		if drawn -= choice.weight; drawn < 0 {
			choice.do()
			break
		}
	}
	w.checkBooks()
}

// run gives a handler the next free process, and perhaps a step at which to crash.
func (w *world) run(name string, handler func(*process) error) {
	p := w.processes[w.busy]
	if p.crashIn = -1; w.oneIn(5) {
		p.crashIn = 1 + w.rand.IntN(pick(w.rand, 8, 8, 24))
	}
	w.tell(name, "")
	w.busy++
	err := handler(p)
	w.busy--
	// The server never has cause to refuse a statement, and without faults nothing fails.
	if _, planned := queue.RetryDelay(err); postgres.Code(err) != "" || err != nil && !planned && !w.stormy {
		w.failf("%s: %v", name, err)
	}
}

func (w *world) handle(name string, q *queue.Memory, handler func(*app.Steps) queue.Handler) bool {
	delivery, ok, _ := q.Receive(w.ctx)
	if !ok {
		return false
	}
	w.run(name, func(p *process) error {
		p.tell("message", "%s, receipt %d", delivery.Body, delivery.ReceiveCount)
		return queue.Process(w.ctx, q, delivery, func(ctx context.Context, d queue.Delivery) error {
			err := handler(p.steps)(ctx, d)
			if !p.step("the acknowledgement", 20) && postgres.Code(err) == "" {
				return errCrashed
			}
			return err
		})
	})
	return true
}

func (w *world) trySend() bool {
	return w.handle("send", w.Queues.Lanes["email"], func(s *app.Steps) queue.Handler { return s.Lanes["email"].Sender.Handle })
}

// send helps things along when it finds nothing to do, or most of a storm would pass without a call.
func (w *world) send() {
	for _, nudge := range []func(){w.release, w.wait, w.tick, w.release} {
		calls := len(w.Box.Calls())
		for tries := 0; tries < 6 && w.trySend(); tries++ {
			if w.checkBooks(); len(w.Box.Calls()) > calls {
				return
			}
		}
		nudge()
	}
}

func (w *world) extract() {
	if !w.handle("extract", w.Queues.Extract, func(s *app.Steps) queue.Handler { return s.Extractor.Handle }) {
		w.tick()
	}
}

func (w *world) notify() {
	w.handle("notify", w.Queues.DeadLetters, func(s *app.Steps) queue.Handler { return s.Notifier.Handle })
}

func (w *world) tick() {
	w.run("tick", func(p *process) error { return p.steps.Scheduler.Tick(w.ctx) })
}

func (w *world) settle() {
	w.run("settle", func(p *process) error { return p.steps.Lanes["email"].Settler.SettleDue(w.ctx) })
}

func (w *world) release() {
	w.run("release", func(p *process) error {
		_, err := p.steps.Lanes["email"].Releaser.Release(w.ctx)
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

func (w *world) wait() {
	w.Clock.Advance(pick(w.rand, time.Second, 10*time.Second, 35*time.Second, retryDelay, 3*time.Minute))
}

// meddle does to messages what queues and restarts do.
func (w *world) meddle() {
	switch choice := w.rand.IntN(6); {
	case choice < 2 && len(w.delayed) > 0:
		i := w.rand.IntN(len(w.delayed))
		w.deliver(w.delayed[i])
		w.delayed = slices.Delete(w.delayed, i, i+1)
	case choice < 4 && len(w.seen) > 0:
		p := pick(w.rand, w.seen[max(len(w.seen)-8, 0):]...)
		w.tell("repeated", "%s", p.message.Body)
		w.deliverAnew(p)
	case choice == 4 && len(w.seen) > 0:
		p := pick(w.rand, w.seen[max(len(w.seen)-8, 0):]...)
		w.tell("dead-lettered early", "%s", p.message.Body)
		w.deliverAnew(parcel{w.Queues.DeadLetters, p.message})
	default:
		w.run("restart", func(p *process) error { return p.app.Ledger.ForgetQueues(w.ctx, "email") })
	}
}

// operate does what a person may at any moment, none of which risks a second copy.
func (w *world) operate() {
	l, campaign := w.App.Ledger, pick(w.rand, campaigns...)
	run, err := l.CurrentRun(w.ctx, campaign)
	if err != nil {
		return // it has yet to start
	}
	switch choice := w.rand.IntN(40); {
	case choice == 0:
		w.tell("cancel", "%s", campaign)
		err = l.Cancel(w.ctx, run)
		w.cancelled[campaign] = w.cancelled[campaign] || err == nil
	case choice < 4:
		w.tell("pause", "%s", campaign)
		err = l.Pause(w.ctx, run)
	default:
		w.tell("mend", "%s", campaign)
		err = w.mend(run)
	}
	if postgres.Code(err) != "" {
		w.failf("a command failed: %v", err)
	}
}

// mend does what Slack's notices advise.
func (w *world) mend(run ledger.Run) error {
	l := w.App.Ledger
	status, err := l.Status(w.ctx, run.ID)
	switch {
	case status.State == ledger.RunPaused:
		_, err = l.Resume(w.ctx, run, false)
	case status.State == ledger.RunFailed:
		_, err = l.Start(w.ctx, run.Campaign, false)
	case status.Failed > 0 && status.State != ledger.RunCancelled:
		_, err = l.Redrive(w.ctx, run, ledger.RedriveOptions{})
	}
	return err
}

// calm lets all run without faults, then mends what needs a person, and lets that run too.
func (w *world) calm() {
	w.runToIdle()
	for range 2 { // a run may need both a resume and a redrive
		for _, campaign := range campaigns {
			w.Check(w.mend(w.RunOf(campaign)))
		}
		w.runToIdle()
	}
}

func (w *world) runToIdle() {
	for range calmRounds {
		w.tick()
		w.settle()
		w.handle("extract", w.Queues.Extract, func(s *app.Steps) queue.Handler { return s.Extractor.Handle })
		w.notify()
		w.release()
		sent := false
		for w.failure == "" && w.trySend() {
			sent = true
		}
		w.flush()
		w.checkBooks()
		busy, err := w.App.Ledger.Busy(w.ctx)
		waiting, outboxErr := w.Steps.Courier.Waiting(w.ctx)
		w.Check(errors.Join(err, outboxErr))
		if w.failure != "" || !busy && waiting == 0 {
			return
		}
		if !sent {
			w.Clock.Advance(retryDelay)
		}
	}
	w.failf("it never came to rest:\n%s", w.Text(`SELECT id, run_id, state, size, attempts, due_at, reason FROM drumbeat.batches WHERE state NOT IN ('sent', 'skipped')`))
}
