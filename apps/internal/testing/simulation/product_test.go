package simulation

// The handlers, chores and commands are called from this file alone. The rest go by SQL, HTTP, the queues and the sandbox.

import (
	"errors"
	"net/http"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/app/lambda"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/awsmodel"
)

// handlers is one process's share of the product.
type handlers struct {
	app     *app.App
	steps   *app.Steps
	gateway http.Handler
}

var textQueue = app.SinglesQueue(textChannel)

// deploy gives the site's own process the product's clock, and sets up the platform, whose queues keep true time.
func (w *world) deploy() {
	queues := w.Queues
	w.Process = w.NewProcess(app.Options{Clock: w.wall})
	w.Queues, w.platform = queues, w.App.InProcess(queues)
	if w.onAWS {
		w.Queues, w.platform = awsmodel.Queues(w.App.Settings, w.channel(), w.Clock.Now), lambda.Platform(w.App)
		w.Queues[textQueue] = awsmodel.Queues(w.App.Settings, textChannel, w.Clock.Now)[textQueue]
	}
}

func (w *world) newProcess() *process {
	p := &process{world: w}
	p.app = w.NewProcess(app.Options{Clock: p, Transport: p, Tracer: p}).App
	platform := w.platform
	platform.Queues = map[string]queue.Publisher{}
	for _, name := range []string{app.ExtractQueue, app.RetryQueue, w.channel(), app.SinglesQueue(w.channel())} {
		platform.Queues[name] = lossyQueue{p, w.Queues[name]}
	}
	if w.options {
		platform.Queues[textQueue] = lossyQueue{p, w.Queues[textQueue]}
	}
	var err error
	p.steps, err = p.app.Steps(w.ctx, platform)
	w.Check(err)
	p.gateway = p.app.Gateway(platform)
	return p
}

func (w *world) extractQueue() *queue.Memory { return w.Queues[app.ExtractQueue] }
func (w *world) retryQueue() *queue.Memory   { return w.Queues[app.RetryQueue] }
func (w *world) laneQueue() *queue.Memory    { return w.Queues[w.channel()] }
func (w *world) deadLetters() *queue.Memory  { return w.Queues[app.DeadLetterQueue] }

func (w *world) tryExtract() bool { return w.consume("extract", app.ExtractQueue) }
func (w *world) trySend() bool    { return w.consume("send", w.channel()) }
func (w *world) tryRetry() bool   { return w.consume("retry", app.RetryQueue) }
func (w *world) tryNotify() bool  { return w.consume("notify", app.DeadLetterQueue) }

func (w *world) trySendSingle() bool {
	return w.options && w.consume("send text", textQueue) || w.consume("send single", app.SinglesQueue(w.channel()))
}

func (w *world) consume(name, queueName string) bool {
	return w.handle(name, w.Queues[queueName], func(p *process) queue.Handler { return p.steps.Handler(queueName) })
}

func (w *world) tick()           { w.doChores("tick", app.Schedule) }
func (w *world) release()        { w.doChores("release", app.Release) }
func (w *world) requeueSingles() { w.doChores("requeue", app.Requeue) }
func (w *world) watch()          { w.doChores("watch", app.Watch) }
func (w *world) settle()         { w.doChores("settle", app.Settle) }
func (w *world) flush()          { w.doChores("flush", app.Deliver) }

func (w *world) doChores(name string, kind app.ChoreKind) {
	w.run(name, func(p *process) (err error) {
		for _, chore := range p.steps.Chores[kind] {
			err = errors.Join(err, chore.Do(w.ctx))
		}
		return err
	})
}

// restart does what serve does when it starts with empty queues.
func (w *world) restart() {
	w.run("restart", func(p *process) error { return p.app.Ledger.Lanes.ForgetQueues(w.ctx, w.channel()) })
}

// The commands run in the site's own process, which has no faults.

func (w *world) find(runID int64) ledger.Run {
	run, err := w.App.Report.Runs.Find(w.ctx, runID)
	w.Check(err)
	return run
}

func (w *world) chooseWinner(campaign, variant string) error {
	_, err := w.App.Ledger.Runs.ChooseWinner(w.ctx, w.RunOf(campaign), variant)
	return err
}

func (w *world) pauseRun(id int64) error {
	return w.App.Ledger.Runs.Pause(w.ctx, w.find(id))
}

func (w *world) cancelRun(id int64) error {
	return w.App.Ledger.Runs.Cancel(w.ctx, w.find(id))
}

func (w *world) resumeRun(id int64) error {
	_, err := w.App.Ledger.Runs.Resume(w.ctx, w.find(id), false)
	return err
}

func (w *world) startRun(campaign string) error {
	_, err := w.App.Ledger.Runs.Start(w.ctx, campaign, false)
	return err
}

func (w *world) redriveRun(id int64) error {
	_, err := w.App.Ledger.Runs.Redrive(w.ctx, w.find(id), ledger.RedriveOptions{})
	return err
}

// slowLane is drumbeat pace, with --reset for the zero rate.
func (w *world) slowLane(to rate) error {
	var chosen *pace.Pace
	if to.count > 0 {
		chosen = &pace.Pace{Count: to.count, Period: to.period}
	}
	_, _, err := w.App.Ledger.Lanes.SetPace(w.ctx, w.channel(), chosen)
	return err
}

// forgetUser is the ledger's part of drumbeat forget. It is not done while a call has the person.
func (w *world) forgetUser(id string) (done bool, err error) {
	_, err = w.App.Ledger.Forget(w.ctx, id)
	if errors.Is(err, ledger.ErrInFlight) {
		return false, nil
	} else if err == nil {
		_, err = w.App.Ledger.Singles.Forget(w.ctx, id)
	}
	return err == nil, err
}

// queueEvent is the notifier's handling of a message in SES's queue.
func (w *world) queueEvent(body string) {
	if err := w.App.Inbox().Handle(w.ctx, []queue.Delivery{{Body: body}}); err != nil {
		w.failf("store an event: %v", err)
	}
}

func (w *world) pseudonymOf(userID string) []byte {
	pseudonyms, err := w.App.Consent.Pseudonyms(w.ctx)
	w.Check(err)
	pseudonym := pseudonyms.OfUser(userID)
	return pseudonym[:]
}
