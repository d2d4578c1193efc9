package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	singleSubject = "Your login code"
	// So many bulk campaigns are kept unfinished, since no one audience outlasts the requests with the pace off.
	openCampaigns = 3
	// A bulk send that makes no call for this long was not beside the requests.
	longestLull = 2 * time.Second
)

func measureAPI(ctx context.Context, o options) error {
	if !o.given["duration"] {
		o.duration = 20 * time.Second
	}
	if !o.given["rate"] {
		o.rate = 100
	}
	if !o.given["users"] {
		o.users = 500_000
	}
	requests := max(int(o.duration.Seconds()*float64(o.rate)), 1)
	o.users = max(o.users, requests)
	paces := []string{"10000/s", "off"}
	if o.given["pace"] {
		paces = []string{o.pace}
	}
	return withSite(ctx, o, func(s *site) error {
		for _, pace := range paces {
			if err := s.notifyBesideBulk(ctx, pace, requests); err != nil {
				return err
			}
		}
		return nil
	})
}

// notifyBesideBulk sends one email each to the first so many people, through the provider that the bulk send uses.
func (s *site) notifyBesideBulk(ctx context.Context, pace string, requests int) error {
	if err := s.prepare(ctx, s.users, everyone); err != nil {
		return err
	}
	s.sink.expectSingles()
	key, err := s.Drumbeat(ctx, "keys", "create", "bench", "--rate", fmt.Sprintf("%d/s", 5*s.rate))
	if err != nil {
		return err
	}
	bodies, err := s.prepareSingles(ctx, requests)
	if err != nil {
		return err
	}
	var l load
	var due []time.Time
	_, err = s.serveGateway(ctx, []string{"DRUMBEAT_PACE=" + pace}, func(ctx context.Context, url string) error {
		if err := await(ctx, "the first call", func() (bool, error) { return len(s.sink.callsInOrder()) > 0, s.keepBulkGoing(ctx) }); err != nil {
			return err
		}
		url = strings.Replace(url, "//", "//"+strings.TrimSpace(key)+"@", 1) + "/v1/notifications"
		var posting sync.WaitGroup
		posting.Go(func() { due = l.postSingles(ctx, url, bodies, time.Second/time.Duration(s.rate)) })
		var err error
		for end := time.Now().Add(s.duration); err == nil && time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
			err = s.keepBulkGoing(ctx)
		}
		if posting.Wait(); err != nil || l.firstError != nil {
			return errors.Join(err, l.firstError)
		}
		return await(ctx, "every single message to be recorded as sent", func() (done bool, err error) {
			err = s.DB.QueryRow(ctx, `SELECT count(*) = $1 FROM drumbeat.notifications WHERE state = 'sent'`, requests).Scan(&done)
			return done, err
		})
	})
	if err != nil {
		return err
	}
	toProvider, err := s.sink.singleDelays(due)
	bulkRate, lull := bulkBetween(s.sink.callsInOrder(), due[0], due[0].Add(s.duration))
	if err := errors.Join(err, s.sink.fault()); err != nil {
		return err
	}
	say("%d requests a second for %v, beside bulk email at the pace %s, provider %v: each of %d arrived exactly once",
		s.rate, s.duration, pace, s.latency, requests)
	say("  to the provider:  %s, from when each was due", percentiles(toProvider))
	say("  to the 202:       %s", percentiles(l.latencies))
	say("  the bulk send:    %.0f people a second meanwhile; at most %.0f ms without a call", bulkRate, milliseconds(lull))
	if lull > longestLull {
		return errors.New("the bulk send did not last throughout; raise -users or -pace")
	}
	return nil
}

// prepareSingles stores the template, and returns the body of a request for each person, in order of their numbers.
func (s *site) prepareSingles(ctx context.Context, people int) (bodies [][]byte, err error) {
	_, err = s.DB.Exec(ctx, `INSERT INTO drumbeat.templates (name, from_address, subject, html_body) VALUES ('login', $1, $2, $3)`,
		sender, singleSubject, body("{{ name }}, your code is {{ code }}"))
	if err != nil {
		return nil, err
	}
	err = s.DB.QueryRow(ctx, `SELECT array_agg(json_build_object('event_id', 'login-' || n, 'user_id', (`+idKinds[s.ids].ofN+`)::text,
		'template', 'login', 'data', json_build_object('code', 100000 + n))::text ORDER BY n) FROM generate_series(1, $1::bigint) n`, people).Scan(&bodies)
	return bodies, errors.Join(err, s.exec(ctx, `CHECKPOINT`))
}

func (s *site) keepBulkGoing(ctx context.Context) error {
	var open int
	err := s.DB.QueryRow(ctx, `SELECT count(*) - (SELECT count(*) FROM drumbeat.runs WHERE state = 'done') FROM drumbeat.campaigns`).Scan(&open)
	if err != nil || open >= openCampaigns {
		return err
	}
	return s.addCampaigns(ctx, everyone)
}

// postSingles starts each request when it is due, however many are unanswered, and returns those times.
func (l *load) postSingles(ctx context.Context, url string, bodies [][]byte, gap time.Duration) (due []time.Time) {
	client := newClient()
	defer client.CloseIdleConnections()
	var posters sync.WaitGroup
	for at := time.Now(); len(due) < len(bodies) && ctx.Err() == nil; at = at.Add(gap) {
		time.Sleep(time.Until(at))
		body := bodies[len(due)]
		posters.Go(func() { l.note(at, postJSON(ctx, client, url, body, http.StatusAccepted)) })
		due = append(due, at)
	}
	posters.Wait()
	return due
}

// bulkBetween gives the rate of the calls between two times, and the longest stretch of it without one.
func bulkBetween(inOrder []call, from, to time.Time) (perSecond float64, lull time.Duration) {
	people, last := 0, from
	for _, c := range inOrder {
		if c.at.After(from) && c.at.Before(to) {
			people, lull, last = people+c.size, max(lull, c.at.Sub(last)), c.at
		}
	}
	return float64(people) / to.Sub(from).Seconds(), max(lull, to.Sub(last))
}

func percentiles(latencies []time.Duration) string {
	slices.Sort(latencies)
	n := len(latencies)
	return fmt.Sprintf("p50 %.1f ms, p99 %.1f ms, slowest %.1f ms", milliseconds(latencies[n/2]), milliseconds(latencies[n*99/100]), milliseconds(latencies[n-1]))
}
