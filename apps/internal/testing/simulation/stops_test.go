package simulation

import (
	"slices"
	"time"
)

// run is a row of run_status.
type run struct {
	ID              int64 `json:"run_id"`
	State           string
	Failed, Pending int
}

// runsOf returns a step's runs, or another campaign's latest.
func (w *world) runsOf(campaign string) []run {
	return ask[[]run](w, `SELECT coalesce(jsonb_agg(s), '[]') FROM (
		SELECT * FROM drumbeat.run_status WHERE campaign = $1 ORDER BY run_id DESC LIMIT CASE WHEN $1 <> $2 THEN 1 END) s`, campaign, stepName)
}

// runOf returns the latest. Its State is empty before one has started.
func (w *world) runOf(campaign string) run { return append(w.runsOf(campaign), run{})[0] }

// operate does what a person may at any moment, none of which risks a second copy.
func (w *world) operate() {
	campaign := pick(w.rand, w.allCampaigns()...)
	switch choice := w.rand.IntN(40); {
	case choice == 0:
		w.cancel(campaign)
	case choice < 4:
		w.pause(campaign)
	default:
		w.mend(campaign, map[int64]bool{})
	}
}

func (w *world) pause(campaign string) {
	for _, r := range w.runsOf(campaign) {
		if r.State == "extracting" || r.State == "sending" {
			w.obeyed("paused", campaign, w.pauseRun(r.ID))
			w.stop(campaign)
		}
	}
}

// A step goes on after a cancel, with those who come due later.
func (w *world) cancel(campaign string) {
	for _, r := range w.runsOf(campaign) {
		if r.State == "extracting" || r.State == "sending" || r.State == "paused" {
			w.obeyed("cancelled", campaign, w.cancelRun(r.ID))
			w.cancelled[campaign] = true
			if w.stop(campaign); campaign == stepName {
				delete(w.stopped, stepName)
			}
		}
	}
}

// mend does what Slack's notices advise, and reports whether there was anything. A run in redriven is not redriven again.
func (w *world) mend(campaign string, redriven map[int64]bool) (mended bool) {
	for _, r := range w.runsOf(campaign) {
		switch {
		case r.State == "paused":
			w.obeyed("resume", campaign, w.resumeRun(r.ID))
			w.resumed[campaign] = true
		case r.State == "failed":
			w.obeyed("start", campaign, w.startRun(campaign))
		case r.Failed > 0 && r.State != "cancelled" && !redriven[r.ID]:
			w.obeyed("redrive", campaign, w.redriveRun(r.ID))
			redriven[r.ID] = true
		default:
			continue
		}
		delete(w.stopped, campaign)
		mended = true
	}
	return mended
}

// obeyed expects no error, since a command is given only in a state that allows it.
func (w *world) obeyed(command, campaign string, err error) {
	w.tell(command, "%s", campaign)
	if campaign == "beta" && (command == "resume" || command == "redrive") {
		w.betaWentOn = w.Clock.Now()
	}
	if err != nil {
		w.failf("%s %s: %v", command, campaign, err)
	}
}

// stop forbids further claims until the campaign is mended.
func (w *world) stop(campaign string) {
	if _, already := w.stopped[campaign]; !already {
		w.stopped[campaign] = w.lastClaim()
	}
}

// checkNotStopped lets a call that was claimed before a pause end as it will.
func (w *world) checkNotStopped(c *call) {
	lastAllowed, stopped := w.stopped[c.message]
	switch {
	case c.claim.RunState != "sending":
		w.failf("not stopped: %s was claimed while its run was %s", c.message, c.claim.RunState)
	case stopped && c.claim.Number > lastAllowed:
		w.failf("not stopped: %s was claimed after it should have stopped", c.message)
	}
}

// fallSilent lets over an hour pass with no tick, which is all that a restored backup shows. It happens once, in mid-run.
func (w *world) fallSilent() {
	if !w.restore || w.counts["silence"] > 0 || len(w.calls) < 3 || !w.haveSnapshots() {
		return
	}
	if w.clockStepsTaken() > 0 {
		w.withoutFaults(w.tick) // the silence is then from a tick by the same clock
	}
	sending := slices.DeleteFunc(slices.Clone(campaigns), func(campaign string) bool {
		r := w.runOf(campaign)
		return r.State != "sending" || r.Pending == 0
	})
	if len(sending) == 0 {
		return
	}
	w.withoutFaults(w.release) // so that a sender has work before the next tick
	w.tell("silence", "")
	// A clock that has been set back, and comes forward to where it was, makes no silence.
	w.Clock.Advance(61*time.Minute + w.wall.highest().Sub(w.wall.Now()))
	for _, campaign := range campaigns {
		w.stop(campaign)
	}
	w.withoutFaults(func() {
		w.trySend()
		w.tick()
	})
	if slices.ContainsFunc(w.runsOf(stepName), func(r run) bool { return r.State == "extracting" || r.State == "sending" && r.Pending > 0 }) {
		w.failf("not stopped: %s goes on after a silence", stepName)
	}
	for _, campaign := range sending {
		if w.runOf(campaign).Pending > 0 { // the sender may have skipped the last, which needs no call
			w.wantPaused(campaign, "paused after a silence")
		}
	}
}

func (w *world) wantPaused(campaign, how string) {
	if state := w.runOf(campaign).State; state != "paused" {
		w.failf("not stopped: %s is %s, and should have been %s", campaign, state, how)
	}
	w.tell(how, "%s", campaign)
	w.stop(campaign)
}
