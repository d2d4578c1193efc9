package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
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

func measurePush(ctx context.Context, o options) error {
	if !o.given["latency"] {
		o.latency = 50 * time.Millisecond
	}
	if !o.given["users"] {
		o.users = 15_000
	}
	return withSite(ctx, o, func(s *site) error {
		kind := idKinds[o.ids]
		if err := s.exec(ctx, fmt.Sprintf(devicesSQL, kind.ofN, kind.sqlType, o.users), `VACUUM (FREEZE, ANALYZE) devices`); err != nil {
			return fmt.Errorf("seed the devices: %w", err)
		}
		if _, err := s.pushToEveryone(ctx, "off"); err != nil {
			return err
		}
		rate, err := s.pushToEveryone(ctx, fmt.Sprintf("%d/s", pushPace))
		if err != nil {
			return err
		}
		if say("  share of the pace:     %.2f%%", 100*rate/pushPace); rate > paceTolerance*pushPace {
			return errors.New("the rate is above the pace")
		}
		return nil
	})
}

// pushToEveryone returns the rate in people a second.
func (s *site) pushToEveryone(ctx context.Context, pace string) (float64, error) {
	if err := s.prepare(ctx, s.users); err != nil {
		return 0, err
	}
	if err := s.exec(ctx, pushCampaignSQL, `CHECKPOINT`); err != nil {
		return 0, err
	}
	before, err := s.ledgerBytes(ctx)
	if err != nil {
		return 0, err
	}
	var run served
	pushes, err := s.withPushSandbox(ctx, func() (err error) {
		run, err = s.serve(ctx, "DRUMBEAT_PUSH_PACE="+pace, "DRUMBEAT_PUSH_CONCURRENCY=1")
		return err
	})
	if err != nil {
		return 0, err
	}
	slices.SortFunc(pushes, func(a, b push) int { return a.Time.Compare(b.Time) })
	calls, callsErr := pushCalls(run.log, pushes)
	after, err := s.ledgerBytes(ctx)
	if err := errors.Join(s.checkPushed(ctx, pushes), callsErr, err); err != nil {
		return 0, err
	}
	// The first call is late by the time that it takes to connect, which would flatter the rate.
	rate, smallest, largest := spacing(calls[1:])
	say("Push at the pace %s, concurrency 1, provider %v: %d people in %d calls; each of %d live devices got one push",
		pace, s.latency, s.users, len(calls), len(pushes))
	say("  rate, start to start:  %.1f people a second; %.0f pushes", rate, rate*float64(len(pushes))/float64(s.users))
	say("  gap between calls:     %.1f to %.1f ms at the sandbox", milliseconds(smallest), milliseconds(largest))
	say("  from claim to answer:  %s", percentiles(callTimes(run.log)))
	say("  CPU a person:          %.0f µs in the process", 1e6*(run.process.UserTime()+run.process.SystemTime()).Seconds()/float64(s.users))
	say("  ledger:                %.1f bytes a person, with the dead tokens' suppressions", (after-before)/float64(s.users))
	return rate, nil
}

// pushCalls takes each call's size and end from serve's log, and its start from the first push since the last call's end.
func pushCalls(log []logLine, inOrder []push) (calls []call, err error) {
	for _, line := range log {
		if line["msg"] != "accepted" {
			continue
		}
		end, badTime := parseTime(line["time"])
		size, badSize := parseNumber(line["recipients"])
		if err := errors.Join(badTime, badSize); err != nil {
			return nil, fmt.Errorf("read a call from serve's log: %w", err)
		}
		own, _ := slices.BinarySearchFunc(inOrder, end, func(p push, at time.Time) int { return p.Time.Compare(at) })
		if own > 0 {
			calls, inOrder = append(calls, call{inOrder[0].Time, int(size)}), inOrder[own:]
		}
	}
	if len(calls) < 3 {
		return nil, fmt.Errorf("%d calls are too few to give a rate; raise -users", len(calls))
	}
	return calls, nil
}

// callTimes is how long serve says that each call took, with its claim.
func callTimes(log []logLine) (times []time.Duration) {
	for _, line := range log {
		if took, err := time.ParseDuration(line["took"]); err == nil && line["msg"] == "accepted" {
			times = append(times, took)
		}
	}
	return times
}

// checkPushed holds the sandbox and the ledger to the table of devices.
func (s *site) checkPushed(ctx context.Context, pushes []push) error {
	rows, _ := s.DB.Query(ctx, `SELECT platform || ' ' || token FROM devices WHERE token NOT LIKE 'dead%'`)
	live, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	copies := map[string]int{}
	for _, p := range pushes {
		copies[p.Service+" "+p.To]++
	}
	if !slices.Equal(slices.Sorted(maps.Keys(copies)), slices.Sorted(slices.Values(live))) || len(pushes) != len(live) {
		return fmt.Errorf("%d pushes reached %d devices, which is not one for each of the %d live ones", len(pushes), len(copies), len(live))
	}
	type counts struct{ sent, suppressed int }
	var got, want counts
	err = s.DB.QueryRow(ctx, `SELECT (SELECT coalesce(sum(sent), 0) FROM drumbeat.run_status WHERE state = 'done'),
			(SELECT count(*) - $1 FROM drumbeat.suppressions),
			count(DISTINCT user_id) FILTER (WHERE token NOT LIKE 'dead%'), count(*) FILTER (WHERE token LIKE 'dead%')
		FROM devices`, s.suppressed).Scan(&got.sent, &got.suppressed, &want.sent, &want.suppressed)
	if err == nil && got != want {
		err = fmt.Errorf("the ledger has %+v, but the devices call for %+v", got, want)
	}
	return err
}
