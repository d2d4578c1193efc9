package simulation

import (
	"net/http"
	"slices"
	"time"
)

// Here are a single message's options: fallback, send_at and cancelling, and drumbeat.notify in place of the API.

const (
	// textTemplate is on another channel, where nobody has an address. again ends the name of a template's double.
	textTemplate, again = "text", " again"
	textChannel         = "sms"
)

// The database's clock is real, so drumbeat.notify is told the product's time.
const prepareOptionsSQL = `
	CREATE OR REPLACE FUNCTION drumbeat.sender_time() RETURNS timestamptz LANGUAGE sql AS $$ SELECT current_setting('simulation.now')::timestamptz $$;
	INSERT INTO drumbeat.templates (name, topic, channel, from_address, subject, text_body)
	SELECT name || '` + again + `', topic, channel, from_address, subject, text_body FROM drumbeat.templates;
	INSERT INTO drumbeat.templates (name, channel, text_body) VALUES ('` + textTemplate + `', '` + textChannel + `', '{{ event }}')`

func (w *world) drawOptions(s *single) {
	s.steps = pick(w.rand, s.steps, []string{textTemplate, s.template}, []string{s.template, s.template + again}, []string{s.template, textTemplate, s.template + again})
	if len(s.steps) > 1 {
		s.life = pick(w.rand, s.life, 30*time.Second)
	}
	if w.oneIn(4) {
		s.sendAt = w.wall.Now().Add(pick(w.rand, -time.Minute, 20*time.Second, 4*time.Minute))
	}
	s.inSQL = w.oneIn(2)
}

func (s *single) options() map[string]any {
	options := map[string]any{"expires_in": int(s.life.Seconds()), "fallback": s.steps[1:]}
	if !s.sendAt.IsZero() {
		options["send_at"] = s.sendAt
	}
	return options
}

// notifyInSQL keeps its transaction open while Drumbeat works, and then commits it or not.
func (w *world) notifyInSQL(s *single) {
	tx, err := w.Pool.Begin(w.ctx)
	w.Check(err)
	exec := func(sql string, args ...any) {
		if _, err := tx.Exec(w.ctx, sql, args...); err != nil {
			w.failf("notify: %v", err)
		}
	}
	tellTime := func() { exec(`SELECT set_config('simulation.now', $1, true)`, w.wall.Now().Format(time.RFC3339Nano)) }
	tellTime()
	exec(`SELECT drumbeat.notify($1, $2::bigint, $3, jsonb_build_object('event', $1::text), $4::text::jsonb)`, s.eventID, s.to.id, s.steps[0], asJSON(s.options()))
	s.uncommitted = true
	s.to.requests++
	if w.busy == 0 && w.oneIn(2) {
		w.sendSingle()
		w.wait()
	}
	s.to.requests--
	if w.oneIn(4) {
		w.tell("rolled back", "%s", s.eventID)
		w.Check(tx.Rollback(w.ctx))
		return
	}
	tellTime()
	w.Check(tx.Commit(w.ctx))
	w.tell("committed", "%s %s", s.eventID, asJSON(s.options()))
	s.uncommitted, s.expiresAt = false, slices.MaxFunc([]time.Time{w.wall.Now(), s.sendAt}, time.Time.Compare).Add(s.life)
}

func (w *world) cancelSingle() {
	s := pick(w.rand, w.requests...)
	if s.expiresAt.IsZero() || s.cancelledAfter != nil {
		return
	}
	switch response := w.askAbout(http.MethodDelete, s); response.Code {
	case http.StatusOK:
		w.tell("single cancelled", "%s", s.eventID)
		s.cancelledAfter = new(w.lastClaim())
	case http.StatusConflict:
	default:
		w.failf("the API answered %d to a cancel: %s", response.Code, response.Body)
	}
}

// checkSteps holds at the end: the templates were tried in order, each was left for a cause, and none is left untried without one.
func (w *world) checkSteps(s *single, r singleStatus) {
	steps := append(slices.Clone(r.Tried), r.step)
	lives := time.Duration(0)
	for i, st := range steps {
		switch {
		case i >= len(s.steps) || st.Template != s.steps[i]:
			w.failf("out of order: %s is %+v, and has the templates %q", s.eventID, r, s.steps)
		case st.Reason == "expired" && w.clockStepsTaken() == 0 && !w.wall.hasReached(s.expiresAt.Add(lives)):
			w.failf("missed: %s expired without a whole life for each template: %+v", s.eventID, r)
		case i < len(r.Tried) && !w.singleHasCause(s, st):
			w.failf("missed: %s moved on without cause: %+v", s.eventID, r)
		case st.Reason == "expired":
			lives += s.life
		}
	}
	// A message that the clock has once shown to be an hour past its life has lost its data, though the clock be set back.
	stale := r.FinishedAt.Sub(r.ExpiresAt) >= time.Hour || w.wall.peak.Sub(r.ExpiresAt) >= time.Hour
	mayEndEarly := r.Outcome == "sent" || r.Outcome == "unknown" || s.to.forgottenAfter != nil || s.cancelledAfter != nil || r.Reason == "expired" && stale
	if len(steps) < len(s.steps) && !mayEndEarly {
		w.failf("missed: %s has a fallback that was never tried: %+v", s.eventID, r)
	}
	if r.Outcome == "sent" && len(r.Tried) > 0 {
		w.counts["sent by a fallback"]++
	}
	if r.Outcome == "sent" && s.inSQL {
		w.counts["sent by notify"]++
	}
	if r.Outcome == "sent" && !s.sendAt.IsZero() {
		w.counts["sent at a set time"]++
	}
}

// untilLastSendAt is by the product's clock, which a send_at is kept by.
func (w *world) untilLastSendAt() (wait time.Duration) {
	for _, s := range w.requests {
		if !s.sendAt.IsZero() && !s.uncommitted && s.cancelledAfter == nil {
			wait = max(wait, s.sendAt.Sub(w.wall.Now()))
		}
	}
	return wait
}
