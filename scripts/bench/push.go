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
	pushPace = 1000
	// Clocks are read at the sandbox, so a rate may seem this much over the pace.
	paceTolerance = 1.001
)

// A tenth of the people have a second device, on the other service. A token in a hundred is dead, on each service.
const devicesSQL = `
	CREATE TABLE devices AS
	SELECT (%s)::%s AS user_id, CASE WHEN (n + second) %% 2 = 0 THEN 'apns' ELSE 'fcm' END AS platform,
		CASE WHEN (n + 50 * second) %% 200 IN (100, 101) THEN 'dead' ELSE 'a11e' END || md5(n::text) || left(md5(second::text), 28) AS token
	FROM generate_series(1, %d::bigint) n, generate_series(0, (n %% 20 IN (10, 11))::int) second;
	CREATE INDEX ON devices (user_id);
	CREATE VIEW drumbeat_devices AS SELECT user_id, platform, token FROM devices`

const pushCampaignSQL = `
	INSERT INTO drumbeat.campaigns (name, channel, topic, audience_sql, subject, text_body, data, send_at)
	VALUES ('bench-push', 'push', '` + topic + `', '` + everyone + `', 'Live at 9', '{{ name }}, the stream starts soon',
		'{"url": "app://live"}', now())`

// push is one that the sandbox accepted.
type push struct {
	Service, To string
	Time        time.Time
}

func measurePush(t *servers.Script, o options) {
	s := seededSite(t, o)
	s.seed("devices", devicesSQL)
	s.pushToEveryone("off")
	rate := s.pushToEveryone(fmt.Sprintf("%d/s", pushPace))
	say("  share of the pace:     %.2f%%", 100*rate/pushPace)
	if rate > paceTolerance*pushPace {
		s.Fatalf("the rate is above the pace")
	}
}

// pushToEveryone returns the rate in people a second.
func (s *site) pushToEveryone(pace string) float64 {
	s.prepare(s.users)
	s.Exec(pushCampaignSQL)
	s.checkpoint()
	before := s.ledgerBytes()
	box := servers.StartSandbox(s.Script, s.sandbox, "--channels", "--latency", s.latency.String())
	for _, setting := range box.Settings {
		if strings.HasPrefix(setting, "DRUMBEAT_APNS_") || strings.HasPrefix(setting, "DRUMBEAT_FCM_") {
			s.Set(setting)
		}
	}
	run := s.serveUntilIdle("DRUMBEAT_PUSH_PACE="+pace, "DRUMBEAT_PUSH_CONCURRENCY=1")
	pushes := servers.Get[[]push](box, "/api/notes?limit=2000000000")
	slices.SortFunc(pushes, func(a, b push) int { return a.Time.Compare(b.Time) })
	s.checkPushed(pushes)
	calls, took := s.pushCalls(run, pushes)
	// The first call is late by the time that it takes to connect, which would flatter the rate.
	rate, smallest, largest := spacing(calls[1:])
	say("Push at the pace %s, concurrency 1, provider %v: %d people in %d calls; each of %d live devices got one push",
		pace, s.latency, s.users, len(calls), len(pushes))
	say("  rate, start to start:  %.1f people a second; %.0f pushes", rate, rate*float64(len(pushes))/float64(s.users))
	say("  gap between calls:     %.1f to %.1f ms at the sandbox", milliseconds(smallest), milliseconds(largest))
	say("  from claim to answer:  %s", percentiles(took))
	say("  CPU a person:          %.0f µs in the process", 1e6*cpuSeconds(run.process)/float64(s.users))
	say("  ledger:                %.1f bytes a person, with the dead tokens' suppressions", (s.ledgerBytes()-before)/float64(s.users))
	return rate
}

// pushCalls takes each call's size and end from serve's log, and its start from the first push since the last call's end.
// It also returns how long serve says that each took, with its claim.
func (s *site) pushCalls(run served, inOrder []push) (calls []call, took []time.Duration) {
	for _, line := range s.lines(run, "accepted") {
		took = append(took, line.took())
		own, _ := slices.BinarySearchFunc(inOrder, line.at(), func(p push, at time.Time) int { return p.Time.Compare(at) })
		if own > 0 {
			calls, inOrder = append(calls, call{inOrder[0].Time, int(number(line["recipients"]))}), inOrder[own:]
		}
	}
	if len(calls) < 3 {
		s.Fatalf("%d calls are too few to give a rate; raise -users", len(calls))
	}
	return calls, took
}

// checkPushed compares the sandbox and the ledger with the table of devices.
func (s *site) checkPushed(pushes []push) {
	live := servers.Value[[]string](s.Site, `SELECT array_agg(platform || ' ' || token) FROM devices WHERE token NOT LIKE 'dead%'`)
	copies := map[string]int{}
	for _, p := range pushes {
		copies[p.Service+" "+p.To]++
	}
	if !slices.Equal(slices.Sorted(maps.Keys(copies)), slices.Sorted(slices.Values(live))) || len(pushes) != len(live) {
		s.Fatalf("%d pushes reached %d devices, which is not one for each of the %d live ones", len(pushes), len(copies), len(live))
	}
	type counts struct{ sent, suppressed int }
	var got, want counts
	s.Scan(`SELECT (`+sentSQL+`), (SELECT count(*) FROM drumbeat.suppressions),
			count(DISTINCT user_id) FILTER (WHERE token NOT LIKE 'dead%'), count(*) FILTER (WHERE token LIKE 'dead%')
		FROM devices`, &got.sent, &got.suppressed, &want.sent, &want.suppressed)
	want.suppressed += s.suppressed
	if got != want {
		s.Fatalf("the ledger has %+v, but the devices call for %+v", got, want)
	}
}
