package main

import (
	"fmt"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const (
	idleSteps        = 100
	mostBytesAPerson = 16
)

// addSteps has so many more campaigns follow the first after a day.
func (s *site) addSteps(n int) {
	s.Exec(`INSERT INTO drumbeat.campaigns (name, topic, follows, follow_after, from_address, subject, html_body)
		SELECT 'step-' || i + (SELECT count(*) FROM drumbeat.campaigns), topic, name, '1 day', from_address, subject, html_body
		FROM drumbeat.campaigns, generate_series(1, $1::int) i WHERE follows IS NULL`, n)
}

func measureSequence(t *servers.Script, o options) {
	s := seededSite(t, o)
	s.prepare(o.users, everyone)
	s.addSteps(1)
	s.serveUntilIdle("DRUMBEAT_PACE=off")
	people := servers.Must(s.sink.check())
	s.sink.expect(s.sink.expected)

	s.Exec(`UPDATE drumbeat.campaigns SET follow_after = '0' WHERE follows IS NOT NULL`)
	s.serveWithinBounds("A step behind a run", people)
	servers.Must(s.sink.check())

	s.addSteps(idleSteps)
	s.serveUntilIdle()
	say("Beside %d steps, each with %d people waiting:", idleSteps, people)
	s.timeStatusAndTick()
}

func measureExperiment(t *servers.Script, o options) {
	s := seededSite(t, o)
	s.prepare(o.users, everyone)
	s.Exec(`CREATE TABLE orders AS SELECT id AS user_id FROM users TABLESAMPLE BERNOULLI (5) REPEATABLE (1); ANALYZE orders;
		UPDATE drumbeat.campaigns SET variants = '{"a": {}, "b": {"subject": "Our terms change soon"}}', test_percent = 20, test_wait = '1 second',
			holdout_percent = 10, goal_sql = 'SELECT user_id, now() FROM orders'`)
	run := s.serveWithinBounds("An experiment with a test of 20%, a holdout of 10% and 5% who convert", o.users)
	s.checkSentSoFar()
	var people, converted, orders int
	s.Scan(`SELECT sum(people), sum(converted), (SELECT count(*) FROM orders) FROM drumbeat.run_variants`, &people, &converted, &orders)
	if people != o.users || converted != orders {
		t.Fatalf("the variants have %d of %d people, and %d of %d conversions", people, o.users, converted, orders)
	}
	say("  the last reading of its goal, with %d conversions:  %v", orders, s.lastLine(run, "conversions counted").took().Round(time.Millisecond))
	say("  drumbeat status of it:  %s", timeEach(func(int) { s.Drumbeat.Run(s, "status", "bench-1") }))
}

// serveWithinBounds sends what is due to so many people, and prints the memory and the ledger's growth.
func (s *site) serveWithinBounds(what string, people int) served {
	before, began := s.ledgerBytes(), time.Now()
	run := s.serveUntilIdle("DRUMBEAT_PACE=off")
	each, peak := (s.ledgerBytes()-before)/float64(people), peakMB(run.process)
	say("%s, to %d people, in %.0f s:", what, people, time.Since(began).Seconds())
	say("  peak memory:  %.0f MB; %s", peak, against(fmt.Sprint(mostMB), peak < mostMB))
	say("  ledger bytes a person:  %.1f; %s", each, against(fmt.Sprint(mostBytesAPerson), each < mostBytesAPerson))
	return run
}
