package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Events follow their calls by this long, so that a late call does not count as the gateway's delay.
const eventLag = time.Second

func measureEvents(ctx context.Context, o options) error {
	if !o.given["duration"] {
		o.duration = 20 * time.Second
	}
	o.users = max(int(o.duration.Seconds()*float64(o.rate))*repeatOneIn/(repeatOneIn+1), 1)
	err := withSite(ctx, o, func(s *site) error {
		pace := fmt.Sprintf("%d/s", o.rate)
		say("%d posts a second, beside the run that they are about, which sends at %s:", o.rate, pace)
		return s.hearEveryone(ctx, pace, time.Second/time.Duration(o.rate))
	})
	if err != nil {
		return err
	}
	o.users *= 2
	return withSite(ctx, o, func(s *site) error {
		say("Flat out on %d connections, which gives the highest rate that the gateway sustains:", connections)
		return s.hearEveryone(ctx, "off", 0)
	})
}

// hearEveryone mails everyone and posts an event for each, so the rows of drumbeat.fates end as full as a real run's.
func (s *site) hearEveryone(ctx context.Context, pace string, gap time.Duration) error {
	if err := s.prepare(ctx, s.users, everyone); err != nil {
		return err
	}
	mails := s.sink.keepMails()
	var l load
	var c cost
	var run served
	err := s.measure(ctx, &c, func() (err error) {
		run, err = s.serveGateway(ctx, []string{"DRUMBEAT_PACE=" + pace, "DRUMBEAT_MAILGUN_WEBHOOK_KEY=" + webhookKey}, func(ctx context.Context, url string) error {
			if err := await(ctx, "the first call", func() (bool, error) { return len(mails) > 0, s.sink.fault() }); err != nil {
				return err
			}
			time.Sleep(eventLag)
			l.post(ctx, url+"/webhooks/mailgun", mails, s.users, gap)
			return await(ctx, "the run to end", func() (done bool, err error) {
				err = s.DB.QueryRow(ctx, `SELECT state = 'done' FROM drumbeat.run_status`).Scan(&done)
				return done, err
			})
		})
		return err
	})
	if err != nil {
		return err
	}
	c.process = run.process
	l.print(c, gap > 0)
	if err := errors.Join(l.firstError, s.checkSent(ctx), s.checkHeard(ctx, &l)); err != nil {
		return err
	}
	say("  run_delivery:    %d delivered and %d bounced, exactly the distinct events", l.delivered, l.bounced)
	return errors.Join(s.printStorage(ctx, "fates"), s.printStorage(ctx, "signatures"))
}

func (l *load) print(c cost, onSchedule bool) {
	posts := len(l.latencies)
	each := func(seconds float64) float64 { return 1e6 * seconds / float64(posts) }
	say("  rate reached:    %.0f a second: %d posts of %d bytes in %.1f s, %d of them repeats",
		float64(posts)/l.took.Seconds(), posts, l.bytes/posts, l.took.Seconds(), posts-l.delivered-l.bounced)
	if onSchedule {
		say("  latency:         %s, from when each was due", percentiles(l.latencies))
	}
	say("  errors:          %d", l.failures)
	say("  CPU a post:      %.0f µs in the process, %.0f in PostgreSQL, %.0f to post it; the run is included",
		each((c.process.UserTime() + c.process.SystemTime()).Seconds()), each(c.server.cpuSeconds), each(c.sinkCPU.Seconds()))
	say("  WAL a post:      %.0f bytes", c.server.walBytes/float64(posts))
	say("  peak memory:     %.0f MB", peakBytes(c.process)/1e6)
}

func (s *site) checkHeard(ctx context.Context, l *load) error {
	type counts struct{ delivered, bounced, others, suppressed int }
	var got counts
	err := s.DB.QueryRow(ctx, `SELECT delivered, bounced, undelivered + complained + unsubscribed + opened + clicked,
			(SELECT count(*) FROM drumbeat.suppressions WHERE source = 'webhook') FROM drumbeat.run_delivery`).
		Scan(&got.delivered, &got.bounced, &got.others, &got.suppressed)
	if want := (counts{l.delivered, l.bounced, 0, l.bounced}); err == nil && got != want {
		err = fmt.Errorf("the ledger has %+v, but the distinct events are %+v", got, want)
	}
	return err
}

// printStorage gives a table's size with its index: as the load left it, with dead rows, and packed.
func (s *site) printStorage(ctx context.Context, table string) error {
	var left, packed float64
	size := func(into *float64) error {
		return s.DB.QueryRow(ctx, `SELECT pg_total_relation_size('drumbeat.' || $1)::float8 / $2`, table, s.users).Scan(into)
	}
	if err := errors.Join(size(&left), s.exec(ctx, `VACUUM FULL drumbeat.`+table), size(&packed)); err != nil {
		return err
	}
	say("  %-16s %.1f bytes an event on disk; %.1f after VACUUM FULL", table+":", left, packed)
	return nil
}
