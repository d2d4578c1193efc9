package simulation

import (
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// Here are a step, gamma; an experiment, on alpha; and a local time, on beta.
const (
	stepName, stepDelay  = "gamma", 4 * time.Minute
	testWait, goalWindow = 3 * time.Minute, 5 * time.Minute
	// People's zones are a quarter of an hour apart, and so are their waves.
	localTime = "09:05"
)

const variants = `{
	"a": {"text_body": "variant-a {{ unsubscribe_url }}", "translations": {"ko": {"text_body": "variant-a 안녕 {{ unsubscribe_url }}"}}},
	"b": {"text_body": "variant-b {{ unsubscribe_url }}", "translations": {"ko": {"text_body": "variant-b 안녕 {{ unsubscribe_url }}"}}}}`

// The snapshot's word is kept apart, since splits and joins must not change it.
const recordGroupsSQL = `
	UPDATE drumbeat.contact_key SET key = sha256('simulation');
	CREATE TABLE orders (user_id bigint, at timestamptz);
	CREATE TABLE groups (user_id text, variant text, waits boolean);
	CREATE FUNCTION record_groups() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		INSERT INTO public.groups SELECT unnest(user_ids), variant, reason IS NOT DISTINCT FROM 'test_wait' FROM drumbeat.batches WHERE run_id = NEW.run_id;
		RETURN NULL;
	END $$;
	CREATE TRIGGER record_groups AFTER INSERT ON drumbeat.experiments FOR EACH ROW EXECUTE FUNCTION record_groups()`

func (w *world) addLifecycle(alpha, beta testsite.Columns) {
	w.Exec(recordGroupsSQL)
	if w.experiment {
		alpha["variants"], alpha["test_percent"], alpha["test_wait"], alpha["holdout_percent"] = variants, 60, testWait, 15
		alpha["goal_sql"], alpha["goal_window"] = "SELECT user_id, at FROM orders", goalWindow
	}
	if w.localTime {
		beta["local_time"] = localTime
	}
}

// allCampaigns includes the step.
func (w *world) allCampaigns() []string {
	if w.follows == "" {
		return campaigns
	}
	return append(slices.Clip(campaigns), stepName)
}

// checkStep holds for each call: only those who were reached, and none early.
func (w *world) checkStep(c *call, p *person) {
	if c.message != stepName {
		return
	}
	i := slices.IndexFunc(w.calls, func(earlier *call) bool {
		return earlier.message == w.follows && slices.Contains(earlier.accepted, p.address)
	})
	if i < 0 {
		w.failf("not reached: %s went to %s, who has no copy of %s", stepName, p.address, w.follows)
		return
	}
	// The answer is recorded by the product's clock, which may have been set back since the call.
	if reached := w.calls[i]; w.clockStepsTaken() == 0 && c.began.Sub(reached.began) < stepDelay {
		w.failf("early: %s went to %s only %v after %s", stepName, p.address, c.began.Sub(reached.began), w.follows)
	}
	w.counts["call of a step"]++
}

// checkFollowers holds at the end: whoever was reached has an outcome in the step, and nobody else has.
func (w *world) checkFollowers(entries []entry) {
	for _, p := range w.people {
		has := func(campaign, outcome string) bool {
			return slices.ContainsFunc(entries, func(e entry) bool {
				return e.Campaign == campaign && e.UserID == p.id && strings.HasPrefix(e.Outcome, outcome)
			})
		}
		if reached, followed := has(w.follows, "sent"), has(stepName, ""); reached != followed && (followed || !w.cancelled[stepName]) {
			w.failf("missed: user %s was reached by %s: %v, and is in a run of %s: %v", p.id, w.follows, reached, stepName, followed)
		}
	}
}

type group struct {
	Variant string
	Waits   bool
}

// groupOf returns that of the user who has an address's copy.
func (w *world) groupOf(address string) group {
	var ids []string
	for _, p := range w.people {
		if p.address == address {
			ids = append(ids, p.id)
		}
	}
	return ask[group](w, `SELECT to_jsonb(g) FROM groups g WHERE user_id = ANY ($1) ORDER BY waits DESC, variant DESC LIMIT 1`, ids)
}

// checkVariant holds for each call: people get their own variant, the holdout nothing, and the rest one variant once the test is over.
func (w *world) checkVariant(c *call, p *person) {
	if !w.experiment || c.message != "alpha" {
		return
	}
	g := w.groupOf(p.address)
	switch {
	case !g.Waits && g.Variant != c.variant, g.Variant == "holdout":
		w.failf("wrong variant: %s is in %+v, and was sent %s", p.address, g, c.variant)
	case g.Waits && w.winner != "" && w.winner != c.variant:
		w.failf("wrong variant: %s was sent %s, and the rest are to get %s", p.address, c.variant, w.winner)
	case g.Waits && w.winner == "":
		tested := ask[*time.Time](w, `SELECT max(tested_at) FROM drumbeat.experiments`)
		if tested == nil || !w.wall.hasReached(tested.Add(testWait)) {
			w.failf("early: %s is outside the test, whose wait is not over", p.address)
		}
		w.winner = c.variant
	}
	if g.Waits {
		w.counts["call beyond the test"]++
	}
	if w.orders && c.variant == "b" && slices.Contains(c.accepted, p.address) && p.address != sharedMailbox {
		ask[bool](w, `INSERT INTO orders VALUES ($1::text::bigint, $2) RETURNING true`, p.id, c.claim.At.Add(c.offset+time.Second))
	}
}

// chooseByHand is a person who does not wait for the test.
func (w *world) chooseByHand() {
	if ask[bool](w, `SELECT EXISTS (SELECT FROM drumbeat.experiments JOIN drumbeat.runs ON id = run_id WHERE undecided AND state IN ('sending', 'paused'))`) {
		w.winner = pick(w.rand, "a", "b")
		w.obeyed("winner", w.winner, w.chooseWinner("alpha", w.winner))
		if w.runOf("alpha").State != "paused" && w.counts["silence"] == 0 {
			delete(w.stopped, "alpha")
		}
	}
}

// checkConversions holds at the end: each order of someone who was sent to is counted once, and under their variant.
func (w *world) checkConversions() {
	type counts struct{ A, B, Orders, All int }
	got := ask[counts](w, `SELECT jsonb_build_object('a', (SELECT sum(converted) FROM drumbeat.run_variants WHERE variant <> 'b'),
		'b', (SELECT sum(converted) FROM drumbeat.run_variants WHERE variant = 'b'), 'all', (SELECT count(*) FROM orders),
		'orders', (SELECT count(*) FROM orders o JOIN drumbeat.experiments x ON x.goal_error IS NULL, drumbeat.outcomes(x.run_id) r
			WHERE r.user_id = o.user_id::text AND r.outcome = 'sent'))`)
	// An event may settle someone after the last reading, and forget may remove someone who has been counted.
	if got.A > 0 || got.B > got.All || got.B < got.Orders && !w.events && w.clockStepsTaken() == 0 {
		w.failf("the conversions are wrong: %+v", got)
	}
	if got.B > 0 {
		w.counts["conversion"] = got.B
	}
}

// waveOf is when someone's clock first shows the local time.
func waveOf(p *person) time.Time {
	at, _ := time.ParseInLocation("2006-01-02 15:04", testsite.Start.Format(time.DateOnly)+" "+localTime, p.zone) // it is well formed
	return at
}

func (w *world) checkLocalTime(c *call, p *person) {
	if w.localTime && c.message == "beta" && c.began.Before(waveOf(p)) {
		w.failf("early: beta went to %s at %s", p.address, c.began.In(p.zone).Format(time.TimeOnly))
	}
}

// untilLastWave is 0 without a local time. A wave that is over an hour past when its run goes on waits for the next day.
func (w *world) untilLastWave() (wait time.Duration) {
	for i := 0; i < len(w.people) && w.localTime; i++ {
		wave := waveOf(w.people[i])
		for w.betaWentOn.Sub(wave) > time.Hour {
			wave = wave.AddDate(0, 0, 1)
		}
		wait = max(wait, wave.Sub(w.Clock.Now()))
	}
	return wait
}
