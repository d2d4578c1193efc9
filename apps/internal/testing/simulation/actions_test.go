package simulation

import "time"

const (
	// A storm ends at whichever comes first.
	stormActions = 50
	stormCalls   = 30
	calmRounds   = 400
)

func (w *world) storm() {
	w.stormy = true
	w.tick()
	for i := 0; i < stormActions && len(w.calls) < stormCalls && w.failure == ""; i++ {
		w.act()
		w.actOnProgress()
	}
	w.stormy, w.stormEnded = false, w.Clock.Now()
}

// act does one thing at random, and then checks the books.
func (w *world) act() {
	if w.failure != "" {
		return
	}
	when := func(on bool, weight int) int {
		if !on {
			return 0
		}
		return weight
	}
	choices := []struct {
		weight int
		do     func()
	}{
		{18, w.send},
		{when(w.extractQueue().Len() > 0, 12), w.extract},
		{when(w.deadLetters().Len() > 0, 3), w.notify},
		{3, w.tick}, {1, w.release}, {2, w.settle}, {1, w.flush},
		{2, w.wait}, {2, w.meddle}, {4, w.operate},
		{when(w.singles, 6), w.askForSingle},
		{when(len(w.requests) > 0, 5), w.sendSingle},
		{when(w.optOuts && len(w.optedOut) < 5, 4), w.optOut},
		{when(w.forget, 2), w.forgetSomeone},
	}
	total := 0
	for _, choice := range choices {
		total += choice.weight
	}
	drawn := w.rand.IntN(total)
	for _, choice := range choices {
		drawn -= choice.weight
		if drawn < 0 {
			choice.do()
			break
		}
	}
	w.checkBooks()
}

// actOnProgress does what needs a run to be at a certain point, which chance would seldom hit. No handler is under way.
func (w *world) actOnProgress() {
	w.reportDeliveries()
	w.bounce()
	w.fallSilent()
}

func (w *world) withoutFaults(do func()) {
	was := w.stormy
	w.stormy = false
	do()
	w.stormy = was
}

// send helps things along when it finds nothing to do, or most of a storm would pass without a call.
func (w *world) send() {
	allAtRest := ask[bool](w, `SELECT count(*) = $1 FROM drumbeat.runs WHERE finished_at IS NOT NULL OR state = 'paused'`, len(campaigns))
	if allAtRest && w.laneQueue().Len() == 0 {
		w.operate()
		return
	}
	for _, nudge := range []func(){w.release, w.wait, w.tick, w.release} {
		calls := len(w.calls)
		for range 6 {
			handled := w.trySend()
			if !handled {
				break
			}
			w.checkBooks()
			if len(w.calls) > calls || w.failure != "" {
				return
			}
		}
		nudge()
	}
}

func (w *world) sendSingle() {
	w.requeueSingles()
	w.trySendSingle()
}

func (w *world) extract() {
	handled := w.tryExtract()
	if !handled {
		w.tick()
	}
}

func (w *world) wait() {
	w.Clock.Advance(pick(w.rand, time.Second, 10*time.Second, 35*time.Second, retryDelay, 3*time.Minute))
}

// calm lets all run without faults, and mends what needs a person until nothing does.
func (w *world) calm() {
	w.repeatUnanswered()
	redriven := map[string]bool{}
	// A run may need a resume for a pause, the silence, the canary and the brake, and then a redrive.
	for range 7 {
		w.runToIdle()
		mended := false
		for _, campaign := range campaigns {
			command := w.mend(campaign, !redriven[campaign])
			redriven[campaign] = redriven[campaign] || command == "redrive"
			mended = mended || command != ""
		}
		if !mended || w.failure != "" {
			return
		}
	}
	w.failf("it never came to rest: a run is paused again and again")
}

const busySQL = `SELECT EXISTS (SELECT FROM drumbeat.runs WHERE finished_at IS NULL AND state <> 'paused')
	OR EXISTS (SELECT FROM drumbeat.notifications WHERE due_at IS NOT NULL) OR EXISTS (SELECT FROM drumbeat.outbox)`

func (w *world) runToIdle() {
	// A domain's batch gives way again and again to batches whose messages were lost. Only time ends that, so it must pass.
	const mostRoundsAtOneTime = 20
	roundsWithoutCall := 0
	for range calmRounds {
		w.tick()
		w.settle()
		w.requeueSingles()
		w.tryExtract()
		w.notify()
		w.release()
		calls := len(w.calls)
		handled := w.drain(w.trySendSingle) + w.drain(w.trySend)
		w.flush()
		roundsWithoutCall++
		if len(w.calls) > calls {
			roundsWithoutCall = 0
			w.checkBooks()
		}
		if w.failure != "" || !ask[bool](w, busySQL) {
			w.checkBooks()
			return
		}
		if handled == 0 || roundsWithoutCall == mostRoundsAtOneTime {
			roundsWithoutCall = 0
			w.Clock.Advance(retryDelay)
		}
	}
	w.failf("it never came to rest:\n%s\n%s",
		w.Text(`SELECT id, run_id, state, size, attempts, due_at, reason FROM drumbeat.batches WHERE state NOT IN ('sent', 'skipped')`),
		w.Text(`SELECT event_id, state, attempts, due_at, reason FROM drumbeat.notifications WHERE due_at IS NOT NULL`))
}

// drain returns how many messages it handled.
func (w *world) drain(try func() bool) (n int) {
	for ; w.failure == ""; n++ {
		handled := try()
		if !handled {
			break
		}
		w.actOnProgress()
	}
	return n
}
