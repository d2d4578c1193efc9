package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drumbeat-mail/drumbeat/scripts/history"
	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const (
	webhookKey  = "bench-signing-key"
	bounceOneIn = 50
	repeatOneIn = 20
	connections = 64
)

// mail is what Mailgun knows of one message.
type mail struct{ address, callID, person string }

// mailsOf fills in a call's markers for each recipient, as Mailgun does.
func mailsOf(form map[string][]byte) (mails []mail, err error) {
	var variables map[string]map[string]string
	if err := json.Unmarshal(form["recipient-variables"], &variables); err != nil {
		return nil, err
	}
	callID := string(form["v:drumbeat_call"])
	name := strings.TrimSuffix(strings.TrimPrefix(string(form["v:drumbeat_to"]), "%recipient."), "%")
	for address, own := range variables {
		if callID == "" || own[name] == "" {
			return nil, fmt.Errorf("the message to %s lacks drumbeat_call or drumbeat_to", address)
		}
		mails = append(mails, mail{address, callID, own[name]})
	}
	return mails, nil
}

const (
	delivered = `"event":"delivered","log-level":"info","delivery-status":{"code":250,"enhanced-code":"2.0.0","message":"OK",`
	bounced   = `"event":"failed","log-level":"error","severity":"permanent","reason":"bounce","delivery-status":{"code":550,` +
		`"enhanced-code":"5.1.1","bounce-type":"hard","message":"5.1.1 The account that you tried to reach does not exist",`
	webhookFormat = `{"signature":{"timestamp":"%[1]s","token":"%[2]s","signature":"%[3]x"},"event-data":{%[4]s` +
		`"description":"","attempt-no":1,"mx-host":"mx.example.com","session-seconds":0.43,"tls":true,"utf8":true,"certificate-verified":true},` +
		`"id":"%[8]s","timestamp":%[1]s.25,"recipient":"%[5]s","recipient-domain":"example.com","tags":[],"campaigns":[],` +
		`"envelope":{"transport":"smtp","sender":"bench@example.com","sending-ip":"192.0.2.1","targets":"%[5]s"},` +
		`"flags":{"is-routed":false,"is-authenticated":true,"is-system-test":false,"is-test-mode":false},` +
		`"message":{"headers":{"to":"%[5]s","message-id":"%[6]s@` + sendingDomain + `","from":"` + sender + `","subject":"` + subject + `"},` +
		`"attachments":[],"size":4096},"user-variables":{"drumbeat_call":"%[6]s","drumbeat_to":"%[7]s"}}}`
)

// webhook is signed now, with a new token.
func (m mail) webhook(outcome string) string {
	now, token := strconv.FormatInt(time.Now().Unix(), 10), (rand.Text() + rand.Text())[:50]
	return fmt.Sprintf(webhookFormat, now, token, sign([]byte(webhookKey), now+token), outcome, m.address, m.callID, m.person, token[:22])
}

// load is the posts that were made to the gateway.
type load struct {
	url                       string
	client                    servers.Client
	delivered, bounced, bytes int
	took                      time.Duration
	latencies                 history.List[time.Duration]
	failures                  atomic.Int64
	firstError                error
}

func newLoad(url string, status int) *load {
	return &load{url: url, client: servers.Client{
		HTTP:   http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: connections}},
		Header: map[string]string{"Content-Type": "application/json"}, Status: status,
	}}
}

// post counts its latency from when it was due.
func (l *load) post(ctx context.Context, body string, due time.Time) error {
	_, err := l.client.Do(ctx, http.MethodPost, l.url, body)
	l.latencies.Add(time.Since(due))
	if err != nil {
		l.failures.Add(1)
	}
	return err
}

// postEvents makes one event for each of so many mails, and repeats some. Each post is due at its own time,
// whatever became of the others. With no gap it posts flat out.
func (l *load) postEvents(ctx context.Context, mails <-chan mail, people int, gap time.Duration) {
	defer l.client.HTTP.CloseIdleConnections()
	var posters errgroup.Group
	posters.SetLimit(connections)
	began := time.Now()
	due := began
	send := func(body string) {
		time.Sleep(time.Until(due))
		at := due
		posters.Go(func() error { return l.post(ctx, body, at) })
		l.bytes, due = l.bytes+len(body), due.Add(gap)
	}
	for n := 1; n <= people && ctx.Err() == nil; n++ {
		var m mail
		select {
		case m = <-mails:
		case <-ctx.Done():
			continue
		}
		outcome, count := delivered, &l.delivered
		if n%bounceOneIn == 0 {
			outcome, count = bounced, &l.bounced
		}
		*count++
		body := m.webhook(outcome)
		send(body)
		// Half of the repeats keep their signature, and half are signed anew.
		if n%(2*repeatOneIn) == 0 {
			send(body)
		} else if n%repeatOneIn == 0 {
			send(m.webhook(outcome))
		}
	}
	l.firstError = posters.Wait()
	l.took = time.Since(began)
}
