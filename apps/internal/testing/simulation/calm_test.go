package simulation

import (
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/awsmodel"
)

const (
	// While nothing happens under serve, ticks are left out, up to this long, or a seed would take minutes.
	longestIdleStep = time.Minute
	// More messages than this, with no call and no time passing, are a loop.
	mostMessagesAtOneTime = 500
	// boundUsed shows with -v how tight the bound is.
	boundUsed = "most of a bound used, in percent"
)

// calm lets all run without faults, and mends what needs a person until nothing does.
func (w *world) calm() {
	w.repeatUnanswered()
	redriven := map[int64]bool{}
	// A run may need a resume for a pause, the silence, the canary, the test and the brake, and then a redrive, and so may a step after it.
	for range 12 {
		w.runToIdle()
		mended := false
		for _, campaign := range w.allCampaigns() {
			mended = w.mend(campaign, redriven) || mended
		}
		if !mended || w.failure != "" {
			return
		}
	}
	w.failf("it never came to rest: a run is paused again and again")
}

const stepWaitsSQL = `(EXISTS (SELECT FROM drumbeat.follow_ups WHERE NOT taken)
	AND NOT EXISTS (SELECT FROM drumbeat.runs WHERE campaign = '` + stepName + `' AND state = 'paused'))`

const busySQL = `SELECT EXISTS (SELECT FROM drumbeat.runs WHERE finished_at IS NULL AND state <> 'paused') OR ` + stepWaitsSQL + `
	OR EXISTS (SELECT FROM drumbeat.experiments JOIN drumbeat.runs ON id = run_id WHERE goal_due_at IS NOT NULL AND finished_at IS NOT NULL)
	OR EXISTS (SELECT FROM drumbeat.notifications WHERE due_at IS NOT NULL) OR EXISTS (SELECT FROM drumbeat.outbox)`

// runToIdle works as the platform would until nothing is left, which must be within the bound.
func (w *world) runToIdle() {
	began, allowed := w.Clock.Now(), w.bound()
	w.tell("calm", "%v", allowed)
	var nextTick time.Time
	var step, leftOut time.Duration
	for w.failure == "" {
		calls, silences := len(w.calls), w.counts["silence"]
		w.endOutageOfLastAccount()
		// Under serve, the end of a message wakes the chores.
		if !w.onAWS || !w.Clock.Now().Before(nextTick) {
			nextTick = w.Clock.Now().Add(w.platform.Tick)
			w.doAllChores()
		}
		handled := w.drain(nextTick)
		if handled > 0 && step > w.platform.Tick {
			leftOut += step - w.platform.Tick // any of those ticks might have found this work
		}
		if len(w.calls) > calls {
			w.checkBooks()
		}
		if w.counts["silence"] > silences { // the one fault that may come this late
			began, allowed, leftOut = w.Clock.Now(), w.bound(), 0
		}
		took := w.Clock.Now().Sub(began) - leftOut
		switch {
		case took > allowed.total():
			w.failStalled(took, allowed)
		case !ask[bool](w, busySQL):
			w.checkBooks()
			w.counts[boundUsed] = max(w.counts[boundUsed], int(100*took/allowed.total()))
			return
		case w.onAWS:
			w.Clock.Advance(nextTick.Sub(w.Clock.Now()))
		case handled > 0:
			step = 0
		default:
			step = min(max(3*step, w.platform.Tick), longestIdleStep)
			w.Clock.Advance(step)
			w.messagesAtOneTime = 0
		}
	}
}

func (w *world) doAllChores() {
	w.tick()
	w.release()
	w.requeueSingles()
	w.watch()
	w.settle()
	w.flush()
}

// drain handles messages until none is ready, or on AWS until the next tick, and returns how many.
func (w *world) drain(nextTick time.Time) (handled int) {
	for ; w.failure == "" && (!w.onAWS || w.Clock.Now().Before(nextTick)); handled++ {
		began, calls := w.Clock.Now(), len(w.calls)
		found := w.handleAny()
		if !found {
			break
		}
		w.messagesAtOneTime++
		if len(w.calls) > calls || w.Clock.Now().After(began) {
			w.messagesAtOneTime = 0
		}
		if w.messagesAtOneTime == mostMessagesAtOneTime {
			w.failf("stalled: messages go round and round, and make no call")
		}
		if w.onAWS {
			w.Clock.Advance(max(w.platform.MessageCost-w.Clock.Now().Sub(began), 0) + awsmodel.InvocationCost)
		}
		w.actOnProgress()
	}
	return handled
}

func (w *world) handleAny() bool {
	extracted := w.tryExtract()
	if extracted {
		w.release()
		return true
	}
	return w.tryNotify() || w.tryRetry() || w.trySendSingle() || w.trySend()
}

func (w *world) failStalled(took time.Duration, allowed bound) {
	w.failf("stalled: not at rest %v after the last fault or command, with a bound of %v\n%s\n%s\n%s\n%s", took, allowed,
		w.Text(`SELECT campaign, state, detail FROM drumbeat.run_status`),
		w.Text(`SELECT id, run_id, state, size, attempts, not_before, due_at, reason FROM drumbeat.batches WHERE state NOT IN ('sent', 'skipped')`),
		w.Text(`SELECT event_id, state, attempts, due_at, reason FROM drumbeat.notifications WHERE due_at IS NOT NULL`),
		w.Text(`SELECT destination, not_before FROM drumbeat.outbox`))
}
