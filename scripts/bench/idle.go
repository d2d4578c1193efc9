package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const (
	unfinishedScale = 20
	smallRunsScale  = 100
)

func measureIdle(t *servers.Script, o options) {
	t.Run(func(t *servers.Script) {
		s := seededSite(t, o)
		s.besideUnfinishedRun()
		s.besideFinishedRuns()
		s.timeHistory()
	})
	if !o.given["ids"] {
		o.ids = "uuid"
		seededSite(t, o).timeHistory()
	}
}

func (s *site) besideUnfinishedRun() {
	s.sendAll(s.users, []string{everyone}, "DRUMBEAT_PACE=off")
	s.reopenRun(unfinishedScale)
	// Near enough that serve fills its window, and far enough that it makes no call.
	s.delayNextCall(55 * time.Second)
	var audience, pending int
	s.Scan(`SELECT audience, pending FROM drumbeat.run_status WHERE state = 'sending'`, &audience, &pending)
	say("Beside an unfinished run of %d, with %d pending:", audience, pending)
	s.timeStatusAndTick()
}

func (s *site) besideFinishedRuns() {
	people, runs := min(smallCampaign, s.users), s.runs*smallRunsScale
	s.sendAll(people, []string{s.numbered(1, people)})
	s.cloneRun(runs - 1)
	say("Beside %d finished runs:", runs)
	s.timeStatusAndTick()
}

// timeStatusAndTick times the two things that must stay quick however large the ledger is.
func (s *site) timeStatusAndTick() {
	s.sink.expect(expected{})
	say("  drumbeat status, from start to exit:  %s", timeEach(func(int) { s.Drumbeat.Run(s, "status") }))

	// A notice that is not due yet keeps serve from resting, so that it ticks every second.
	s.Exec(`INSERT INTO drumbeat.outbox (destination, payload, failing, not_before) VALUES ('slack', 'later', true, now() + interval '50 seconds')`)
	serve := s.startServe([]string{"DRUMBEAT_LOG_LEVEL=debug"})
	s.runFor(serve, samples*time.Second)
	run := s.stopServe(serve)
	s.checkIdle()
	chores := map[string][]time.Duration{}
	for _, line := range s.lines(run, "chore done") {
		chores[line["step"]] = append(chores[line["step"]], line.took())
	}
	if ticks := len(chores["scheduler"]); ticks < samples/2 {
		s.Fatalf("serve logged only %d ticks", ticks)
	}
	var tick float64
	var parts strings.Builder
	for _, step := range slices.Sorted(maps.Keys(chores)) {
		tick += percentile(chores[step], 50)
		fmt.Fprintf(&parts, "\n    %-10s %s", step, summary(chores[step]))
	}
	say("  idle tick, as the sum of its chores:  %.1f ms%s", tick, parts.String())
}

func (s *site) timeHistory() {
	s.sendAll(s.users, []string{everyone}, "DRUMBEAT_PACE=off")
	s.cloneRun(s.runs - 1)
	query := fmt.Sprintf(`SELECT count(*) FROM (SELECT $1::bigint AS n) person, drumbeat.history((%s)::text)`, idKinds[s.ids].ofN)
	took := timeEach(func(i int) {
		if found := servers.Value[int](s.Site, query, 1+i*s.users/samples); found != s.runs {
			s.Fatalf("history() found a person in %d of %d runs", found, s.runs)
		}
	})
	say("Beside %d runs of %d with %s IDs:\n  drumbeat.history():  %s", s.runs, s.users, s.ids, took)
}
