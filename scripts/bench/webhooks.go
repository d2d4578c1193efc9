package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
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
		`"id":"%[2].22s","timestamp":%[1]s.25,"recipient":"%[5]s","recipient-domain":"example.com","tags":[],"campaigns":[],` +
		`"envelope":{"transport":"smtp","sender":"bench@example.com","sending-ip":"192.0.2.1","targets":"%[5]s"},` +
		`"flags":{"is-routed":false,"is-authenticated":true,"is-system-test":false,"is-test-mode":false},` +
		`"message":{"headers":{"to":"%[5]s","message-id":"%[6]s@` + sendingDomain + `","from":"` + sender + `","subject":"` + subject + `"},` +
		`"attachments":[],"size":4096},"user-variables":{"drumbeat_call":"%[6]s","drumbeat_to":"%[7]s"}}}`
)

// webhook is signed now, with a new token.
func (m mail) webhook(outcome string) []byte {
	now, token := strconv.FormatInt(time.Now().Unix(), 10), (rand.Text() + rand.Text())[:50]
	return fmt.Appendf(nil, webhookFormat, now, token, sign([]byte(webhookKey), now+token), outcome, m.address, m.callID, m.person)
}

// load is the posts that were made to the gateway.
type load struct {
	delivered, bounced, bytes int
	took                      time.Duration

	mu         sync.Mutex
	latencies  []time.Duration
	failures   int
	firstError error
}

// post makes one event for each of so many mails, and repeats some. Each post is due at its own time
// whatever became of the others, and its latency counts from then. With no gap it posts flat out.
func (l *load) post(ctx context.Context, url string, mails <-chan mail, people int, gap time.Duration) {
	type post struct {
		body []byte
		due  time.Time
	}
	client := newClient()
	defer client.CloseIdleConnections()
	posts := make(chan post)
	var posters sync.WaitGroup
	for range connections {
		posters.Go(func() {
			for p := range posts {
				l.note(p.due, postJSON(ctx, client, url, p.body, http.StatusOK))
			}
		})
	}
	began := time.Now()
	due := began
	send := func(body []byte) {
		time.Sleep(time.Until(due))
		posts <- post{body, due}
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
	close(posts)
	posters.Wait()
	l.took = time.Since(began)
}

func (l *load) note(due time.Time, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latencies = append(l.latencies, time.Since(due))
	if err != nil {
		l.failures, l.firstError = l.failures+1, cmp.Or(l.firstError, err)
	}
}

func newClient() *http.Client {
	return &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
}

func postJSON(ctx context.Context, client *http.Client, url string, body []byte, want int) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != want {
		return fmt.Errorf("the gateway answered %s: %s", response.Status, answer)
	}
	return err
}
