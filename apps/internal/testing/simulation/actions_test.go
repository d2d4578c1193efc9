package simulation

import "time"

const (
	// A storm ends at whichever comes first.
	stormActions = 50
	stormCalls   = 30
)

func (w *world) storm() {
	w.stormy = true
	w.tick()
	length := 1
	if w.follows != "" {
		length = 2 // or the step would meet few faults
	}
	for i := 0; i < length*stormActions && len(w.calls) < length*stormCalls && w.failure == ""; i++ {
		w.act()
		w.actOnProgress()
	}
	w.stormy, w.stormEnded = false, w.wall.highest()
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
		{when(w.deadLetters().Len() > 0, 3), func() { w.tryNotify() }},
		{when(w.retryQueue().Len() > 0, 6), func() { w.tryRetry() }},
		{3, w.tick}, {1, w.release}, {2, w.settle}, {1, w.flush}, {1, w.watch},
		{2, w.wait}, {2, w.meddle}, {4, w.operate},
		{when(w.singles, 6), w.askForSingle},
		{when(len(w.requests) > 0, 5), w.sendSingle},
		{when(w.options && len(w.requests) > 0, 1), w.cancelSingle},
		{when(w.optOuts && len(w.optedOut) < 5, 4), w.optOut},
		{when(w.events && len(w.calls) > 0, 12), w.reportEvent},
		{when(w.forget, 2), w.forgetSomeone},
		{when(w.experiment && len(w.calls) > 3, 1), w.chooseByHand},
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
	w.stepClock()
	w.changePace()
	w.toggleOutage()
	w.changeConsent()
}

func (w *world) withoutFaults(do func()) {
	was := w.stormy
	w.stormy = false
	do()
	w.stormy = was
}

// send helps things along when it finds nothing to do, or most of a storm would pass without a call.
func (w *world) send() {
	allAtRest := ask[bool](w, `SELECT count(*) >= $1 AND bool_and(finished_at IS NOT NULL OR state = 'paused') AND NOT `+stepWaitsSQL+` FROM drumbeat.runs`, len(campaigns))
	if allAtRest && w.laneQueue().Len() == 0 {
		w.operate()
		return
	}
	for _, nudge := range []func(){w.release, w.wait, w.retryAll, w.tick, w.release} {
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

func (w *world) retryAll() {
	for range w.retryQueue().Len() {
		w.tryRetry()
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
