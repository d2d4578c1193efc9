package main

import (
	"fmt"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const (
	mostIdleStatements, mostIdleCommits = 200, 10
	longestStart                        = 2 * time.Second
)

// measureRest counts what serve asks of the database while it has no work, and how soon it then starts a campaign.
func measureRest(t *servers.Script, o options) {
	o.users = samples * smallCampaign
	s := seededSite(t, o)
	s.prepare(o.users)
	serve, _ := s.startGateway("DRUMBEAT_PACE=off")
	// Autovacuum takes transaction IDs for the new catalogs, and visits each database once a minute.
	s.measure(func() { s.runFor(serve, 65*time.Second) })
	spent := s.measure(func() { s.runFor(serve, o.duration) })
	statements, commits := spent.statements/o.duration.Minutes(), spent.commits/o.duration.Minutes()
	say("With no work, for %v:", o.duration)
	say("  statements a minute:       %.0f; %s", statements, against(fmt.Sprint(mostIdleStatements), statements <= mostIdleStatements))
	say("  transaction IDs a minute:  %.0f; %s", commits, against(fmt.Sprint(mostIdleCommits), commits <= mostIdleCommits))
	say("  PostgreSQL's CPU:          %.0f ms a minute", 1000*spent.postgresCPU/o.duration.Minutes())

	var starts []time.Duration
	for i := range samples {
		// The pauses differ, so that the campaigns come at every point between two looks.
		s.runFor(serve, 2*time.Second+time.Duration(i)*time.Second/samples)
		added := time.Now()
		s.addCampaigns(s.numbered(i*smallCampaign+1, (i+1)*smallCampaign))
		serve.Await("the run's end", func() bool { return servers.Value[int](s.Site, sentSQL) == (i+1)*smallCampaign })
		starts = append(starts, s.sink.callsInOrder()[i].at.Sub(added))
	}
	s.stopServe(serve)
	s.checkSent()
	say("  from a new campaign to its first call:  %s; %s", summary(starts), against(longestStart.String(), percentile(starts, 100) <= milliseconds(longestStart)))
}
